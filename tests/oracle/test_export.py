"""Exports of whole models, and the care that every export takes of files."""

import csv
import json
import os
import re
import resource
import subprocess
import sys

import onnx
import pytest
from cases import slow
from conftest import ROOT
from exporting import (
    TWINS,
    assert_same_results,
    count_loops,
    dim_options,
    get_twin,
    list_nodes,
    make_model,
)

WIDE = """(float[n, 64] x) => (float[n, 64] y) {
    a = MatMul(x, up)  r = Relu(a)  y = MatMul(r, down) }"""


@pytest.fixture
def wide(cli, tmp_path):
    """A model whose hidden layer is most of its memory, and a plan that splits it."""
    model = make_model(tmp_path / "wide.onnx", WIDE, up=(64, 2048), down=(2048, 64))
    cli("plan", model, "--dim=n=4096", "--chunk=a..y:0:256", "-o", tmp_path / "plan.json")
    return model, tmp_path / "plan.json"


def move_weights_out(model):
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="wide.bin")


@pytest.mark.parametrize("name", [slow(name) if "unet" in name else name for name in TWINS])
def test_twin_gives_the_same_outputs_at_other_sizes(cli, shared, torch, tmp_path, name):
    model, dims = get_twin(shared, name)
    plan = cli.json("plan", model, *dim_options(dims), "--budget=min", "-o", tmp_path / "p.json")
    larger = {dim: size + (16 if name == "vit-base" else 3) for dim, size in dims.items()}
    for out in (tmp_path / "out.onnx", tmp_path / "out.py"):
        report = cli.json("export", tmp_path / "p.json", "--all-regions", "-o", out)
        assert report["regions_written"] == count_loops(out) == len(plan["regions"]) > 0
        assert_same_results(model, out, dims, {**larger, "batch": 1})

    before, after = onnx.load(model), onnx.load(tmp_path / "out.onnx")
    names = [node.name for node in list_nodes(after.graph)]
    assert len(set(names)) == len(names)
    for part in ("input", "output", "initializer"):
        assert getattr(after.graph, part) == getattr(before.graph, part)
    before.ClearField("graph")
    after.ClearField("graph")
    assert after == before


def test_export_reopens_with_its_saving(cli, wide, tmp_path):
    model, plan = wide
    cli("export", plan, "-o", tmp_path / "out.onnx")
    before, after = (
        cli.json("inspect", path, "--dim=n=4096")["peak_bytes"]
        for path in (model, tmp_path / "out.onnx")
    )
    assert after < before / 2


def test_confirm_in_onnxruntime(cli, wide):
    report = cli.json("confirm", wide[1], "--runtime=onnxruntime", "--threads=1")
    assert report["confirmed"]
    assert report["baseline"]["measured_peak_bytes"] >= 4096 * 2048 * 4
    assert report["planned"]["measured_peak_bytes"] < report["baseline"]["measured_peak_bytes"] / 2


def test_a_missing_runtime_says_how_to_install_it(cli, wide):
    absent = {"HEADROOM_ONNXRUNTIME": "absent/libonnxruntime.so"}
    result = cli("confirm", wide[1], "--runtime=onnxruntime", status=1, env=absent)
    assert "pip install" in result.stderr


def test_a_region_that_does_not_pay_is_left_out(cli, wide, tmp_path):
    """Its output is most of the memory, and joining the pieces holds that twice."""
    cli("plan", wide[0], "--dim=n=4096", "--output=a", "--chunk=a..a:0:256", "-o", wide[1])
    report = cli.json("export", wide[1], "-o", tmp_path / "out.onnx")
    assert [item.name for item in onnx.load(tmp_path / "out.onnx").graph.output] == ["a"]
    assert count_loops(tmp_path / "out.onnx") == 0 and "adapted" in report["notes"][0]
    kept = cli.json("export", wide[1], "--all-regions", "-o", tmp_path / "out.onnx")
    assert count_loops(tmp_path / "out.onnx") == 1
    assert kept["arena_bytes"] > report["arena_bytes"] == report["baseline_arena_bytes"]


def test_external_weights_go_with_the_export(cli, wide, tmp_path):
    model, plan = wide
    move_weights_out(model)
    assert len(cli.json("export", plan, "-o", tmp_path / "beside.onnx")["files"]) == 1
    assert_same_results(model, tmp_path / "beside.onnx", {"n": 300})
    (tmp_path / "far").mkdir()
    out = tmp_path / "far" / "out.onnx"
    assert cli.json("export", plan, "-o", out)["files"] == [str(out), f"{out}.data"]
    assert_same_results(model, out, {"n": 300})


