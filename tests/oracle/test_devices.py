"""Whole models on OpenCL, or on the device that HEADROOM_TEST_DEVICE names.

tests/oracle/meson.build runs the twins again on each device of tests/stand-ins.
"""

import json
import os

import numpy as np
import onnx
import onnx.parser
import pytest

DEVICE = os.environ.get("HEADROOM_TEST_DEVICE", "opencl")
TWINS = [
    "bert-base",
    "evoformer",
    "gpt2",
    "gpt2-dynamo",
    "llama-135m",
    "resnet50",
    "unet-diffusion",
    "vit-base",
    "whisper-tiny-encoder",
]
SMALL_POCL = {"POCL_MEMORY_LIMIT": "1"}  # 1 GiB, in buffers of 256 MiB at most
MIB = 2**20


@pytest.fixture(scope="module")
def device(cli):
    if not any(found["name"].startswith(DEVICE) for found in cli.json("devices")["devices"]):
        pytest.skip(f"There is no {DEVICE} device")
    return DEVICE


@pytest.fixture(scope="module")
def pocl(cli):
    for found in cli.json("devices", env=SMALL_POCL)["devices"]:
        if found["driver"] == "OpenCL" and found["memory_bytes"] == 1024 * MIB:
            return found
    pytest.skip("PoCL is not installed")


def write_model(folder, text):
    path = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + text), path)
    return path


@pytest.mark.parametrize("planned", [False, True], ids=["whole", "planned"])
@pytest.mark.parametrize("name", TWINS)
def test_twin_gives_its_stored_outputs(cli, shared, device, tmp_path, name, planned):
    twin = shared / "models" / "tiny" / name
    data = next(twin.rglob("input_0.pb")).parent
    model = twin / "model.onnx"
    options = ["--device", device]
    if planned:
        shapes = []
        for index, value in enumerate(onnx.load(model).graph.input):
            sizes = onnx.load_tensor(data / f"input_{index}.pb").dims
            shapes += ["--shape", f"{value.name}={'x'.join(map(str, sizes))}"]
        plan = cli.json(
            "plan", model, *shapes, *options, "--budget", "min", "-o", tmp_path / "plan.json"
        )
        assert plan["regions"]
        options += ["--plan", tmp_path / "plan.json"]
    report = cli.json("run", model, "--inputs", data, "--save", tmp_path, *options)
    assert report["device"].startswith(device)
    # The diffusion model works out its time embedding in float64.
    assert report["host_kernels"] == 0 or name == "unet-diffusion"
    for stored in data.glob("output_*.pb"):
        expected = onnx.numpy_helper.to_array(onnx.load_tensor(stored))
        actual = np.load(tmp_path / f"{stored.stem}.npy")
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.skipif("HEADROOM_TEST_BRIEFLY" not in os.environ, reason="It is for an interpreter")
@pytest.mark.parametrize("name", TWINS)
def test_twin_agrees_with_the_cpu_at_its_least_sizes(cli, shared, device, tmp_path, name):
    twin = shared / "models" / "tiny" / name
    least = {"batch": 1, "height": 16, "width": 16}
    dims = json.loads((twin / "info.json").read_text())["dims"]
    options = [twin / "model.onnx", *(f"--dim={dim}={least.get(dim, 3)}" for dim in dims)]
    for where in ("cpu", device):
        cli("run", *options, "--device", where, "--save", tmp_path / where, timeout=900)
    expected, actual = (np.load(tmp_path / where / "output_0.npy") for where in ("cpu", device))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_op_that_the_device_lacks_runs_on_the_cpu(cli, device, tmp_path):
    model = write_model(tmp_path, "g (double[5] x) => (double[5] y) { y = Sqrt(x) }")
    np.save(tmp_path / "x.npy", np.arange(5.0) ** 2)
    report = cli.json("run", model, "--device", device, "--inputs", tmp_path, "--save", tmp_path)
    assert (report["host_kernels"], report["transfer_bytes"]) == (1, 3 * 5 * 8)
    assert list(np.load(tmp_path / "output_0.npy")) == [0, 1, 2, 3, 4]


OUTER = """g (float[n, 1] x, float[1, n] w) => (float[n, 1] y) {
    axes = Constant <value_ints = [1]> ()
    a = Mul(x, w)
    b = Relu(a)
    c = Mul(a, b)
    y = ReduceSum(c, axes)
}"""


def test_arena_spans_several_buffers(cli, pocl, tmp_path):
    size = 6000  # two tensors of 137 MiB
    x = np.linspace(-1, 1, size, dtype=np.float32)
    np.save(tmp_path / "x.npy", x[:, None])
    np.save(tmp_path / "w.npy", x[None])
    options = ["--device", pocl["name"], "--inputs", tmp_path, "--save", tmp_path]
    report = cli.json("run", write_model(tmp_path, OUTER), *options, env=SMALL_POCL)
    assert report["arena_bytes"] > 256 * MIB
    assert report["measured_peak_bytes"] == report["arena_bytes"]
    assert report["measured_by"] == "counted allocations"
    scores = np.outer(x[::100], x).astype(np.float64)
    expected = (scores * np.maximum(scores, 0)).sum(1)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy")[::100, 0], expected, rtol=1e-4)


def test_exhausted_device_is_named(cli, pocl, tmp_path):
    options = ["--device", pocl["name"], "--dim", "n=20000"]
    result = cli("run", write_model(tmp_path, OUTER), *options, env=SMALL_POCL, status=1)
    assert pocl["name"] in result.stderr


def test_processor_is_never_called_a_gpu(pocl):
    assert pocl["kind"] == "cpu"


def test_no_driver_gives_a_message(cli, example, tmp_path):
    hidden = {"OCL_ICD_VENDORS": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    listed = cli.json("devices", env=hidden)
    assert [found["name"] for found in listed["devices"]] == ["cpu"]
    assert len(listed["notes"]) == 2
    for name, word in [("gpu", "No GPU"), ("opencl", "OpenCL"), ("cuda", "CUDA")]:
        assert word in cli("run", example, "--device", name, env=hidden, status=1).stderr


def test_cpu_run_loads_no_driver(cli, example):
    loaded = cli("run", example, "--dim=tokens=64", env={"LD_DEBUG": "files"}).stderr
    assert "libdnnl" in loaded
    assert not [name for name in ("pocl", "clblast", "libcuda", "nvrtc") if name in loaded]
