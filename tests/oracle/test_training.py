"""Training's loss and gradients, against PyTorch's."""

import json
import runpy
from itertools import product

import numpy as np
import onnx
import pytest
from cases import slow
from onnx import numpy_helper

TWINS = ["gpt2", "resnet50", "vit-base"]


def skip_without(cli, device):
    if device not in cli("devices").stdout:
        pytest.skip(f"There is no {device} device")


@pytest.mark.parametrize(
    ("name", "planned", "device"),
    [
        case if case[2] == "cpu" or case[:2] == ("resnet50", True) else slow(*case)
        for case in product(TWINS, [False, True], ["cpu", "opencl"])
    ],
)
def test_gradients_match_pytorch(cli, shared, tmp_path, name, planned, device):
    skip_without(cli, device)
    folder = shared / "models" / "tiny" / name
    info = json.loads((folder / "info.json").read_text())
    options = [folder / "model.onnx", "--train", "--device", device]
    if planned:
        dims = [f"--dim={dim}={size}" for dim, size in info["dims"].items()]
        plan = cli.json("plan", *options, *dims, "--budget", "min", "-o", tmp_path / "p.json")
        # On a GPU a convolution's patches lie in the arena, and no plan removes them.
        share = 0.6 if device == "cpu" else 0.7
        assert plan["arena_bytes"] < share * plan["baseline_arena_bytes"]
        options += ["--plan", tmp_path / "p.json"]
    options += ["--inputs", folder / "test_data_set_0", "--save", tmp_path]
    result = cli.json("run", *options)

    stored = [onnx.load_tensor(str(path)) for path in (folder / "grads").iterdir()]
    expected = {tensor.name: numpy_helper.to_array(tensor) for tensor in stored}
    assert sorted(result["gradients"]) == sorted(expected)
    assert np.load(tmp_path / "output_0.npy") == pytest.approx(info["loss"], rel=1e-4)
    for index, weight in enumerate(result["gradients"]):
        actual, wanted = np.load(tmp_path / f"gradient_{index}.npy"), expected[weight]
        assert actual.shape == wanted.shape
        assert np.abs(actual - wanted).max() <= 1e-3 * np.abs(wanted).max() + 1e-6, weight


def test_every_sample_trains(cli, shared):
    for model in sorted((shared / "models").glob("*.onnx")):
        report = cli.json("inspect", model, "--train", "--optimiser", "adam")
        assert 0 < report["gradient_bytes"] <= report["weight_bytes"]
        assert report["total_bytes"] == (
            report["arena_bytes"] + report["weight_bytes"] + 3 * report["gradient_bytes"]
        )


def test_cross_entropy_and_a_probe_match_numpy(cli, shared, tmp_path):
    folder = shared / "models" / "tiny" / "gpt2"
    data = folder / "test_data_set_0"
    logits = numpy_helper.to_array(onnx.load_tensor(str(data / "output_0.pb"))).astype(np.float64)
    labels = np.random.default_rng(1).integers(logits.shape[-1], size=logits.shape[:-1])
    for path in data.glob("input_*.pb"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    np.save(tmp_path / "labels.npy", labels)
    options = ["--loss", "cross-entropy", "--probe", "logits", "--inputs", tmp_path]
    names = cli.json("run", folder / "model.onnx", *options, "--save", tmp_path)["gradients"]

    chances = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    chosen = np.eye(logits.shape[-1])[labels]
    assert np.load(tmp_path / "output_0.npy") == pytest.approx(
        -np.log((chances * chosen).sum(-1)).mean(), rel=1e-4
    )
    probed = np.load(tmp_path / f"gradient_{names.index('logits')}.npy")
    np.testing.assert_allclose(probed, (chances - chosen) / labels.size, atol=1e-6)


@pytest.mark.parametrize("parallel", ["data", "tensor"])
def test_sharded_state_is_held_once_in_the_whole_mesh(cli, example, parallel):
    options = [example, "--dim=batch=4", "--dim=tokens=64", "--optimiser=sharded-adam"]
    alone = cli.json("inspect", *options)
    each = cli.json("inspect", *options, "--mesh=4", f"--parallel={parallel}")
    assert 4 * each["optimiser_bytes"] == alone["optimiser_bytes"] == 2 * alone["gradient_bytes"]


def test_a_saved_plan_is_confirmed(cli, example, tmp_path):
    plan = tmp_path / "p.json"
    options = ["--dim", "tokens=512", "--loss", "cross-entropy", "--optimiser", "momentum"]
    cli("plan", example, *options, "--budget", "40%", "-o", plan)
    assert json.loads(plan.read_text())["training"]["loss"] == "cross-entropy"
    assert cli.json("confirm", example, "--plan", plan)["confirmed"]


@pytest.mark.parametrize("name", ["gpt2", "resnet50"])
def test_the_pytorch_export_applies_the_plan(cli, shared, torch, tmp_path, name):
    folder = shared / "models" / "tiny" / name
    dims = json.loads((folder / "info.json").read_text())["dims"]
    options = [folder / "model.onnx", "--train", *(f"--dim={d}={n}" for d, n in dims.items())]
    paths = sorted((folder / "test_data_set_0").glob("input_*.pb"))
    inputs = [torch.tensor(numpy_helper.to_array(onnx.load_tensor(str(path)))) for path in paths]
    stored = [onnx.load_tensor(str(path)) for path in (folder / "grads").iterdir()]
    expected = {tensor.name: numpy_helper.to_array(tensor) for tensor in stored}

    def train(*more):
        """Checks the gradients, and gives the bytes that autograd saved."""
        cli("export", *options, *more, "-o", tmp_path / "m.py")
        model, saved = runpy.run_path(str(tmp_path / "m.py"))["Model"](), {}

        def note(tensor):
            saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            output = model(*inputs)
        output.square().mean().backward()
        assert sorted(model.trained.values()) == sorted(expected)
        for key, parameter in model.named_parameters():
            wanted = expected[key]
            error = np.abs(parameter.grad.numpy() - wanted).max()
            assert error <= 1e-3 * np.abs(wanted).max() + 1e-6, key
        return sum(saved.values())

    cli("plan", *options, "--budget", "min", "-o", tmp_path / "p.json")
    assert train("--plan", tmp_path / "p.json") < 0.6 * train("--budget=100%")