def test_a_model_without_weights_still_points_at_them(cli, wide, tmp_path):
    model, plan = wide
    move_weights_out(model)
    (tmp_path / "wide.bin").rename(tmp_path / "away")
    assert "absent" in cli.json("export", plan, "-o", tmp_path / "out.onnx")["notes"][-1]
    assert cli.json("confirm", plan, "--runtime=onnxruntime", "--random-weights")["confirmed"]
    (tmp_path / "away").rename(tmp_path / "wide.bin")
    assert_same_results(model, tmp_path / "out.onnx", {"n": 300})


def test_an_unknown_op_passes_through(cli, wide, tmp_path):
    model = onnx.load(wide[0])
    mystery = onnx.helper.make_node("Mystery", ["y"], ["z"], "last", domain="vendor", knob=3)
    model.graph.node.append(mystery)
    model.graph.output[0].name = "z"
    model.opset_import.append(onnx.helper.make_opsetid("vendor", 1))
    onnx.save(model, wide[0])
    cli("export", wide[0], "--dim=n=4096", "-o", tmp_path / "out.onnx")
    assert count_loops(tmp_path / "out.onnx") > 0
    assert mystery in onnx.load(tmp_path / "out.onnx").graph.node
    assert "Mystery" in cli("export", wide[0], "-o", tmp_path / "out.py", status=1).stderr


@pytest.mark.parametrize("target", ["wide.onnx", "link.onnx", "weights.csv"])
def test_the_source_is_never_replaced(cli, wide, tmp_path, target):
    move_weights_out(wide[0])
    (tmp_path / "link.onnx").symlink_to("wide.onnx")
    os.link(tmp_path / "wide.bin", tmp_path / "weights.csv")
    before = (tmp_path / target).read_bytes()
    assert "never replaced" in cli("export", wide[1], "-o", tmp_path / target, status=1).stderr
    assert "never replaced" in cli("plan", wide[0], "-o", tmp_path / target, status=1).stderr
    assert (tmp_path / target).read_bytes() == before


@pytest.mark.parametrize("name", ["out.onnx", "out.py", "out.csv", "out.trace.json", "out.png"])
def test_a_failed_write_leaves_the_old_file(cli, wide, tmp_path, name):
    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / name).write_text("old")
    files = set(tmp_path.iterdir())
    result = cli("export", wide[1], "-o", tmp_path / name, status=1, preexec_fn=leave_no_room)
    assert "Cannot write" in result.stderr
    assert ((tmp_path / name).read_text(), set(tmp_path.iterdir())) == ("old", files)


def test_names_stay_text(cli, torch, wide, tmp_path):
    model = onnx.load(wide[0])
    odd = '=1+1,"""\nraise SystemExit #\\'
    model.graph.node[1].name = f"/{odd}/Relu"
    model.graph.node[1].output[0] = model.graph.node[2].input[0] = odd
    model.graph.initializer[0].name = model.graph.node[0].input[1] = "forward"
    model.graph.input[0].name = model.graph.node[0].input[0] = "lambda"
    onnx.save(model, wide[0])
    cli("plan", wide[0], "--dim=n=9", f"--chunk=a..{odd}:0:4", "-o", wide[1])
    for name in ("out.py", "out.csv"):
        cli("export", wide[1], "-o", tmp_path / name)
    assert_same_results(wide[0], tmp_path / "out.py", {"n": 9})
    with open(tmp_path / "out.csv", newline="") as file:
        assert f"'{odd}" in [row["tensor"] for row in csv.DictReader(file)]


def test_timeline_and_trace_hold_the_curve(cli, wide, tmp_path):
    curve = cli.json("inspect", wide[1])["curve"]
    for name in ("out.csv", "out.trace.json"):
        cli("export", wide[1], "-o", tmp_path / name)
    with open(tmp_path / "out.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["live_bytes"]) for row in rows] == curve
    assert {row["chunks"] for row in rows} == {"16"}
    events = json.loads((tmp_path / "out.trace.json").read_text())["traceEvents"]
    assert [event["args"]["live_bytes"] for event in events if event["ph"] == "C"] == [*curve, 0]
    loop, *steps = (event for event in events if event["ph"] == "X")
    assert loop["dur"] == sum(step["dur"] for step in steps)


def test_the_readme_goes_from_pytorch_to_a_chunked_file(cli, torch, monkeypatch, tmp_path):
    section = (ROOT / "README.md").read_text().split("## From PyTorch to a chunked ONNX file")[1]
    python, shell = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    monkeypatch.chdir(tmp_path)
    exec(python, {})
    search = os.pathsep.join([str(cli.path.parent), os.path.dirname(sys.executable), os.defpath])
    environment = {**os.environ, "PATH": search}
    subprocess.run(["sh", "-ec", shell], env=environment, check=True)
    assert count_loops(tmp_path / "chunked.onnx") > 0
    assert_same_results(tmp_path / "model.onnx", tmp_path / "chunked.onnx", {"seq": 777})
