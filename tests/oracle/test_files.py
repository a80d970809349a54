"""An export costs nobody a file, and leaves none behind."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import unquote_to_bytes

import numpy as np
import onnx
import pytest
from cases import run_runtime
from exporting import make_model
from test_limits import write_inline_weights

LAYER = "(float[n, 64] x) => (float[n, 64] y) { h = MatMul(x, w) y = Tanh(h) }"
SIDE_FILES = [("out.py", "out.safetensors"), ("out.onnx", "out.onnx.data")]


def make_external_model(folder, scale=1, name="model.onnx"):
    """Its weights are in a side file, which an export elsewhere has to copy."""
    folder.mkdir(exist_ok=True)
    model = onnx.load(make_model(folder / "plain.onnx", LAYER, w=(64, 64)))
    weight = model.graph.initializer[0]
    weight.raw_data = (onnx.numpy_helper.to_array(weight) * scale).tobytes()
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    return (folder / "model.onnx").rename(folder / name)


def read_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name, side_name", SIDE_FILES)
@pytest.mark.parametrize("main_file", ["absent", "a stranger", "an export without the side file"])
def test_file_that_was_not_named_is_kept(cli, tmp_path, name, side_name, main_file):
    model = make_external_model(tmp_path / "source")
    if main_file == "a stranger":
        (tmp_path / name).write_text("print('mine')")
    elif main_file != "absent":
        cli("export", tmp_path / "source" / "plain.onnx", "-o", tmp_path / name)
    (tmp_path / side_name).write_bytes(b"a month of training")
    before = read_files(tmp_path)
    assert side_name in cli("export", model, "-o", tmp_path / name, status=1).stderr
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("name, side_name", SIDE_FILES)
def test_export_replaces_its_own_side_file(cli, tmp_path, name, side_name):
    cli("export", make_external_model(tmp_path / "first"), "-o", tmp_path / name)
    before = (tmp_path / side_name).read_bytes()
    cli("export", make_external_model(tmp_path / "second", 2), "-o", tmp_path / name)
    assert (tmp_path / side_name).read_bytes() != before


def test_weights_that_were_trained_since_the_export_are_kept(cli, tmp_path):
    model, weights = make_external_model(tmp_path / "source"), tmp_path / "out.safetensors"
    cli("export", model, "-o", tmp_path / "out.py")
    (tmp_path / "out.py").write_text("# Edited, or from a release that recorded no checksum.")
    cli("export", model, "-o", tmp_path / "out.py")
    trained = weights.read_bytes()[:-4] + np.float32(7).tobytes()
    weights.write_bytes(trained)
    cli("export", model, "-o", tmp_path / "out.py", status=1)
    assert weights.read_bytes() == trained


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def is_writing_in(process, folder):
    assert process.poll() is None
    try:
        files = [os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    except FileNotFoundError:
        return False
    return any(file.startswith(f"{folder}/") for file in files)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("command", ["export", "confirm"])
def test_killed_command_leaves_nothing(cli, tmp_path, command, number):
    model, folder = write_inline_weights(tmp_path / "model.onnx", 100_000), tmp_path / "out"
    folder.mkdir()
    cli("plan", model, "-o", tmp_path / "plan.json")
    options = ["-o", folder / "a.onnx"] if command == "export" else ["--runtime", "onnxruntime"]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    process = subprocess.Popen(
        [cli.path, command, tmp_path / "plan.json", *options],
        env={**os.environ, "TMPDIR": str(folder), "PATH": path},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    wait_for(lambda: is_writing_in(process, folder))
    if command == "confirm":
        wait_for(lambda: list(folder.glob("*/chunked.onnx")))
    os.killpg(process.pid, number)
    assert process.wait() == -number
    wait_for(lambda: not list(folder.iterdir()))


def test_names_that_are_not_utf8(cli, tmp_path):
    latin = os.fsdecode("caf\xe9".encode("latin-1"))
    source = make_external_model(tmp_path / "source", name=f"{latin}.onnx").parent
    model = source.rename(tmp_path / latin) / f"{latin}.onnx"
    plan, export = tmp_path / "plan.json", tmp_path / f"{latin}.onnx"
    cli("plan", model, "-o", plan)
    assert json.loads(plan.read_text())["model"]["escaped_path"] == "caf%E9/caf%E9.onnx"

    uris = cli.json("export", plan, "-o", export)["uris"]
    assert [os.path.exists(unquote_to_bytes(uri[len("file://") :])) for uri in uris] == [True] * 2
    cli("export", plan, "-o", export)
    cli("run", export)
    inputs = {"x": np.ones((2, 64), np.float32)}
    found = run_runtime(export.rename(tmp_path / "renamed.onnx"), inputs)["y"]
    assert (found == run_runtime(model.with_name("plain.onnx").read_bytes(), inputs)["y"]).all()


def test_side_file_whose_name_is_not_utf8(cli, tmp_path):
    model = make_external_model(tmp_path)
    model.write_bytes(model.read_bytes().replace(b"weights", b"weight\xe9"))
    (tmp_path / "weights").rename(tmp_path / os.fsdecode(b"weight\xe9"))
    cli("run", model)
    (tmp_path / "elsewhere").mkdir()
    assert len(cli.json("export", model, "-o", tmp_path / "elsewhere" / "a.onnx")["files"]) == 2
