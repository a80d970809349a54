"""The commands, their options, their JSON keys and their exit statuses."""

import json
import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path

import jsonschema
import numpy as np
import onnx
import pytest
from conftest import ROOT
from exporting import make_model

MIB = 2**20
# With n = 1024, x and y take 256 KiB each, and the scores 4 MiB.
ATTENTION = """(float[n, 64] x) => (float[n, 64] y) {
    k = MatMul(x, w)  t = Transpose(k)  s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, k) }"""


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "model.onnx", ATTENTION, w=(64, 64))


@pytest.fixture
def plan(cli, model, tmp_path):
    cli("plan", model, "--dim=n=1024", "--chunk=s..y:0:100", "-o", tmp_path / "plan.json")
    return tmp_path / "plan.json"


def test_inspect_counts_by_hand(cli, model):
    report = cli.json("inspect", model, "--dim", "n=1024", "--naive")
    assert (report["nodes"], report["dims"], report["default_dims"]) == (5, {"n": 1024}, [])
    assert report["peak_bytes"] == max(report["curve"]) == 8 * MIB + MIB // 4
    assert (report["floor_bytes"], report["weight_bytes"]) == (MIB // 4, 64 * 64 * 4)
    assert report["total_bytes"] == report["arena_bytes"] + report["weight_bytes"]
    assert report["flops"] >= 2 * 2 * 1024 * 1024 * 64
    assert (report["peak"]["op"], report["peak"]["step"]) == ("Softmax", 3)
    scores = {"name": "s", "shape": [1024, 1024], "dtype": "float32", "bytes": 4 * MIB}
    assert any(scores.items() <= tensor.items() for tensor in report["peak"]["tensors"])


def test_model_options(cli, model):
    def peak(*options):
        return cli.json("inspect", model, "--shape=x=1024x64", *options)["peak_bytes"]

    assert peak("--precision=float16") * 2 == peak() < 5 * MIB
    assert peak("--no-in-place") > 8 * MIB
    assert peak("--output=k") == MIB // 2
    assert "(default)" in cli("inspect", model).stdout


def test_inspect_checks_a_budget(cli, model, plan):
    assert not cli.json("inspect", model, "--dim=n=1024", "--budget=2 MiB", status=3)["fits"]
    assert cli.json("inspect", model, "--plan", plan, "--budget=50%")["fits"]
    arena = cli.json("inspect", plan)["arena_bytes"]
    cli("inspect", plan, f"--budget={arena}")
    cli("inspect", plan, f"--total-budget={arena}", status=3)
    assert cli.json("inspect", plan, "--dim=n=2048")["dims"] == {"n": 2048}


def test_an_impossible_budget_still_writes_the_best_plan(cli, model, tmp_path):
    out = tmp_path / "best.json"
    report = cli.json("plan", model, "--dim=n=1024", "--budget=1KiB", "-o", out, status=3)
    assert not report["fits"] and report["advice"]
    assert cli.json("inspect", out)["arena_bytes"] == report["arena_bytes"] < 2 * MIB


def test_frontier_trades_memory_for_time(cli, model):
    frontier = cli.json("plan", model, "--dim=n=4096", "--frontier")["frontier"]
    sizes = [point["arena_bytes"] for point in frontier]
    assert sizes == sorted(sizes) and sizes[0] < 8 * MIB


def test_chunks_by_hand(cli, model):
    def regions(*options):
        return cli.json("plan", model, "--dim=n=1024", *options)["regions"]

    rows, keys = regions("--chunk=s..y:-2:100:x2", "--chunk=s..y:sum:64")
    assert (rows["axis"], rows["size"], rows["lanes"], rows["extent"]) == (-2, 100, 2, 1024)
    assert (keys["axis"], keys["accumulate"]) == (1, True)
    assert [
        item["size"] for item in regions("--chunk=s..y:0:333", "--budget=min") if "pinned" in item
    ] == [333]
    assert cli.json("plan", model, "--rebuild=t")["rebuilt"] == ["t"]
    assert "Softmax" in cli("plan", model, "--dim=n=64", "--chunk=s..p:1:8", status=1).stderr
    assert "“q”" in cli("plan", model, "--chunk=s..q:0:8", status=1).stderr


def test_chunk_names_may_hold_dots_and_colons(cli, model):
    graph = onnx.load(model)
    graph.graph.node[2].output[0] = graph.graph.node[3].input[0] = "a..b:0"
    graph.graph.node[3].output[0] = graph.graph.node[4].input[0] = ".p:1:2"
    onnx.save(graph, model)
    (region,) = cli.json("plan", model, "--dim=n=64", "--chunk=a..b:0...p:1:2:0:8")["regions"]
    assert (region["from"], region["to"], region["size"]) == ("a..b:0", ".p:1:2", 8)


def test_fit(cli, model, tmp_path):
    report = cli.json("fit", model, "--budget=8MiB", "--grow=n", "-o", tmp_path / "fit.json")
    assert 1000 < report["baseline_size"] < 1449 < report["planned_size"] / 2
    assert cli.json("inspect", tmp_path / "fit.json", "--budget=8MiB")["dims"] == {
        "n": report["planned_size"]
    }


def test_confirm_measures_what_was_predicted(cli, plan):
    report = cli.json("confirm", plan, "--dim=n=3000", "--repeat=2")
    assert report["confirmed"] and report["max_abs_error"] <= 1e-4 * report["max_magnitude"]
    assert report["planned"]["ops_run"] > report["baseline"]["ops_run"]
    assert report["baseline"]["device"] == "cpu" and report["baseline"]["seconds"] > 0
    assert report["baseline"]["measured_peak_bytes"] == pytest.approx(3000 * 3000 * 4, rel=0.3)
    assert report["planned"]["measured_peak_bytes"] < 10 * MIB


def test_a_plan_that_saves_nothing_is_not_confirmed(cli, plan):
    assert not cli.json("confirm", plan, "--dim=n=50", status=3)["confirmed"]


def test_a_run_too_large_for_the_memory_is_refused(cli, tmp_path):
    text = """(float[n, m] x) => (float[n, 1] y) <int64[1] last = {1}> {
        a = Exp(x)  y = ReduceSum(a, last) }"""
    model = make_model(tmp_path / "huge.onnx", text)
    result = cli("run", model, "--dim=n=1048576", "--dim=m=1048576", status=1)
    assert "4 TiB" in result.stderr and "is free" in result.stderr


def test_confirm_when_only_the_plan_fits(cli, tmp_path):
    """A limit on the address space stands for a small machine."""
    if b"__asan_init" in cli.path.read_bytes():
        pytest.skip("ASan needs more address space than any such limit")
    text = """(float[n, 1] x) => (float[n, 1] y) <int64[1] last = {1}> {
        t = Transpose(x)  s = Sub(x, t)  a = Abs(s)  y = ReduceMax(a, last) }"""
    model = make_model(tmp_path / "pairs.onnx", text)
    cli("plan", model, "--dim=n=16500", "--chunk=s..y:0:64", "--threads=1", "-o", tmp_path / "p")

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))

    report = cli.json("confirm", tmp_path / "p", preexec_fn=limit)
    assert report["confirmed"] and report["baseline"] is None
    assert "does not fit" in report["summary"] and "n=8250" in report["summary"]


