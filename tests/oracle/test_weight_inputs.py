"""Weights that a model takes as inputs."""

import json
import runpy
import shlex
import shutil

import numpy as np
import onnx
import pytest
from conftest import QUIET
from exporting import assert_same_results, count_loops
from onnx import helper, numpy_helper

SHAPES = {"up.weight": (256, 16), "up.bias": (256,), "it's down": (256, 16)}
MARKS = ["--as-weights", "up.*", "--as-weights", "it's down"]
SIZE = "--dim=n=2048"


def save(path, weights, as_inputs):
    nodes = [
        helper.make_node("Transpose", ["up.weight"], ["turned"]),
        helper.make_node("MatMul", ["x", "turned"], ["a"]),
        helper.make_node("Add", ["a", "up.bias"], ["b"]),
        helper.make_node("Tanh", ["b"], ["h"]),
        helper.make_node("MatMul", ["h", "it's down"], ["y"]),
    ]
    shapes = {"x": ["n", 16], **(SHAPES if as_inputs else {}), "y": ["n", 16]}
    infos = [helper.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items()]
    stored = [] if as_inputs else [numpy_helper.from_array(v, k) for k, v in weights.items()]
    graph = helper.make_graph(nodes, "g", infos[:-1], infos[-1:], stored)
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


@pytest.fixture
def values(tmp_path):
    """Every input, which is saved in the test's folder too."""
    random = np.random.default_rng(0)
    shapes = {"x": (2048, 16), **SHAPES}
    arrays = {k: random.uniform(-0.3, 0.3, v).astype(np.float32) for k, v in shapes.items()}
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)
    return arrays


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "given.onnx", {}, True)


@pytest.fixture
def twin(tmp_path, values):
    """The same model with its weights inside."""
    return save(tmp_path / "stored.onnx", {name: values[name] for name in SHAPES}, False)


@pytest.mark.parametrize("more", [[], ["--optimiser=adam"], ["--mesh=2", "--parallel=tensor"]])
def test_marked_inputs_count_as_stored_weights_do(cli, model, twin, more):
    found = cli.json("inspect", model, SIZE, *MARKS, *more)
    wanted = cli.json("inspect", twin, SIZE, *more)
    assert (found.pop("as_weights"), wanted.pop("as_weights")) == (list(SHAPES), [])
    assert found == wanted
    assert found["weight_bytes"] > 0


def test_the_suggested_options_mark_them(cli, model, twin):
    advice = next(line for line in cli("inspect", model).stdout.splitlines() if "3 inputs" in line)
    options = shlex.split(advice.partition(" add ")[2])
    report = cli.json("inspect", model, *options)
    assert (report["as_weights"], report["suggested_as_weights"]) == (list(SHAPES), [])
    assert advice in cli("inspect", model, "--train", status=1).stderr
    assert "--as-weights" not in cli("inspect", twin).stdout


def test_a_model_without_its_parameters_gets_a_short_suggestion(cli, torch, tmp_path):
    nn = torch.nn
    layers = [nn.Embedding(50, 8), nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 8)]
    net, path = nn.Sequential(*layers, nn.Conv1d(4, 4, 1)), tmp_path / "net.onnx"
    tokens = (torch.zeros(2, 4, dtype=torch.long),)
    torch.onnx.export(net, tokens, path, dynamo=False, export_params=False, input_names=["ids"])
    patterns = cli.json("inspect", path)["suggested_as_weights"]
    report = cli.json("inspect", path, "--train", *(f"--as-weights={item}" for item in patterns))
    assert len(patterns) <= 2
    assert report["weight_bytes"] == sum(item.nbytes for item in net.parameters())
    assert report["gradient_bytes"] == report["weight_bytes"]


def test_a_cache_is_not_taken_for_weights(cli, shared):
    for path in [*(shared / "field").glob("*.onnx"), *(shared / "models").glob("*.onnx")]:
        assert cli.json("inspect", path)["suggested_as_weights"] == [], path


def test_a_name_that_matches_nothing_is_refused(cli, model):
    assert "“down.*”" in cli("inspect", model, "--as-weights=down.*", status=1).stderr


@pytest.mark.parametrize(
    "more", [[], ["--train"], ["--eager"], ["--mesh=2", "--parallel=tensor"]], ids=str
)
def test_a_run_reads_or_seeds_them(cli, model, twin, tmp_path, more):
    has_mpi = shutil.which("mpirun") and any(cli.path.parents[1].glob("engine/*-mpi.so"))
    if "--mesh=2" in more and not has_mpi:
        pytest.skip("Open MPI is not installed")

    env = QUIET if "--mesh=2" in more else None

    def run(name, *options):
        cli("run", *options, *more, "--save", tmp_path / name, env=env)
        return {path.name: np.load(path) for path in (tmp_path / name).iterdir()}

    found = run("found", model, *MARKS, "--inputs", tmp_path)
    wanted = run("wanted", twin, "--inputs", tmp_path)
    assert len(found) == (4 if "--train" in more else 1)
    for name, array in wanted.items():
        np.testing.assert_allclose(found[name], array, rtol=1e-5, atol=1e-7)
    assert 0.01 < np.abs(run("seeded", model, *MARKS)["output_0.npy"]).max() < 10

    (tmp_path / "up.bias.npy").unlink()
    options = [model, *MARKS, "--inputs", tmp_path]
    assert "“up.bias”" in cli("run", *options, *more, status=1, env=env).stderr
    partly = run("partly", *options, "--random-weights")["output_0.npy"]
    assert 0 < np.abs(partly - wanted["output_0.npy"]).max() < 10


@pytest.mark.parametrize("runtime", ["engine", "onnxruntime"])
def test_a_plan_records_them_and_is_confirmed(cli, model, twin, tmp_path, runtime):
    path = tmp_path / "p.json"
    cli("plan", twin, SIZE, "-o", path)
    assert json.loads(path.read_text())["version"] == 1
    cli("plan", model, "--dim=n=16384", *MARKS, "--runtime", runtime, "--budget=50%", "-o", path)
    plan = json.loads(path.read_text())
    assert (plan["version"], plan["as_weights"]) == (2, ["up.*", "it's down"])
    assert cli.json("inspect", path)["as_weights"] == list(SHAPES)
    assert cli.json("confirm", path, "--runtime", runtime)["confirmed"]


@pytest.mark.parametrize("suffix", [".onnx", ".py"])
def test_exports_keep_them_as_inputs(cli, model, tmp_path, suffix):
    if suffix == ".py":
        pytest.importorskip("torch")
    exported = tmp_path / f"exported{suffix}"
    cli("export", model, SIZE, *MARKS, "--budget=min", "--all-regions", "-o", exported)
    assert count_loops(exported) > 0
    assert_same_results(model, exported, {"n": 2048}, {"n": 7})


def test_the_training_export_passes_gradients_to_them(cli, model, values, torch, tmp_path):
    options = [model, SIZE, *MARKS, "--train"]
    names = cli.json("run", *options, "--inputs", tmp_path, "--save", tmp_path)["gradients"]
    cli("plan", *options, "--chunk", "a..y:0:256", "-o", tmp_path / "p.json")
    cli("export", tmp_path / "p.json", "-o", tmp_path / "m.py")
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in values.items()}
    runpy.run_path(str(tmp_path / "m.py"))["Model"]()(*tensors.values()).square().mean().backward()
    assert names == list(SHAPES)
    for index, name in enumerate(names):
        wanted = np.load(tmp_path / f"gradient_{index}.npy")
        np.testing.assert_allclose(tensors[name].grad, wanted, rtol=1e-3, atol=1e-6)
