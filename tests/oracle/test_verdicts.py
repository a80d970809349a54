"""Nothing is said to fit, or to be confirmed, unless it is known to."""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from exporting import make_model
from test_files import wait_for

MIB = 1 << 20

# A model, the option that its message must offer, and what a person would put in that.
UNKNOWN = {
    "behind NonZero": (
        """(float[n] x) => (float[?, ?] y) {
            found = NonZero(x)
            count = Shape<start = 1>(found)
            all = Shape(x)
            zeroes = Sub(all, count)
            sizes = Concat<axis = 0>(zeroes, zeroes)
            y = ConstantOfShape(sizes)
        }""",
        "--shape y=SHAPE",
        "1kx2k",
    ),
    "unknown op": (
        "(float[n] x) => (float[] y) { h = my.Upsample(x) y = Relu(h) }",
        "--shape h=SHAPE",
        "2M",
    ),
    "input without a shape": (
        "(float[n] x, float[] z) => (float[] y, float[] w) { y = Relu(z) w = Relu(x) }",
        "--shape z=SHAPE",
        "2kx1k",
    ),
    "length of a range": (
        """(float[n] x, float end) => (float[?] y, float[n] w) {
            zero = Constant<value = float {0}>()
            one = Constant<value = float {1}>()
            y = Range(zero, end, one)
            w = Relu(x)
        }""",
        "--dim y:0=SIZE",
        "2M",
    ),
}


@pytest.mark.parametrize("kind", UNKNOWN)
def test_lower_bound_is_no_fit(cli, tmp_path, kind):
    text, option, value = UNKNOWN[kind]
    model, plan = make_model(tmp_path / "model.onnx", text), tmp_path / "plan.json"
    report = cli.json("inspect", model, "--budget", "4MiB", status=3)
    assert (report["fits"], report["bound"]) == (False, "lower")
    assert report["arena_bytes"] < 4 * MIB
    offered = shlex.split(re.search(r"--\w+ '[^']*'", report["unknown"]).group())
    assert offered == option.split()

    assert "It fits" not in cli("inspect", model, "--total-budget", "4MiB", status=3).stdout
    assert not cli.json("plan", model, "--budget", "4MiB", "-o", plan, status=3)["fits"]
    assert not cli.json("inspect", plan, "--budget", "4MiB", status=3)["fits"]
    assert not cli.json("export", model, "--budget=4MiB", "-o", tmp_path / "a.onnx", status=3)[
        "fits"
    ]
    fit = cli.json("fit", model, "--budget", "4MiB", "--grow", "n", status=3)
    assert (fit["planned_size"], fit["limit"]) == (0, report["unknown"])
    assert cli.json("plan", model)["unknown"] == report["unknown"]

    supplied = [offered[0], re.sub("SHAPE|SIZE", value, offered[1])]
    report = cli.json("inspect", model, *supplied, "--budget", "4MiB", status=3)
    assert report["unknown"] is None and 8 * MIB <= report["arena_bytes"] < 9 * MIB
    cli("plan", model, *supplied, "--budget", "9MiB", "-o", plan)
    assert cli.json("inspect", plan, "--budget", "9MiB")["fits"]


def test_bound_gives_way_to_the_data_in_a_run(cli, tmp_path):
    model = make_model(tmp_path / "model.onnx", UNKNOWN["behind NonZero"][0])
    np.save(tmp_path / "x.npy", np.float32([0, 0, 2, 0]))
    cli("run", model, "--shape", "y=9x9", "--inputs", tmp_path, "--save", tmp_path)
    assert np.load(tmp_path / "output_0.npy").shape == (3, 3)
    cli("run", model, "--shape", "y=9x9", "--dim", "n=5", "--save", tmp_path)
    assert np.load(tmp_path / "output_0.npy").shape == (0, 0)


