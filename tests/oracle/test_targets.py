"""Figures for the runtimes that people deploy on, held against those runtimes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import BUILD, ROOT
from exporting import (
    assert_close,
    assert_same_results,
    count_loops,
    dim_options,
    make_inputs,
    make_model,
    open_module,
    open_session,
)
from jsonschema import validate

MIB = 1 << 20
EXAMPLES = {
    "small-transformer": {"batch": 1, "tokens": 1536},
    "u-net": {"batch": 1, "height": 256, "width": 256},
}
# Each step of a decoder copies its cache, and is then done with the old one.
# The new row comes first, so neither cache can be extended in place.
CACHE = """(float[n, 1024] a, float[n, 1024] b, float[1, 1024] row) => (new_a, new_b) {
    new_a = Concat <axis = 0> (row, a)  new_b = Concat <axis = 0> (row, b) }"""


def get_example(name):
    return BUILD / "data" / "examples" / f"{name}.onnx"


def assert_predicted(report):
    assert report["confirmed"]
    for run in (report["baseline"], report["planned"]):
        measured = run["measured_peak_bytes"]
        assert abs(run["arena_bytes"] - measured) <= 0.15 * measured + 16 * MIB


@pytest.mark.parametrize("runtime", ["onnxruntime", "pytorch"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_prediction_is_what_the_runtime_takes(plain_cli, torch, tmp_path, name, runtime):
    plan, options = tmp_path / "plan.json", dim_options(EXAMPLES[name])
    found = plain_cli.json("plan", get_example(name), *options, "--runtime", runtime, "-o", plan)
    report = plain_cli.json("confirm", plan)
    assert report["runtime"] == runtime
    assert report["baseline"]["arena_bytes"] == found["baseline_arena_bytes"]
    assert_predicted(report)


@pytest.mark.parametrize("rows", [16384, 20000])
def test_prediction_for_a_fused_layer(plain_cli, tmp_path, rows):
    """At a power of two, a few bytes decide how large the arena's regions are."""
    text = """(float[n, 16] x) => (float[n, 16] y) {
        a = MatMul(x, up)  b = Add(a, bias)  h = Tanh(b)  y = MatMul(h, down) }"""
    model = make_model(tmp_path / "model.onnx", text, up=(16, 1024), bias=(1024,), down=(1024, 16))
    plan = tmp_path / "plan.json"
    plain_cli("plan", model, f"--dim=n={rows}", "--runtime=onnxruntime", "--budget=50%", "-o", plan)
    assert_predicted(plain_cli.json("confirm", plan, status=None))


def test_mapped_weights_are_not_measured(plain_cli, tmp_path):
    text = "(int64[n] ids) => (float[n, 1] y) { rows = Gather(table, ids)  y = MatMul(rows, w) }"
    model = make_model(tmp_path / "model.onnx", text, table=(65536, 256), w=(256, 1))
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="weights.bin")
    plan = tmp_path / "plan.json"
    plain_cli("plan", model, "--dim=n=16k", "--chunk=rows..y:0:1024", "-o", plan)
    assert_predicted(plain_cli.json("confirm", plan, "--runtime=onnxruntime", "--all-regions"))


def test_a_plan_records_its_runtime(cli, example, tmp_path):
    plan = tmp_path / "plan.json"
    found = cli.json("plan", example, "--dim=tokens=512", "--runtime=onnxruntime", "-o", plan)
    saved = json.loads(plan.read_text())
    validate(saved, json.loads((ROOT / "data" / "plan.schema.json").read_text()))
    assert (saved["runtime"], saved["version"]) == ("onnxruntime", 2)
    assert cli.json("inspect", plan)["arena_bytes"] == found["arena_bytes"]
    own = cli.json("inspect", plan, "--runtime=engine")
    assert cli.json("run", plan)["arena_bytes"] == own["arena_bytes"] != found["arena_bytes"]
    assert cli.json("inspect", plan, "--train")["runtime"] == "engine"
    assert "inference" in cli("inspect", plan, "--train", "--runtime=onnxruntime", status=1).stderr


