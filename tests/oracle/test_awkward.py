"""Files as people really produce them: each case of ../shared/awkward does what it says."""

import json
import shutil

import onnx
import pytest
from cases import assert_same, run_headroom
from conftest import SHARED

LIST = SHARED / "awkward" / "cases.json"
CASES = json.loads(LIST.read_text()) if LIST.exists() else [{"name": "absent"}]


def assert_refused(result, model, words):
    """The case's own path does not count as a mention."""
    message = result.stderr.replace(str(model.parent), "").lower()
    assert result.stdout == ""
    assert len(message.splitlines()) == 1
    assert all(word in message for word in words), message


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(cli, shared, tmp_path, case):
    model = shared / "awkward" / case["name"] / "model.onnx"
    data = model.parent / "test_data_set_0"
    if case["expect"] == "refused":
        assert_refused(cli("inspect", model, status=1), model, [case["mentions"]])
        return

    assert cli.json("inspect", model)["peak_bytes"] > 0
    if case["expect"] == "inspects":
        assert_refused(cli("run", model, "--inputs", data, status=1), model, case["run_mentions"])
    else:
        paths = sorted(data.glob("output_*.pb"))
        wanted = {path.stem: onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths}
        assert_same(run_headroom(cli, model, data, tmp_path), wanted)


def test_download_cache_of_links(cli, shared, tmp_path):
    source = shared / "awkward" / "external_one_file"
    snapshot = tmp_path / "snapshots" / "main" / "onnx"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for digest, name in enumerate(["model.onnx", "model.onnx.data"]):
        shutil.copy(source / name, tmp_path / "blobs" / str(digest))
        (snapshot / name).symlink_to(f"../../../blobs/{digest}")

    plan = tmp_path / "model.plan.json"
    cli("plan", snapshot / "model.onnx", "-o", plan)
    data = source / "test_data_set_0"
    found = run_headroom(cli, snapshot / "model.onnx", data, tmp_path, "--plan", plan)
    assert_same(found, {"y": onnx.numpy_helper.to_array(onnx.load_tensor(data / "output_0.pb"))})
