"""Work and figures that must keep in step with a model's size."""

import json
import os
import re
import subprocess
import sys

import onnx
import pytest
from conftest import ROOT
from exporting import assert_same_results, make_model

sys.path.append(str(ROOT / "tests" / "bench"))
import dense_graph
import large_graph

MIB = 2**20
WIDEN = "a = MatMul(x, up)  b = MatMul(a, down)"
# The model, the dimensions to grow, and the elements of the inputs that grow, at a size.
GROWING = {
    "two sides of one input": (
        f"(float[h, w, 16] x) => (float[h, w, 16] b) {{ {WIDEN} }}",
        "h,w",
        lambda size: size**2,
    ),
    "one side of two inputs": (
        f"(float[n, 16] x, float[m, 16] z) => (float[n, 16] y) {{ {WIDEN}  y = Add(b, z) }}",
        "n,m",
        lambda size: size,
    ),
    "one name for two sides": (
        f"(float[n, n, 16] x) => (float[n, n, 16] b) {{ {WIDEN} }}",
        "n",
        lambda size: size**2,
    ),
    "a name given twice, beside a fixed input": (
        f"""(float[n, 16] x, float[9000] z) => (float[n, 16] b, float[9000] y) {{
            {WIDEN}  y = Exp(z) }}""",
        "n,n",
        lambda size: size,
    ),
}


@pytest.mark.parametrize("name", GROWING)
def test_fit_gives_the_growth_of_the_inputs(cli, tmp_path, name):
    text, dims, count = GROWING[name]
    model = make_model(tmp_path / "model.onnx", text, up=(16, 1024), down=(1024, 16))
    output = cli("fit", model, "--budget=1MiB", f"--grow={dims}", env={"LANGUAGE": "C"}).stdout
    without, planned = map(int, re.findall(r"plan +[a-z=]+(\d+)", output))
    assert planned > 2 * without
    assert f" {count(planned) / count(without):.1f}× the input" in output


def count_ops(path, op_type):
    return sum(node.op_type == op_type for node in onnx.load(path).graph.node)


ROWS = "(float[8192, 32] x) => (float[8192, 32] y) { a = Exp(x)  b = Neg(a)  y = Tanh(b) }"
GROUPS = """(float[1, 771, 2, 2] x) => (float[1, 771, 2, 2] y) {
    a = Exp(x)  b = Conv<group = 771>(a, k)  y = Tanh(b) }"""
MERGED = """(float[600, 4, 3] x) => (float[2400, 3] y) <int64[2] shape = {-1, 3}> {
    a = Exp(x)  b = Reshape(a, shape)  y = Tanh(b) }"""
# The model, its opset, its regions, and the copies of an op: the most that 256 allows.
UNROLLED = {
    "within the limit": (ROWS, 17, ["a..y:0:32"], 256),
    "one row at a time": (ROWS, 17, ["a..y:0:1"], 256),
    "nested": (ROWS, 17, ["a..y:0:64", "a..y:1:1"], 16 * 16),
    "nested in few": (ROWS, 17, ["a..y:1:16", "a..y:0:1"], 2 * 128),
    "an old opset": (ROWS, 6, ["a..y:0:1"], 256),
    "3 × 257 groups, in even chunks": (GROUPS, 17, ["a..y:1:1"], 3),
    "merged axes": (MERGED, 17, ["a..y:0:4"], 200),
}


@pytest.mark.parametrize("name", UNROLLED)
def test_unrolling_copies_an_op_at_most_256_times(cli, tmp_path, name):
    text, opset, chunks, copies = UNROLLED[name]
    weights = {"k": (771, 1, 1, 1)} if text is GROUPS else {}
    model = make_model(tmp_path / "model.onnx", text, opset, **weights)
    plan, out = tmp_path / "plan.json", tmp_path / "out.onnx"
    cli("plan", model, *(f"--chunk={chunk}" for chunk in chunks), "-o", plan)
    report = cli.json("export", plan, "--all-regions", *["--unroll"] * (opset > 10), "-o", out)
    assert count_ops(out, "Tanh") == copies
    assert report["regions_written"] == len(chunks)
    assert any("256" in note for note in report["notes"]) == (name != "within the limit")
    assert_same_results(model, out, {})


def test_unrolling_many_ops_copies_each_less(cli, tmp_path):
    steps = "  ".join(f"t{i + 1} = Tanh(t{i})" for i in range(100))
    text = f"(float[512, 2] t0) => (float[512, 2] t100) {{ {steps} }}"
    model = make_model(tmp_path / "model.onnx", text)
    cli("plan", model, "--chunk=t1..t100:0:1", "-o", tmp_path / "plan.json")
    cli("export", tmp_path / "plan.json", "--all-regions", "--unroll", "-o", tmp_path / "out.onnx")
    assert count_ops(tmp_path / "out.onnx", "Tanh") == 100 * 128


def test_an_unrolled_export_needs_the_memory_of_its_larger_chunks(cli, tmp_path):
    text = "(float[4096, 1] x) => (float[4096, 1] y) { a = MatMul(x, up)  y = MatMul(a, down) }"
    model = make_model(tmp_path / "model.onnx", text, up=(1, 65536), down=(65536, 1))
    cli("plan", model, "--chunk=a..y:0:1", "-o", tmp_path / "plan.json")
    export = ["export", tmp_path / "plan.json", "--all-regions", "--budget=2MiB"]
    # A row of a is 256 KiB, and a chunk of 256 has 16 of them.
    cli(*export, "-o", tmp_path / "loops.onnx")
    cli(*export, "--unroll", "-o", tmp_path / "unrolled.onnx", status=3)


def measure(cli, *arguments):
    """The report, and the process's peak in bytes."""
    # A child of this large process would inherit its high-water mark, and the sanitizer would keep
    # what was freed.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    done = subprocess.run(
        ["time", "-f", "%M", cli.path, *arguments, "--json"],
        capture_output=True,
        check=True,
        env={**os.environ, "ASAN_OPTIONS": options},
    )
    return json.loads(done.stdout), 1024 * int(done.stderr)


# The arenas, in MiB, of a search that tries every region.
@pytest.mark.parametrize(("kind", "arena"), [("folded", 16.5), ("running", 22.3)])
def test_a_dense_block_is_planned_in_little_memory(cli, tmp_path, kind, arena):
    model = tmp_path / "model.onnx"
    onnx.save(dense_graph.make_model(kind, 24), model)
    sizes = ["--dim=batch=8", "--dim=height=56", "--dim=width=56", "--threads=2"]
    report, peak = measure(cli, "plan", model, *sizes)
    assert peak < measure(cli, "inspect", model, *sizes)[1] + 100 * MIB
    assert report["arena_bytes"] < 1.1 * arena * MIB
    assert report["estimated_time_ratio"] <= 1.05


@pytest.mark.parametrize("kind", ["named", "irregular"])
def test_planning_takes_little_more_memory_than_inspecting(cli, tmp_path, kind):
    model = tmp_path / "model.onnx"
    onnx.save(large_graph.make_model(kind, 8000), model)
    arguments = [model, "--dim=seq=1024"]
    peak = measure(cli, "plan", *arguments, "--budget=min")[1]
    assert peak < 1.8 * measure(cli, "inspect", *arguments)[1]