def test_a_plan_for_the_engine_is_adapted(cli, example, tmp_path):
    plan, out = tmp_path / "plan.json", tmp_path / "out.onnx"
    cli("plan", example, "--dim=tokens=2048", "--budget=10MiB", "-o", plan)
    kept = cli.json("export", plan, "--all-regions", "-o", out, status=3)
    adapted = cli.json("export", plan, "-o", out)
    assert kept["arena_bytes"] > 10 * MIB >= adapted["arena_bytes"]
    assert adapted["runtime"] == "onnxruntime" and "adapted" in adapted["notes"][0]
    assert adapted["baseline_arena_bytes"] > 512 * MIB
    assert_same_results(example, out, {"batch": 2, "tokens": 700})


def test_export_names_a_session_option_that_saves(cli, example, tmp_path):
    arguments = ["export", example, "--dim=tokens=1024", "--budget=100%", "-o", tmp_path / "o.onnx"]
    report = cli.json(*arguments)
    (option,) = report["session_options"]
    assert option["name"] == "enable_mem_pattern"
    assert option["arena_bytes"] < 0.6 * report["arena_bytes"]
    assert "enable_mem_pattern" in cli(*arguments).stdout


@pytest.mark.parametrize("name", ["out.onnx", "out.py"])
def test_confirm_against_an_earlier_export(cli, torch, tmp_path, name):
    text = "(float[n, 16] x) => (float[n, 16] y) { a = MatMul(x, w) r = %s(a) y = MatMul(r, v) }"
    model = make_model(tmp_path / "model.onnx", text % "Relu", w=(16, 2048), v=(2048, 16))
    other = make_model(tmp_path / "other.onnx", text % "Abs", w=(16, 2048), v=(2048, 16))
    cli("export", model, "--dim=n=4096", "-o", tmp_path / name)
    report = cli.json("confirm", model, "--against", tmp_path / name, "--dim=n=9001")
    assert report["confirmed"] and report["memory_fell"] and report["dims"] == {"n": 9001}
    report = cli.json("confirm", other, "--against", tmp_path / name, "--dim=n=5", status=3)
    assert not report["outputs_agree"]


def test_advice_counts_the_inputs_that_a_caller_holds(cli, tmp_path):
    model = make_model(tmp_path / "model.onnx", CACHE)
    report = cli.json("inspect", model, "--dim=n=1024")
    assert report["arena_bytes"] < 13 * MIB < report["arena_bytes"] + report["held_input_bytes"]
    cli("inspect", model, "--dim=n=1024", "--total-budget=13MiB", status=3)
    cli("plan", model, "--dim=n=1024", "--total-budget=13MiB", status=3)
    assert 1020 <= cli.json("fit", model, "--grow=n", "--budget=16MiB")["planned_size"] <= 1024


def test_cards(cli, example, tmp_path):
    cards = {card["name"]: card for card in cli.json("devices", "--cards")["cards"]}
    assert cards["rtx-4060"]["memory_bytes"] == 8 << 30
    assert all(card["source"].startswith("https://") for card in cards.values())
    size = "--dim=tokens=32k"
    assert cli.json("inspect", example, size, "--card=H100")["card"]["name"] == "h100"
    assert "predictions" in cli("inspect", example, size, "--card=RTX 4060", status=3).stdout
    cli("inspect", example, size, "--card=h100", "--total-budget=1GiB", status=3)
    found = cli.json("plan", example, size, "--card=3GiB", "-o", tmp_path / "plan.json")
    assert found["arena_bytes"] <= 3 << 30
    assert cli.json("inspect", tmp_path / "plan.json")["arena_bytes"] == found["arena_bytes"]
    assert "only a card" in cli("run", tmp_path / "plan.json", "--dim=tokens=8", status=1).stderr
    assert "--cards" in cli("inspect", example, "--card=4090", status=2).stderr


def record_onnxruntime(cli, model, dims, folder):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = onnxruntime.InferenceSession(str(model), options)
    for _ in range(2):
        session.run(None, make_inputs(model, dims))
    return session.end_profiling()


def record_pytorch(cli, model, dims, folder):
    import torch

    cli("export", model, *dim_options(dims), "--budget=100%", "-o", folder / "whole.py")
    run, inputs = open_module(folder / "whole.py"), make_inputs(model, dims)
    with torch.profiler.profile(profile_memory=True) as profile:
        run(None, inputs)
    profile.export_chrome_trace(str(folder / "profile.json"))
    return folder / "profile.json"