def test_inputs_and_outputs_as_files(cli, model, tmp_path):
    assert "input_0.pb" in cli("run", model, "--inputs", tmp_path, status=1).stderr
    np.save(tmp_path / "x.npy", np.ones((5, 64)))
    assert "float64" in cli("run", model, "--inputs", tmp_path, status=1).stderr
    np.save(tmp_path / "x.npy", np.ones((5, 64), np.float32))
    cli("run", model, "--inputs", tmp_path, "--save", tmp_path / "new" / "folder")
    row = onnx.numpy_helper.to_array(onnx.load(model).graph.initializer[0]).sum(0)
    actual = np.load(tmp_path / "new" / "folder" / "output_0.npy")
    np.testing.assert_allclose(actual, np.tile(row, (5, 1)), atol=1e-4)


def test_missing_weights(cli, model, tmp_path):
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="gone.bin")
    (tmp_path / "gone.bin").unlink()
    message = cli("run", model, status=1).stderr
    assert "gone.bin" in message and "--random-weights" in message
    cli("run", model, "--random-weights")


def find_child(parent):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
        if children and b"child" in Path(f"/proc/{children[0]}/cmdline").read_bytes():
            return int(children[0])
        time.sleep(0.01)
    raise TimeoutError


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(") ", 1)[1][0] not in "ZX"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("victim", "number", "status", "words"),
    [
        ("child", signal.SIGKILL, 1, "lack of memory"),
        ("child", signal.SIGTERM, 1, "crashed"),
        ("parent", signal.SIGINT, -signal.SIGINT, "Cancelled"),
        ("parent", signal.SIGKILL, -signal.SIGKILL, ""),
    ],
)
def test_a_run_that_is_ended_leaves_nothing_behind(cli, model, victim, number, status, words):
    arguments = [cli.path, "run", model, "--dim=n=1024", "--repeat=1000000", "--threads=1"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as parent:
        try:
            child = find_child(parent.pid)
            os.kill(child if victim == "child" else parent.pid, number)
            assert words in parent.communicate(timeout=60)[1]
        finally:
            parent.kill()
    assert parent.returncode == status
    deadline = time.monotonic() + 60
    while is_running(child):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_terminal_shows_progress(cli, model):
    ours, theirs = pty.openpty()
    arguments = [cli.path, "run", model, "--dim=n=1024", "--repeat=1000000", "--threads=1"]
    with subprocess.Popen(arguments, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"%" not in shown:
            shown += os.read(ours, 1024)
        process.terminate()
    os.close(ours)
    assert "░" in shown.decode(errors="ignore")


@pytest.mark.parametrize(
    "words",
    [
        "",
        "frobnicate",
        "inspect",
        "inspect M extra",
        "inspect M --dim n",
        "inspect M --dim n=-1",
        "inspect M --shape x=1xx2",
        "inspect M --budget lots",
        "inspect M --precision int8",
        "inspect M --shard x=0,-1",
        "inspect M --parallel data",
        "plan M --budget 1GiB --total-budget 1GiB",
        "plan M --chunk s..y",
        "plan M --chunk s..y:0:0",
        "fit M --grow n",
        "fit M --budget 1GiB",
        "run M --threads 0",
        "run M --precision float16",
        "confirm M",
        "export M -o out.txt",
        "export M --unroll -o out.py",
    ],
)
def test_wrong_usage(cli, model, words):
    result = cli(*(model if word == "M" else word for word in words.split()), status=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1


def test_devices(cli):
    first = cli.json("devices")["devices"][0]
    assert (first["name"], first["kind"]) == ("cpu", "cpu") and first["memory_bytes"] > 0


def test_plans_follow_the_schema(cli, example, tmp_path):
    schema = json.loads((ROOT / "data" / "plan.schema.json").read_text())
    mesh = ["--mesh=2x2", "--parallel=stages,none", "--dim=batch=3", "--shard=token_ids=0:1+2,-1/2"]
    cli("plan", example, "--budget=min", "--threads=3", *mesh, "-o", tmp_path / "plan.json")
    written = json.loads((tmp_path / "plan.json").read_text())
    assert written["threads"] == 3 and all(item["axis_name"] for item in written["regions"])
    assert set(written) <= set(schema["properties"])
    jsonschema.validate(written, schema)
    kept = ROOT / "tests" / "engine" / "plan" / "version-1.plan.json"
    jsonschema.validate(json.loads(kept.read_text()), schema)
    written["regions"][0]["size"] = 0
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(written, schema)
