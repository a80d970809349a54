"""Reductions of half floats, where a sum or a square leaves float16 but the result does not."""

import runpy

import ml_dtypes
import numpy as np
import onnx
import pytest
from cases import Cases, Stored, run_headroom, slow
from exporting import open_session

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
TOLERANCES = {"float16": 2e-3, "bfloat16": 1.2e-2}


def add_reductions(cases, dtype):
    """Adds the nodes, and gives what each should make, in float64."""
    wanted = []

    def around(middle, *shape):
        return (middle * cases.random.uniform(0.75, 1.25, shape)).astype(dtype)

    def add(op, operands, formula, **attributes):
        cases.add(op, *operands, **attributes)
        arrays = [item for item in operands if not isinstance(item, Stored)]
        results = formula(*(a.astype(np.float64) if a.dtype == dtype else a for a in arrays))
        wanted.extend(results if isinstance(results, tuple) else [results])

    def norm(x, axis, p=2):
        return (np.abs(x) ** p).sum(axis, keepdims=True) ** (1 / p)

    def standard(x, axis):
        return (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)

    last, both = Stored([-1]), Stored([0, 1])
    rows, image = around(2000, 3, 64), around(2000, 2, 4, 8, 8)
    ones, zeros = Stored(np.ones(4, dtype)), Stored(np.zeros(4, dtype))
    cancelling = np.stack([around(2000, 64), -around(1000, 64)])
    add("ReduceL2", [rows, last], lambda x: norm(x, -1))
    add("ReduceLogSum", [rows, last], lambda x: np.log(x.sum(-1, keepdims=True)))
    add("ReduceMean", [rows, both], lambda x: x.mean(keepdims=True))
    add("ReduceSum", [cancelling, both], lambda x: x.sum(keepdims=True))
    add("ReduceL1", [around(1, 2, 5000), last], lambda x: norm(x, -1, 1))
    add("ReduceSumSquare", [around(1e-4, 2, 50000), last], lambda x: norm(x, -1) ** 2)
    add(
        "ReduceLogSumExp",
        [around(12, 2, 64), last],
        lambda x: np.log(np.exp(x).sum(-1, keepdims=True)),
    )
    factors = np.stack([around(300, 3), around(1 / 300, 3)])
    add("ReduceProd", [factors, both], lambda x: x.prod(keepdims=True))
    add("CumSum", [around(1, 5000), Stored(0)], np.cumsum)
    add("GlobalAveragePool", [image], lambda x: x.mean((2, 3), keepdims=True))
    add("AveragePool", [image], lambda x: x.mean((2, 3), keepdims=True), kernel_shape=[8, 8])
    add("LpPool", [image], lambda x: norm(x, (2, 3)), kernel_shape=[8, 8])
    add("LpPool", [image], lambda x: norm(x, (2, 3), 3), kernel_shape=[8, 8], p=3)
    add("GlobalLpPool", [image], lambda x: norm(x, (2, 3)))
    add("GlobalLpPool", [around(1, 1, 1, 300, 300)], lambda x: norm(x, (2, 3)))
    add("LpNormalization", [around(20000, 3, 64)], lambda x: x / norm(x, -1))
    add("LpNormalization", [rows], lambda x: x / norm(x, -1, 1), p=1)
    add("LRN", [image], lambda x: x / (1 + 1e-4 * x * x) ** 0.75, size=1)
    add("MeanVarianceNormalization", [image], lambda x: standard(x, (0, 2, 3)))
    add("LayerNormalization", [rows, Stored(np.ones(64, dtype))], lambda x: standard(x, -1))
    add("RMSNormalization", [rows, Stored(np.ones(64, dtype))], lambda x: 8 * x / norm(x, -1))
    add("InstanceNormalization", [image, ones, zeros], lambda x: standard(x, (2, 3)))
    add(
        "GroupNormalization",
        [image, ones, zeros],
        lambda x: standard(x, (1, 2, 3)),
        num_groups=1,
    )
    add(
        "BatchNormalization",
        [image, ones, zeros, zeros, zeros],
        lambda x: (standard(x, (0, 2, 3)), x.mean((0, 2, 3)) / 10, x.var((0, 2, 3)) / 10),
        outputs="ymv",
        training_mode=1,
    )
    for count in (3, 12):
        add("Mean", [around(30000, 5) for _ in range(count)], lambda *x: np.mean(x, 0))
    signs = [1] * 8 + [-1] * 7
    add("Sum", [around(sign * 10000, 5) for sign in signs], lambda *x: np.sum(x, 0))
    add(
        "Einsum",
        [rows, around(2000, 64, 2), around(5e-5, 2, 3)],
        lambda a, b, c: a @ b @ c,
        equation="ij,jk,kl->il",
    )
    add(
        "Einsum",
        [rows, around(0.01, 3)],
        lambda a, b: a.sum(1) * b,
        equation="ij,i->i",
    )
    add("MatMul", [cancelling.reshape(1, 128), around(1, 128, 2) / dtype(2)], np.matmul)
    add(
        "com.microsoft:FusedMatMul",
        [around(40, 3, 64), around(40, 64, 2)],
        lambda a, b: a @ b / 8,
        alpha=0.125,
    )
    add(
        "ConvTranspose",
        [around(1, 1, 5000, 1), Stored(np.ones((5000, 1, 1), dtype))],
        lambda x: x.sum(1, keepdims=True),
    )
    places = np.zeros(5000, np.int64)
    for op, indices in (("ScatterElements", places), ("ScatterND", places[:, None])):
        operands = [np.zeros(1, dtype), Stored(indices), around(1, 5000)]
        add(op, operands, lambda x, updates: x + updates.sum(), reduction="add")
    scores, labels = -around(20, 5000, 2), Stored(places)
    add(
        "NegativeLogLikelihoodLoss",
        [scores, labels],
        lambda x: -x[:, 0].mean(),
        ignore_index=1,
    )
    add(
        "SoftmaxCrossEntropyLoss",
        [scores, labels, Stored(np.full(2, 32, dtype))],
        lambda x: (np.log(np.exp(x).sum(1)) - x[:, 0]).mean(),
    )
    return wanted