@pytest.mark.parametrize("record", [record_onnxruntime, record_pytorch])
def test_a_profile_is_laid_over_the_curve(cli, torch, example, tmp_path, record):
    profile = record(cli, example, {"batch": 1, "tokens": 512}, tmp_path)
    report = cli.json("inspect", example, "--dim=tokens=512", "--trace", profile)
    assert len(report["measured_curve"]) == len(report["curve"]) and report["partings"] == []
    assert max(report["measured_curve"]) == pytest.approx(report["peak_bytes"], rel=0.1)
    # The run had longer inputs than were planned for, which shows at each attention.
    partings = cli.json("inspect", example, "--dim=tokens=256", "--trace", profile)["partings"]
    assert all("attention" in parting["node"] for parting in partings[:3]) and len(partings) >= 3
    other = make_model(tmp_path / "other.onnx", CACHE)
    assert "another model" in cli("inspect", other, "--trace", profile, status=1).stderr


@pytest.mark.parametrize("text", ["", "[", "[]", '{"traceEvents": [1, {"name": 2}]}'])
def test_a_file_that_is_no_profile(cli, example, tmp_path, text):
    (tmp_path / "profile.json").write_text(text)
    result = cli("inspect", example, "--trace", tmp_path / "profile.json", status=1)
    assert "Cannot read the profile" in result.stderr


@pytest.mark.parametrize("opset", [7, 9])
def test_an_old_opset_is_raised(cli, tmp_path, opset):
    text = """(float[n, 16] x) => (float[n, 8] y) {
        p = Pad <pads = [0, 1, 0, 2], value = 0.5> (x)
        s = Slice <starts = [1], ends = [17], axes = [1]> (p)
        c = Clip <max = 0.7> (s)
        a = MatMul(c, up)
        q = Pad <pads = [1, 0, 2, 0], value = -2.0> (a)
        t = Slice <starts = [2], ends = [-1], axes = [0]> (q)
        r = Clip <min = -0.1, max = 0.9> (t)
        z = MatMul(r, down)
        y, i = TopK <k = 8> (z) }"""
    model = make_model(tmp_path / "model.onnx", text, opset, up=(16, 2048), down=(2048, 16))
    report = cli.json("export", model, "--dim=n=4096", "--budget=8MiB", "-o", tmp_path / "out.onnx")
    assert f"from {opset} to 11" in report["notes"][0] and count_loops(tmp_path / "out.onnx") > 0
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert_same_results(model, tmp_path / "out.onnx", {"n": 1}, {"n": 1000})


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param("40020 40056 40062 40011", id="a cut filter"),
        pytest.param("40057 40021 40048", id="a loop without turns"),
        pytest.param("40005 40030 40040", id="an output that a subgraph reads"),
        pytest.param("40018 40094 40108", id="fused convolutions and pools"),
        pytest.param("43146 43135 43110", id="carried rows"),
        pytest.param("40061 40012 40225", id="sizes that a fork gives"),
    ],
)
def test_awkward_exports_agree_in_openvino(seeds):
    pytest.importorskip("openvino")
    script = Path(__file__).with_name("random_graphs.py")
    command = [sys.executable, script, "0", "0", "--also", *seeds.split(), "--json"]
    result = subprocess.run([*command, "--forms", "openvino"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert json.loads(result.stdout.splitlines()[-1])["comparisons"] >= 20


@pytest.mark.parametrize("goal", [[], ["--budget=min"]])
@pytest.mark.parametrize("name", ["small-gpt", "u-net", "pair-block"])
def test_exports_agree_in_openvino(cli, tmp_path, name, goal):
    openvino = pytest.importorskip("openvino")
    model, out = get_example(name), tmp_path / "out.onnx"
    dims = {dim: min(size, 32) for dim, size in cli.json("inspect", model)["dims"].items()}
    cli("export", model, *(dim_options(dims) if goal else []), *goal, "-o", out)
    assert count_loops(out) > 0
    compiled = openvino.Core().compile_model(out, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    inputs = make_inputs(model, dims)
    results = [np.array(result) for result in compiled(inputs).values()]
    assert_close(results, open_session(model).run(None, inputs))
