"""Sharded runs on real MPI ranks, all on this machine."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import QUIET, ROOT

EVERY_LAYER = "--recompute=transformer/h.*"


@pytest.fixture(autouse=True)
def needs_mpi(cli):
    if (
        not shutil.which("mpirun")
        or not (cli.path.parents[1] / "engine/libheadroom-mpi.so").exists()
    ):
        pytest.skip("Open MPI is not installed")


def mpirun(cli, count, *arguments):
    words = ["mpirun", "-n", count, "--oversubscribe", "--mca", "btl", "self,vader"]
    words += ["--allow-run-as-root"] * (os.geteuid() == 0) + [cli.path, *arguments]
    return subprocess.Popen(
        [str(word) for word in words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **QUIET},
    )


def twin(shared, name):
    folder = shared / "models" / "tiny" / name
    return [folder / "model.onnx", "--inputs", folder / "test_data_set_0"]


def assert_stored_outputs(model, saved):
    for path in sorted(model[2].glob("output_*.pb")):
        expected = onnx.numpy_helper.to_array(onnx.load_tensor(path))
        error = np.abs(np.load(saved / f"{path.stem}.npy") - expected).max()
        assert error <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("name", ["gpt2", "bert-base", "llama-135m"])
@pytest.mark.parametrize(
    ("count", "sharding"),
    [
        (2, ["--mesh=2", "--shard=input_ids=0:1+2,-1"]),
        (2, ["--mesh=2", "--parallel=tensor"]),
        (4, ["--mesh=2x2", "--parallel=data,tensor"]),
        (4, ["--mesh=2x2", "--parallel=sequence,stages"]),
    ],
)
def test_twins_give_their_stored_outputs(cli, shared, tmp_path, name, count, sharding):
    model = twin(shared, name)
    if count == 4:
        path = tmp_path / "plan.json"
        sizes = ["--dim=batch=3", "--dim=seq=37"]
        assert cli.json(
            "plan", model[0], *sizes, *sharding, "--budget=60%", "-o", path, status=None
        )["regions"]
        sharding = ["--plan", path]
    process = mpirun(cli, count, "run", *model, *sharding, "--save", tmp_path, "--json")
    report, messages = process.communicate(timeout=240)
    assert process.returncode == 0, messages
    assert len(json.loads(report)["devices"]) == count
    assert_stored_outputs(model, tmp_path)


@pytest.mark.parametrize(
    ("kinds", "plan"),
    [("data", EVERY_LAYER), ("tensor", EVERY_LAYER), ("stages", "--budget=50%")],
)
def test_gradients_equal_those_of_one_process(cli, shared, tmp_path, kinds, plan):
    model, path = twin(shared, "gpt2"), tmp_path / "plan.json"
    options = ["--dim=batch=3", "--dim=seq=37", "--train", "--mesh=2", f"--parallel={kinds}"]
    cli("plan", model[0], *options, plan, "-o", path, status=None)
    assert "#Receive" not in path.read_text() and "#AllReduce" not in path.read_text()
    alone = cli.json("run", *model, "--train", "--save", tmp_path / "one")
    shared_out = cli.json("run", *model, "--plan", path, "--save", tmp_path / "two", env=QUIET)
    assert shared_out["gradients"] == alone["gradients"]
    assert len(alone["gradients"]) > 20
    for file in (tmp_path / "one").iterdir():
        expected, actual = np.load(file), np.load(tmp_path / "two" / file.name)
        assert np.abs(actual - expected).max() <= 1e-3 * np.abs(expected).max() + 1e-6


def test_wrong_number_of_ranks_is_said_once(cli, example):
    process = mpirun(cli, 3, "run", example, "--mesh=2")
    _, messages = process.communicate(timeout=120)
    assert process.returncode == 1
    assert messages.count("that mpirun started is 3") == 1


def find_ranks(process):
    children = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for path in children for child in path.read_text().split()]


def test_rank_that_dies_ends_the_run(cli, example):
    words = [cli.path, "run", example, "--mesh=2", "--parallel=tensor", "--repeat=1000"]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, text=True, env={**os.environ, **QUIET}
    ) as process:
        ranks = []
        while len(ranks) < 2 and process.poll() is None:
            time.sleep(0.1)
            ranks = [rank for launcher in find_ranks(process.pid) for rank in find_ranks(launcher)]
        time.sleep(1)
        os.kill(ranks[1], signal.SIGKILL)
        _, messages = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "A rank failed or was killed" in messages


def test_tensor_parallelism_halves_the_encoders_weights(cli, shared):
    model = [shared / "models" / "bert-base.onnx", "--dim=seq=512"]
    whole = cli.json("inspect", *model)
    report = cli.json("inspect", *model, "--mesh=2", "--parallel=tensor")
    matrices = 12 * (4 * 768 * 768 + 2 * 768 * 3072) * 4
    for device in report["devices"]:
        assert abs(whole["weight_bytes"] - device["weight_bytes"] - matrices / 2) < 2 * 2**20
        assert device["sent_bytes"] == 24 * 512 * 768 * 4
    assert [exchange["op"] for exchange in report["exchanges"]] == ["AllReduce"] * 24


def test_backward_pass_stays_on_its_stage(cli, example):
    options = ["--train", "--dim=batch=2", "--mesh=3", "--parallel=stages"]
    hidden = 2 * 4096 * 128 * 4
    sent = [device["sent_bytes"] for device in cli.json("inspect", example, *options)["devices"]]
    assert sent == [hidden, 2 * hidden, hidden]  # one tensor forwards and one back, at each cut


def test_confirm_compares_the_mesh_with_one_device(cli, example, tmp_path):
    path = tmp_path / "plan.json"
    options = ["--dim=tokens=256", "--mesh=2", "--parallel=tensor", "--budget=100%"]
    assert not cli.json("plan", example, *options, "-o", path)["regions"]
    report = cli.json("confirm", path, env=QUIET, status=None)
    (alone,) = report["baseline"]["devices"]
    assert report["outputs_agree"] and len(report["planned"]["devices"]) == 2
    assert report["planned"]["arena_bytes"] < 0.75 * alone["arena_bytes"]


def test_open_mpi_5_runs_a_mesh(cli, shared, tmp_path):
    home = ROOT / "_venv" / "openmpi"
    if not home.exists():
        pytest.skip("conda-forge's Open MPI is not installed")
    found = {"PATH": f"{home / 'bin'}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(home / "lib")}
    model = twin(shared, "gpt2")
    cli("run", *model, "--mesh=2", "--parallel=tensor", "--save", tmp_path, env=QUIET | found)
    assert_stored_outputs(model, tmp_path)
