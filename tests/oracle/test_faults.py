"""The models in ../shared/faults pass each check that they list, on each of their data sets."""

import json

import onnx
import pytest
from cases import describe_difference, run_headroom
from conftest import SHARED
from exporting import dim_options, list_written_loops, open_module, open_session

FAULTS = SHARED / "faults"
CASES = json.loads((FAULTS / "cases.json").read_text()) if FAULTS.is_dir() else []
pytestmark = pytest.mark.skipif(not CASES, reason="The sample folder ../shared is absent")


def each_case(*checks):
    """The test takes a `case` and a `check`, for every case that lists one of the checks."""
    pairs = [(case, check) for case in CASES for check in checks if check in case["checks"]]
    names = [f"{case['name']}-{check}" for case, check in pairs]
    return pytest.mark.parametrize(("case", "check"), pairs, ids=names)


def get_model(case):
    return FAULTS / case["name"] / "model.onnx"


def list_data_sets(case):
    """The first has the planned sizes."""
    folders = sorted((FAULTS / case["name"]).glob("test_data_set_*"))
    assert folders
    return folders


def read_tensors(folder, kind):
    paths = [folder / f"{kind}_{index}.pb" for index in range(len(list(folder.glob(f"{kind}_*"))))]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def assert_outputs(outputs, folder):
    for found, wanted in zip(outputs, read_tensors(folder, "output"), strict=True):
        tolerance = 2e-3 if wanted.dtype == "float16" else 1e-4
        assert describe_difference(found, wanted, tolerance) is None, folder.name


def make_plan(cli, case, folder):
    path = folder / "plan.json"
    cli("plan", get_model(case), *dim_options(case["dims"]), "--budget=min", "-o", path)
    return path


def test_every_listed_check_is_made():
    listed = {check for case in CASES for check in case["checks"]}
    assert listed <= {"run", "plan-run", "confirm", "export-onnx", "export-py"}


@each_case("run", "plan-run")
def test_run(cli, tmp_path, case, check):
    options = []
    if check == "plan-run":
        options = ["--plan", make_plan(cli, case, tmp_path)]
        assert json.loads(options[1].read_text())["regions"]
    for folder in list_data_sets(case):
        outputs = run_headroom(cli, get_model(case), folder, tmp_path / folder.name, *options)
        assert_outputs(outputs, folder)


@each_case("confirm")
def test_confirm(cli, tmp_path, case, check):
    plan = make_plan(cli, case, tmp_path)
    assert cli.json(check, plan, *dim_options(case["confirm_dims"]), "--threads=1")["confirmed"]


def assert_export_agrees(case, run):
    names = [info.name for info in open_session(get_model(case)).get_inputs()]
    for index, folder in enumerate(list_data_sets(case)):
        inputs = dict(zip(names, read_tensors(folder, "input"), strict=True))
        try:
            outputs = run(None, inputs)
        except Exception:
            if index == 0 or not case.get("may_guard"):
                raise
        else:
            assert_outputs(outputs, folder)


@each_case("export-onnx")
def test_onnx_export(cli, tmp_path, case, check):
    plan, out = make_plan(cli, case, tmp_path), tmp_path / "out.onnx"
    for options in ([], ["--all-regions"]):
        cli("export", plan, *options, "-o", out)
        assert_export_agrees(case, open_session(out).run)
    if "keeps a loop" in case["right"]:
        assert list_written_loops(onnx.load(get_model(case)), onnx.load(out))


@each_case("export-py")
def test_pytorch_export(cli, torch, tmp_path, case, check):
    cli("export", make_plan(cli, case, tmp_path), "--all-regions", "-o", tmp_path / "out.py")
    assert_export_agrees(case, open_module(tmp_path / "out.py"))
