"""The main job on real models: count, plan, run and confirm.

The tests at full size take minutes, and run only with HEADROOM_SLOW=1.
"""

import json
import os

import numpy as np
import onnx
import pytest
from exporting import (
    TWINS,
    assert_close,
    assert_same_results,
    count_loops,
    dim_options,
    get_twin,
    make_inputs,
    open_session,
)

MIB = 2**20
SLOW = os.environ.get("HEADROOM_SLOW") == "1"


def get_sample(shared, name):
    """The full-size model and its options, and its entry in the list."""
    entry = json.loads((shared / "models" / "models.json").read_text())[name]
    return [shared / "models" / entry["file"], *dim_options(entry["dims"])], entry


def load_outputs(folder, count):
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


@pytest.fixture(scope="module")
def minilm():
    hub = pytest.importorskip("huggingface_hub", reason="huggingface_hub is not installed")
    try:
        return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except Exception as error:
        pytest.skip(f"all-MiniLM-L6-v2 cannot be downloaded: {type(error).__name__}")


@pytest.mark.parametrize("name", TWINS)
def test_naive_peak_is_the_reference(cli, shared, name):
    arguments, entry = get_sample(shared, name)
    report = cli.json("inspect", *arguments, "--naive")
    assert report["peak_bytes"] == pytest.approx(entry["reference_peak_bytes"], rel=0.01)
    assert report["nodes"] == entry["nodes"]


@pytest.mark.parametrize("name", TWINS)
def test_twin_gives_its_stored_outputs(cli, shared, tmp_path, name):
    model, dims = get_twin(shared, name)
    data = model.parent / "test_data_set_0"
    files = sorted(data.glob("output_*.pb"))
    expected = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    plan = cli.json("plan", model, *dim_options(dims), "--budget=min", "-o", tmp_path / "p.json")
    assert plan["arena_bytes"] < plan["baseline_arena_bytes"]
    for options in ([], ["--plan", tmp_path / "p.json"]):
        folder = tmp_path / str(len(options))
        cli("run", model, *options, "--threads=1", "--inputs", data, "--save", folder)
        assert_close(load_outputs(folder, len(expected)), expected)


@pytest.mark.parametrize("name", ["bert-base", "vit-base"])
def test_encoder_fits_200_mib(cli, shared, tmp_path, name):
    plan = cli.json("plan", *get_sample(shared, name)[0], "--budget=200MiB", "-o", tmp_path / "p")
    assert plan["fits"] and plan["arena_bytes"] <= 200 * MIB
    if SLOW:
        report = cli.json("confirm", tmp_path / "p", "--random-weights")
        assert report["confirmed"]
        for run in (report["baseline"], report["planned"]):
            arena = run["arena_bytes"]
            assert abs(run["measured_peak_bytes"] - arena) <= 0.05 * arena + 16 * MIB


def test_minilm_runs_in_a_quarter_of_the_memory(cli, minilm, tmp_path):
    full = {"batch_size": 32, "sequence_length": 512}
    plan = cli.json("plan", minilm, *dim_options(full), "--budget=25%", "-o", tmp_path / "p.json")
    assert plan["arena_bytes"] <= plan["baseline_arena_bytes"] / 4
    inputs = make_inputs(minilm, full if SLOW else {"batch_size": 2, "sequence_length": 300})
    for name, array in inputs.items():
        np.save(tmp_path / f"{name}.npy", array)
    run = cli.json("run", tmp_path / "p.json", "--inputs", tmp_path, "--save", tmp_path)
    assert run["measured_peak_bytes"] <= plan["baseline_arena_bytes"] / 4
    assert_close(load_outputs(tmp_path, 1), open_session(minilm).run(None, inputs))


@pytest.mark.parametrize("name", ["out.onnx", "out.py"])
def test_minilm_exports(cli, minilm, torch, tmp_path, name):
    dims = {"batch_size": 2, "sequence_length": 128}
    cli(
        "export", minilm, *dim_options(dims), "--budget=min", "--all-regions", "-o", tmp_path / name
    )
    assert count_loops(tmp_path / name) >= 6
    assert_same_results(minilm, tmp_path / name, dims, {"batch_size": 3, "sequence_length": 77})