def assert_near(found, wanted, tolerance):
    """The wanted arrays are by name."""
    errors = {
        name: np.abs(array.astype(np.float64) - expected).max() / np.abs(expected).max()
        for array, (name, expected) in zip(found, wanted.items(), strict=True)
    }
    assert not {name: error for name, error in errors.items() if not error <= tolerance}


@pytest.mark.parametrize("device", ["cpu", slow("opencl")])
@pytest.mark.parametrize("name", TYPES)
def test_a_run_accumulates_in_float32(cli, tmp_path, name, device):
    if device not in cli("devices").stdout:
        pytest.skip(f"There is no {device} device")
    cases = Cases()
    wanted = add_reductions(cases, TYPES[name])
    model = cases.save(tmp_path / "m.onnx")
    found = run_headroom(cli, model, cases.inputs, tmp_path, "--device", device)
    assert_near(found, dict(zip(cases.outputs, wanted, strict=True)), TOLERANCES[name])


@pytest.mark.parametrize("name", TYPES)
def test_the_pytorch_export_accumulates_in_float32(cli, torch, tmp_path, name):
    cases = Cases()
    wanted = add_reductions(cases, TYPES[name])
    cli("export", cases.save(tmp_path / "m.onnx"), "-o", tmp_path / "m.py")
    dtype = getattr(torch, name)
    inputs = [torch.tensor(item.astype(np.float32)).to(dtype) for item in cases.inputs.values()]
    outputs = runpy.run_path(str(tmp_path / "m.py"))["Model"]()(*inputs)
    assert {output.dtype for output in outputs} == {dtype}
    found = [output.float().numpy() for output in outputs]
    assert_near(found, dict(zip(cases.outputs, wanted, strict=True)), TOLERANCES[name])


