"""`run --eager` and `inspect --print-passes`, as a script sees them."""

import numpy as np


def twin(shared):
    folder = shared / "models" / "tiny" / "gpt2"
    return folder / "model.onnx", folder / "test_data_set_0"


def test_eager_run_gives_the_outputs_of_a_whole_run(cli, shared, tmp_path):
    model, inputs = twin(shared)
    whole = cli.json("run", model, "--inputs", inputs, "--save", tmp_path / "whole")
    eager = cli.json("run", model, "--inputs", inputs, "--save", tmp_path / "eager", "--eager")
    assert eager["ops_run"] == whole["ops_run"]
    assert "measured_curve" not in whole
    np.testing.assert_allclose(
        np.load(tmp_path / "eager" / "output_0.npy"),
        np.load(tmp_path / "whole" / "output_0.npy"),
        atol=1e-5,
    )


def test_counted_curve_is_the_predicted_one(cli, shared):
    model, _ = twin(shared)
    eager = cli.json("run", model, "--dim", "seq=16", "--eager")
    assert eager["measured_curve"] == cli.json("inspect", model, "--dim", "seq=16")["curve"]
    assert eager["measured_peak_bytes"] == max(eager["measured_curve"])


def test_passes_lead_from_the_naive_program_to_the_real_one(cli, shared):
    model, _ = twin(shared)
    report = cli.json("inspect", model, "--dim", "seq=16", "--print-passes", "--no-views")
    naive = cli.json("inspect", model, "--dim", "seq=16", "--naive")
    assert report["passes"][0]["peak_bytes"] == naive["peak_bytes"]
    assert report["passes"][-1]["peak_bytes"] == report["peak_bytes"]
    assert [each["name"] for each in report["passes"] if not each["enabled"]] == ["views"]
