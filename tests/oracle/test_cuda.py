"""The CUDA driver's code, against tests/stand-ins."""

from collections import Counter

import numpy as np
import pytest
from conftest import BUILD
from test_devices import write_model

HOME = BUILD / "tests" / "stand-ins"
PRODUCT = "g (TYPE[40, 24] x, TYPE[24, 16] w) => (TYPE[40, 16] y) { y = MatMul(x, w) }"


@pytest.fixture
def cuda(tmp_path):
    log = tmp_path / "log"
    return {"LD_LIBRARY_PATH": str(HOME), "CUDA_HOME": str(HOME), "STAND_IN_LOG": str(log)}


def read_log(cuda):
    """The work that was started by itself, and the size of each graph that was launched."""
    with open(cuda["STAND_IN_LOG"]) as log:
        lines = [line.split() for line in log]
    return Counter(what for what, _ in lines), [int(n) for what, n in lines if what == "graph"]


@pytest.mark.parametrize("planned, limit", [(False, 250), (True, 2000)])
def test_launches_of_bert(cli, shared, cuda, tmp_path, planned, limit):
    options = [shared / "models" / "bert-base.onnx", "--dim=batch=1", "--dim=seq=4096"]
    options += ["--device", "cuda"]
    cuda["STAND_IN_DRY"] = str(2**24)
    if planned:
        plan = cli.json("plan", *options, "-o", tmp_path / "plan.json", env=cuda)
        assert plan["arena_bytes"] < plan["baseline_arena_bytes"] / 4
        options += ["--plan", tmp_path / "plan.json"]
    report = cli.json("run", *options, "--random-weights", "--repeat", 2, env=cuda)
    graphs = read_log(cuda)[1]
    assert len(graphs) == 2 and 12 * 8 < graphs[0] <= limit
    assert report["host_kernels"] == 0
    assert report["measured_peak_bytes"] == report["arena_bytes"]


def test_default_plan_is_the_knee(cli, shared, cuda):
    sizes = [f"--dim={size}" for size in ("batch=2", "height=64", "width=64", "seq=77")]
    model = shared / "models" / "unet-diffusion.onnx"
    plan = cli.json("plan", model, *sizes, "--device", "cuda", "--frontier", env=cuda)

    def add_shares(point):
        return point["arena_bytes"] / plan["baseline_arena_bytes"] + point["estimated_time_ratio"]

    assert plan["arena_bytes"] < plan["baseline_arena_bytes"] / 4
    assert add_shares(plan) <= min(map(add_shares, plan["frontier"])) + 0.01


@pytest.mark.parametrize(
    "dtype, card, count", [("float16", 75, 1), ("bfloat16", 80, 1), ("bfloat16", 75, 0)]
)
def test_half_floats_go_to_cublas_where_it_has_them(cli, cuda, tmp_path, dtype, card, count):
    model = write_model(tmp_path, PRODUCT.replace("TYPE", dtype))
    cli("run", model, "--device", "cuda", env=cuda | {"STAND_IN_CARDS": str(card)})
    assert read_log(cuda)[0]["half-product"] == count


@pytest.mark.parametrize("pads, count", [("1, 1, 1, 1", 1), ("1, 0, 0, 1", 0)])
def test_cudnn_takes_even_padding(cli, cuda, tmp_path, pads, count):
    model = write_model(
        tmp_path,
        "g (float[1, 4, 6, 6] x, float[8, 4, 3, 3] w) => (float[1, 8, a, b] y)"
        f"{{ y = Conv <pads = [{pads}]> (x, w) }}",
    )
    outputs = []
    for device in ("cpu", "cuda"):
        cli("run", model, "--device", device, "--save", tmp_path / device, env=cuda)
        outputs.append(np.load(tmp_path / device / "output_0.npy"))
    np.testing.assert_allclose(*outputs, atol=1e-5)
    assert read_log(cuda)[0]["convolution"] == count


def test_run_that_needs_the_host_is_no_graph(cli, cuda, tmp_path):
    model = write_model(tmp_path, "g (double[5] x) => (double[5] y) { y = Abs(x) }")
    assert cli.json("run", model, "--device", "cuda", env=cuda)["host_kernels"] == 1
    assert read_log(cuda)[1] == []


@pytest.mark.parametrize(
    "variable, folder",
    [
        ("CUDA_HOME", "lib64"),
        ("CUDA_HOME", "targets/x86_64-linux/lib"),
        ("CONDA_PREFIX", "lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
    ],
)
def test_toolkit_is_found(cli, cuda, tmp_path, variable, folder):
    root = tmp_path / "odd [name]*"
    (root / folder).parent.mkdir(parents=True)
    (root / folder).symlink_to(HOME / "lib")
    cuda |= {"CUDA_HOME": "", variable: str(root), "XDG_CACHE_HOME": str(tmp_path)}
    cli("run", write_model(tmp_path, PRODUCT.replace("TYPE", "float")), "--device=cuda", env=cuda)
    assert read_log(cuda)[1] == [1]


def test_toolkit_newer_than_the_driver_is_named(cli, cuda, example):
    cuda["STAND_IN_DRIVER"] = "10020"
    for device in ("cuda", "gpu"):
        message = cli("run", example, "--device", device, env=cuda, status=1).stderr
        assert "version 13, but NVIDIA’s driver runs at most 10.2" in message
    assert "No GPU was found" in message


def test_card_too_old_for_the_toolkit_is_passed_over(cli, cuda, tmp_path):
    example = write_model(tmp_path, PRODUCT.replace("TYPE", "float"))
    cuda["STAND_IN_CARDS"] = "30,90"
    listed = cli.json("devices", env=cuda)
    assert [found["name"] for found in listed["devices"] if found["kind"] == "gpu"] == ["cuda:1"]
    assert "as old as Stand-in 30 (sm_30)" in listed["notes"][0]
    assert "sm_30" in cli("run", example, "--device", "cuda:0", env=cuda, status=1).stderr
    assert cli.json("run", example, "--device", "gpu", env=cuda)["device"] == "cuda:1"