def test_shape_of_a_known_tensor_is_refused(cli, tmp_path):
    model = make_model(
        tmp_path / "m.onnx", "(float[n] x) => (float[n] y) { h = Exp(x) y = Neg(h) }"
    )
    assert "“h” is neither" in cli("inspect", model, "--shape", "h=7", status=1).stderr


WIDE = """(float[n, 16] x) => (float[n, 16] y) {
    h = MatMul(x, up) t = Tanh(h) y = MatMul(t, down)
}"""
WEIGHTS = {"up": (16, 2048), "down": (2048, 16)}


@pytest.mark.parametrize("name", ["out.onnx", "out.py"])
def test_export_within_its_budget_fits(cli, tmp_path, name):
    model = make_model(tmp_path / "model.onnx", WIDE, **WEIGHTS)
    for budget in [8 * MIB, 1536 << 10]:
        report = cli.json("export", model, "--dim=n=4k", "--budget", budget, "-o", tmp_path / name)
        assert report["fits"] and report["regions_written"] > 0
        assert 0 < report["arena_bytes"] <= budget


def test_export_that_left_regions_out_is_no_fit(cli, tmp_path):
    # Opset 6 is too old to raise, or to write a region over an open dimension.
    model, plan = make_model(tmp_path / "model.onnx", WIDE, 6, **WEIGHTS), tmp_path / "plan.json"
    cli("plan", model, "--dim", "n=4096", "--budget", "8MiB", "-o", plan)
    for source in [(model, "--dim", "n=4096", "--budget", "8MiB"), (plan,)]:
        report = cli.json("export", *source, "-o", tmp_path / "out.onnx", status=3)
        assert (report["fits"], report["regions_written"]) == (False, 0)
        assert report["arena_bytes"] >= 32 * MIB and "8 MiB was not met" in report["notes"][-1]
    onnx.checker.check_model(tmp_path / "out.onnx")
    cli("export", model, "--dim=n=4096", "--total-budget=9MiB", "-o", tmp_path / "b.onnx", status=3)


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["inspect", "absent.onnx"], 1, "absent.onnx"),
        (["inspect", "--no-such-option"], 2, "--no-such-option"),
        (["dance"], 2, "dance"),
        (["plan", "m.onnx", "--budget", "1.500 MB"], 2, "thousands or a fraction"),
        (["plan", "m.onnx", "--dim", "n=1.500k"], 2, "whole number"),
    ],
)
def test_failure_is_one_json_object(cli, arguments, status, words):
    result = cli(*arguments, "--json", status=status)
    assert list(json.loads(result.stdout)) == ["error"]
    assert words in json.loads(result.stdout)["error"] and words in result.stderr


def test_sizes_take_a_k(cli, example):
    assert cli.json("inspect", example, "--dim", "tokens=1k")["dims"]["tokens"] == 1024


def test_measurement_over_the_budget_is_no_fit(plain_cli, example, tmp_path):
    plan = tmp_path / "plan.json"
    budget = plain_cli.json("plan", example, "--dim=tokens=1k", "--budget=min")["arena_bytes"]
    plain_cli("plan", example, "--dim=tokens=1k", "--budget", budget, "-o", plan)
    assert plain_cli.json("confirm", plan)["fits"]
    report = plain_cli.json("confirm", plan, "--runtime=onnxruntime", status=3)
    assert report["planned"]["measured_peak_bytes"] > budget and not report["fits"]
    assert "fits" not in plain_cli.json("confirm", plan, "--dim=tokens=2k")


def limit(kind, size):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


def plan_pairs(cli, folder, size):
    """It needs 4 bytes for each pair of inputs without the plan."""
    text = """(float[n, 1] x) => (float[n, 1] y) <int64[1] last = {1}> {
        r = Sqrt(x)  t = Transpose(x)  s = Sub(r, t)  a = Abs(s)  y = ReduceSum(a, last) }"""
    model, plan = make_model(folder / "pairs.onnx", text), folder / "plan.json"
    cli("plan", model, f"--dim=n={size}", "--chunk=s..y:0:64", "--threads=1", "-o", plan)
    return plan