@pytest.mark.parametrize("op", ["ScatterND", "ScatterElements"])
def test_a_large_table_is_summed_into_without_a_wide_copy(cli, tmp_path, op):
    cases = Cases()
    table, rows = np.zeros((40000, 100), np.float16), np.full((3000, 1), 7)
    updates = np.tile(np.arange(100, dtype=np.float16) / 8, (3000, 1))
    indices = rows if op == "ScatterND" else np.tile(rows, (1, 100))
    cases.add(op, Stored(table), Stored(indices), updates, reduction="add")
    model = cases.save(tmp_path / "m.onnx")
    wanted = table.astype(np.float64)
    wanted[7] = updates.sum(0, np.float64)
    assert_near(run_headroom(cli, model, cases.inputs, tmp_path), {op: wanted}, 1e-3)
    assert cli.json("inspect", model)["arena_bytes"] < 2 * table.nbytes


def save_text(path, text, opset=23, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("op", ["LpNormalization", "MeanVarianceNormalization<axes=[1]>"])
def test_a_composite_that_is_taken_apart_in_a_loop_stays_wide(cli, tmp_path, op):
    model = save_text(
        tmp_path / "m.onnx",
        f"""(float16[n, 1] x) => (float16[n, 1] y) <int64[1] last = {{1}}> {{
            wide = Mul(x, w)
            normal = {op}(wide)
            y = ReduceMax(normal, last)
        }}""",
        opset=18,
        w=np.linspace(4000, 8000, 512).astype(np.float16),
    )
    x = np.ones((256, 1), np.float16)
    w = np.linspace(4000, 8000, 512).astype(np.float16).astype(np.float64)
    row = w / np.linalg.norm(w) if op == "LpNormalization" else (w - w.mean()) / w.std()
    options = [model, "--dim=n=256"]
    assert cli.json("plan", *options, "--budget=min", "-o", tmp_path / "p.json")["regions"]
    options += ["--plan", tmp_path / "p.json"]
    cli("export", *options, "--all-regions", "-o", tmp_path / "e.onnx")
    assert "Loop" in [node.op_type for node in onnx.load(tmp_path / "e.onnx").graph.node]
    found = run_headroom(cli, model, {"x": x}, tmp_path, *options[1:])
    found += open_session(tmp_path / "e.onnx").run(None, {"x": x})
    assert_near(found, {"run": row.max(), "export": row.max()}, 2e-3)


GRADIENTS = {
    "LayerNormalization": "n = LayerNormalization(s, gain)",
    "RMSNormalization": "n = RMSNormalization(s, gain)",
    "InstanceNormalization": "n = InstanceNormalization(s, one, one)",
    "LpPool": "p = LpPool<kernel_shape=[1], p=3>(s) n = Mul(p, small)",
    "ReduceLogSum": "n = ReduceLogSum(s)",
}


@pytest.mark.parametrize("op", GRADIENTS)
def test_gradients_are_those_of_float64(cli, tmp_path, op):
    random = np.random.default_rng(0)
    values = {
        "x": random.uniform(500, 2500, (1, 1, 64)),
        "w": random.uniform(0.9, 1.1, 64),
        "mix": random.uniform(-30, 30, 64),
        "gain": np.ones(64),
        "one": np.ones(1),
        "small": np.full(1, 1 / 1024),
    }

    def find_gradient(kind, dtype):
        arrays = {key: value.astype(np.float16).astype(dtype) for key, value in values.items()}
        inputs = {"x": arrays.pop("x")}
        body = f"s = Mul(x, w) {GRADIENTS[op]} y = Mul(n, mix)"
        text = f"({kind}[1, 1, 64] x) => ({kind}[1, 1, 64] y) {{ {body} }}"
        folder = tmp_path / kind
        folder.mkdir()
        model = save_text(folder / "m.onnx", text, **arrays)
        np.save(folder / "x.npy", inputs["x"])
        names = cli.json("run", model, "--train", "--inputs", folder, "--save", folder)["gradients"]
        return np.load(folder / f"gradient_{names.index('w')}.npy")

    found = find_gradient("float16", np.float16)
    assert_near([found], {op: find_gradient("double", np.float64)}, 1e-2)
