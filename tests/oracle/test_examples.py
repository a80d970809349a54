"""The bundled examples are valid models at any size, and the lesson command does its job."""

import json
import re
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import run_headroom
from conftest import ROOT
from exporting import (
    assert_close,
    assert_same_results,
    count_loops,
    dim_options,
    make_inputs,
    open_session,
)

GALLERY = json.loads((ROOT / "data" / "examples" / "gallery.json").read_text())["examples"]
SIZES = {"batch": 2, "rows": 5, "tokens": 37, "residues": 7, "height": 24, "width": 40}


@pytest.mark.parametrize("name", [entry["name"] for entry in GALLERY])
def test_example_runs_as_in_onnx_runtime(cli, example, tmp_path, name):
    path = example.with_stem(name)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    (source,) = session.get_inputs()
    shape = [SIZES.get(size, size) for size in source.shape]
    assert shape != source.shape
    random = np.random.default_rng(1)
    is_text = source.type == "tensor(int64)"
    values = random.integers(256, size=shape) if is_text else random.normal(size=shape).astype("f")
    np.save(tmp_path / f"{source.name}.npy", values)
    (expected,) = session.run(None, {source.name: values})
    cli("run", path, "--inputs", tmp_path, "--save", tmp_path / "out")
    assert 0.1 < expected.std() < 10
    np.testing.assert_allclose(np.load(tmp_path / "out" / "output_0.npy"), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["attention", "small-gpt", "vision-transformer", "u-net"])
@pytest.mark.parametrize("ending", ["onnx", "py"])
def test_example_is_planned_run_and_exported(cli, example, request, tmp_path, name, ending):
    if ending == "py":
        request.getfixturevalue("torch")
    path, plan, out = example.with_stem(name), tmp_path / "plan.json", tmp_path / f"out.{ending}"
    (source,) = open_session(path).get_inputs()
    dims = {size: 1 if size == "batch" else 128 for size in source.shape if size in SIZES}
    cli("plan", path, *dim_options(dims), "--budget=80%", "-o", plan)
    # The runtime may take more than the engine's budget.
    assert cli("export", plan, "--all-regions", "-o", out, status=None).returncode in (0, 3)
    assert count_loops(out) > 0
    assert_same_results(path, out, dims, SIZES)
    inputs = make_inputs(path, dims)
    outputs = run_headroom(cli, path, inputs, tmp_path, "--plan", plan)
    assert_close(outputs, open_session(path).run(None, inputs))


def read_pdf(path):
    return " ".join(subprocess.check_output(["pdftotext", path, "-"], text=True).split())


def test_the_documented_lesson_is_solved_and_printed(cli, tmp_path):
    text = re.search(r"```json\n(.*?)```", (ROOT / "docs" / "lesson-format.md").read_text(), re.S)[
        1
    ]
    folder = tmp_path / "headroom" / "lessons"
    folder.mkdir(parents=True)
    (folder / "strips.lesson.json").write_text(text)
    own = {"env": {"XDG_DATA_HOME": str(tmp_path)}}

    listed = cli.json("lesson", **own)["lessons"]
    assert [lesson["name"] for lesson in listed[14:]] == ["15-your-model", "strips"]
    # 256 × 256 pixels of 16 skipped, 32 enlarged and 48 joined channels take 24 MiB.
    assert cli.json("lesson", "strips", **own)["answers"][0].split() == ["96", "MiB"]
    cli("lesson", 16, "-o", tmp_path / "plain.pdf", **own)
    cli("lesson", 16, "-o", tmp_path / "answers.pdf", "--answers", **own)
    plain, answers = (read_pdf(tmp_path / name) for name in ("plain.pdf", "answers.pdf"))
    for part in ["height and width as axes", "peak at 512 × 512?", "at most 1.25×", "Peak 24 MiB"]:
        assert part in plain
    for part in ["96 MiB", "Count the pixels.", "Four times the pixels", "with the plan"]:
        assert part in answers and part not in plain
    assert ".pdf" in cli("lesson", 1, "-o", tmp_path / "a.png", status=2).stderr
    assert "absent" in cli("lesson", tmp_path / "absent.lesson.json", status=1).stderr