@pytest.mark.parametrize("negative", [slice(0), slice(None), slice(-1, None)])
def test_inputs_count_when_the_baseline_does_not_fit(plain_cli, tmp_path, negative):
    plan = plan_pairs(plain_cli, tmp_path, 16500)
    values = np.linspace(100, 200, 16500, dtype=np.float32)[:, None]
    values[negative] = -1
    np.save(tmp_path / "x.npy", values)
    sound = (values > 0).all()
    report = plain_cli.json(
        "confirm",
        plan,
        "--inputs",
        tmp_path,
        status=0 if sound else 3,
        **limit(resource.RLIMIT_AS, 1024 * MIB),
    )
    assert report["baseline"] is None
    if sound:
        assert report["max_magnitude"] == pytest.approx((values[:8250] - 10).sum(), rel=1e-3)
    else:
        assert "NaN" in report["summary"]
    assert "ulimit -v" in report["summary"]


@pytest.mark.parametrize(
    "kind, size, cause",
    [(resource.RLIMIT_AS, 700 * MIB, "allocate"), (resource.RLIMIT_FSIZE, 100 * MIB, "too large")],
)
def test_lack_of_room_for_the_outputs_is_not_the_models(plain_cli, tmp_path, kind, size, cause):
    text = "(float[n, 16] x) => (float[n, 2048] y) { h = MatMul(x, up) y = Tanh(h) }"
    model, plan = make_model(tmp_path / "m.onnx", text, up=(16, 2048)), tmp_path / "p"
    plain_cli("plan", model, "--dim=n=44k", "--threads=1", "--chunk=h..y:0:512", "-o", plan)
    report = plain_cli.json("confirm", plan, status=None, **limit(kind, size))
    assert report["baseline"] is not None and report["outputs_agree"]
    assert "does not fit" not in report["summary"] and cause in report["summary"]


def test_killed_run_is_not_a_model_that_does_not_fit(cli, tmp_path):
    command = [cli.path, "confirm", plan_pairs(cli, tmp_path, 4000), "--json", "--repeat=100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            wait_for(children.read_text)
            os.kill(int(children.read_text()), signal.SIGKILL)
            assert "was killed" in json.loads(process.communicate(timeout=20)[0])["error"]
        finally:
            process.kill()


HELD = {
    "filters": (
        """(float[1, 1024, 4, 4] x) => (float[] y) {
            h = Conv<pads = [1, 1, 1, 1]>(x, a) y = ConvTranspose(h, b) }""",
        {"a": (1024, 1024, 3, 3), "b": (1024, 1024, 3, 3)},
    ),
    "one table": ("(float[1, 1024] x) => (float[] y) { y = MatMul(x, w) }", {"w": (1024, 18000)}),
    "inputs": ("(float[18000, 1024] x) => (float[] y) { y = Neg(x) }", {}),
}


@pytest.mark.parametrize("kind", [*HELD, "inputs from files"])
def test_run_holds_everything_once(plain_cli, example, tmp_path, kind):
    def measure(*arguments):
        command = ["time", "-f", "%M", plain_cli.path, "run", "--repeat=2", *arguments]
        return 1024 * int(subprocess.run(command, capture_output=True, check=True).stderr)

    text, weights = HELD[kind.removesuffix(" from files")]
    model, options = make_model(tmp_path / "model.onnx", text, **weights), []
    if kind not in HELD:
        np.save(tmp_path / "x.npy", np.ones((18000, 1024), np.float32))
        options = ["--inputs", tmp_path, "--save", tmp_path]
    total = plain_cli.json("inspect", model)["total_bytes"]
    assert total > 64 * MIB
    assert measure(model, *options) - measure(example, "--dim=tokens=8") < 1.15 * total
