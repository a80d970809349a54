"""Each op's PyTorch form: on ONNX's operator cases, and against ONNX Runtime at the least sizes."""

import re
from collections import defaultdict
from itertools import product

import numpy as np
import onnx
import pytest
from cases import Stored
from exporting import (
    assert_close,
    assert_same_results,
    make_inputs,
    make_model,
    open_module,
    open_session,
)
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

# The cases that are refused, and the op that the refusal names.
REFUSED = {
    "test_(div|mod)_uint64": "(Div|Mod)",
    "test_affine_grid_3d_.*expanded": "If",
}


def load_tensors(folder, kind):
    paths = sorted(folder.glob(f"*/{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def join_cases(folders):
    """A model for each set of opsets, with its cases side by side, and the folders of those."""
    groups = defaultdict(list)
    for folder in folders:
        model = onnx.load(folder / "model.onnx")
        opsets = frozenset((opset.domain, opset.version) for opset in model.opset_import)
        groups[opsets].append((folder, onnx.compose.add_prefix(model, f"{folder.name}.")))
    for (folder, joined), *others in groups.values():
        for _, model in others:
            joined.graph.MergeFrom(model.graph)
        yield joined, [folder, *(other for other, _ in others)]


def test_node_cases(cli, torch, node_cases, tmp_path):
    def convert(array):
        if array.dtype.name == "bfloat16":
            return torch.tensor(array.astype(np.float32)).bfloat16()
        return torch.tensor(array)

    out, failures = tmp_path / "out.py", {}
    cases = dict(node_cases)
    for (pattern, op), name in product(REFUSED.items(), node_cases):
        if re.fullmatch(pattern, name):
            message = cli("export", cases.pop(name) / "model.onnx", "-o", out, status=1).stderr
            assert re.search(f" {op} ", message)
    for model, folders in join_cases(cases.values()):
        onnx.save(model, tmp_path / "model.onnx")
        cli("export", tmp_path / "model.onnx", "-o", out)
        module = {"__file__": out}
        exec(out.read_text(), module)
        inputs = [convert(array) for folder in folders for array in load_tensors(folder, "input")]
        wanted = [convert(array) for folder in folders for array in load_tensors(folder, "output")]
        found = module["Model"]()(*inputs)
        found = found if isinstance(found, tuple) else [found]
        for info, actual, expected in zip(model.graph.output, found, wanted, strict=True):
            # The tolerances of ONNX's test runner.
            relative = {torch.bfloat16: 2**-6, torch.float16: 2e-3}.get(expected.dtype, 1e-3)
            limits = {"rtol": relative, "atol": 1e-7} if expected.is_floating_point() else {}
            try:
                torch.testing.assert_close(actual, expected, equal_nan=True, **limits)
            except AssertionError as error:
                failures[info.name] = str(error)
    assert not failures


def ints(name, *values):
    return f"{name} = Constant <value_ints = {list(values)}> () "


SIZES = (
    "a = Shape <end = 1> (x) b = Shape <start = 1> (x) "
    + ints("one", 1)
    + ints("rest", -1)
    + ints("three", 3)
)
IMAGE = ints("lead", 1, 2) + "u = Unsqueeze (x, one) image = Concat <axis = 1> (u, u) "
WHOLE = "ten = Constant <value = float {10}> () t = Mul (x, ten) i = Cast <to = 7> (t) "
DIVISOR = WHOLE + ints("odd", -3) + ints("four", 4)
REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]
POOL = "kernel_shape = [3], strides = [2]"
FLOAT = " y = Cast <to = 1> (z)"

# Each makes y from x, which is n by m. The sizes a and b are those, as tensors.
FORMS = [
    "s = Concat <axis = 0> (b, a) y = Reshape (x, s)",
    "s = Concat <axis = 0> (b, a) y = Reshape <allowzero = 1> (x, s)",
    "s = Concat <axis = 0> (a, one, rest) y = Reshape (x, s)",
    "s = Concat <axis = 0> (rest, b, one) y = Reshape (x, s)",
    "s = Concat <axis = 0> (b, rest) y = Reshape (x, s)",
    ints("s", -1, 1) + "y = Reshape (x, s)",
    "y = Flatten <axis = -1> (x)",
    "y = Squeeze (x)",
    "z = Squeeze (x) y = Transpose (z)",
    "z = Squeeze (x) y = Slice (z, one, three, rest)",
    "s = Concat <axis = 0> (a, one, one) y = Expand (x, s)",
    "s = Concat <axis = 0> (b, a) y = Tile (x, s)",
    "y = Concat <axis = -1> (x, x)",
    "y, z = Split <axis = 1, num_outputs = 2> (x)",
    *(f"y = Reduce{kind} (x, one)" for kind in REDUCTIONS),
    *(f"y = Reduce{kind} <keepdims = 0> (x)" for kind in REDUCTIONS),
    WHOLE + "z = ReduceMax (i, one)" + FLOAT,
    WHOLE + "z = ReduceMean (i, one)" + FLOAT,
    "z = ArgMax <axis = 1, select_last_index = 1> (x)" + FLOAT,
    "k = Min (b, three) y, z = TopK (x, k)",
    "k = Constant <value_int = 1> () y = CumSum <exclusive = 1, reverse = 1> (x, k)",
    "t = Transpose (x) y = MatMul (t, x)",
    "y = Gemm <transB = 1> (x, x)",
    "y = Softmax (x)",
    "y = LogSoftmax <axis = 0> (x)",
    IMAGE + "t = Transpose <perm = [0, 2, 1]> (image) y, z = LayerNormalization (t, bias)",
    "y = Trilu (x)",
    "y = EyeLike <k = 1> (x)",
    "z = NonZero (x)" + FLOAT,
    "c = Squeeze (a) d = Squeeze (b) e = Squeeze (one) z = Range (c, d, e)" + FLOAT,
    "c = Squeeze (a) d = Squeeze (b) e = Squeeze (rest) z = Range (c, d, e)" + FLOAT,
    WHOLE + "j = Mod (i, b) y = GatherElements <axis = 1> (x, j)",
    WHOLE + 'j = Mod (i, b) y = ScatterElements <axis = 1, reduction = "add"> (x, j, x)',
    WHOLE + "j = Mod (i, a) y = Gather (x, j)",
    "c = Squeeze (a) d = Sub (c, c) e = Squeeze (one) r = Range (d, c, e) j = Unsqueeze (r, one) "
    "g = GatherND (x, j) h = Neg (g) y = ScatterND (x, j, h)",
    *(
        f"c = Sub (a, three) d = Sub (three, a) {ints('step', step)}"
        f"y = Slice (x, {bounds}, {axis}, step)"
        for bounds, (step, axis) in product(
            ["c, d", "d, b"], [(1, "one"), (2, "rest"), (-2, "one")]
        )
    ),
    *(
        f'{ints("p", *pads)} y = Pad <mode = "{mode}"> (x, p)'
        for pads, mode in product([(1, 2, 0, 1), (0, -1, 1, 1)], ["constant", "edge", "reflect"])
    ),
    ints("p", 0, 3, 0, -2) + "y = Pad (x, p)",
    DIVISOR + "c = Div (i, odd) d = Div (i, four) z = Add (c, d)" + FLOAT,
    DIVISOR + "c = Mod (i, odd) d = Mod <fmod = 1> (i, four) z = Add (c, d)" + FLOAT,
    WHOLE + "k = Constant <value_int = -1> () j = Max (i, one) z = Pow (j, k)" + FLOAT,
    IMAGE + "y = Conv (image, w)",
    IMAGE + "y = Conv <pads = [2, 2]> (image, w, bias)",
    IMAGE + 'y = Conv <auto_pad = "SAME_LOWER", strides = [2]> (image, w, bias)',
    IMAGE + "y = ConvTranspose <strides = [2]> (image, w, bias)",
    IMAGE + "v = Abs (bias) y = BatchNormalization (image, bias, bias, bias, v)",
    IMAGE + "y = GlobalAveragePool (image)",
    IMAGE + "y = GlobalMaxPool (image)",
    *(
        IMAGE + f"y = {op}Pool <{POOL}{more}> (image)"
        for op, more in product(["Max", "Average"], ["", ", pads = [1, 1], ceil_mode = 1"])
    ),
    IMAGE + f"v, z = MaxPool <{POOL}, pads = [1, 1]> (image)" + FLOAT,
    *(
        IMAGE + f"f = Constant <value_floats = [1.0, 1.0, {scale}]> () "
        f'y = Resize <mode = "{mode}"> (image, "", f)'
        for scale, mode in product([0.5, 2.5], ["nearest", "linear"])
    ),
    's = Concat <axis = 0> (a, a) y = Resize <mode = "linear"> (x, "", "", s)',
]


@pytest.mark.parametrize(
    "form", FORMS, ids=lambda form: re.findall(r"= ([A-Z]\w+)", form.removesuffix(FLOAT))[-1]
)
def test_least_sizes(cli, torch, tmp_path, form):
    text = f"(float[n, m] x) => (y) {{ {SIZES} {form} }}"
    model = make_model(tmp_path / "model.onnx", text, w=(2, 2, 3), bias=(2,))
    cli("export", model, "--dim=n=5", "--dim=m=7", "--budget=100%", "-o", tmp_path / "out.py")
    run, reference, n_compared = open_module(tmp_path / "out.py"), open_session(model), 0
    for n, m in product([0, 1, 2, 6], [0, 1, 2, 3, 5]):
        inputs = make_inputs(model, {"n": n, "m": m})
        try:
            wanted = reference.run(None, inputs)
        except (Fail, InvalidArgument, RuntimeException):
            continue  # the original does not run at these sizes
        assert_close(run(None, inputs), wanted)
        n_compared += 1
    assert n_compared >= 3


def test_old_opset(cli, torch, tmp_path):
    """This Softmax joins its axis with the later ones, however many the Squeeze leaves."""
    text = """(float[n, 3, 4] x) => (y) {
        s = Squeeze (x) t = ScaledTanh <alpha = 1.7, beta = 0.6> (s) y = Softmax <axis = 1> (t) }"""
    model = make_model(tmp_path / "model.onnx", text, opset=9)
    cli("export", model, "--dim=n=1", "-o", tmp_path / "out.py")
    assert_same_results(model, tmp_path / "out.py", {"n": 1}, {"n": 2})


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
def test_unsigned_values_with_the_top_bit(cli, torch, cases, tmp_path, dtype):
    a, b = cases.integers(dtype, 2, 4, 8)
    order, zero, down = np.int64([3, 0]), Stored(np.int64([0])), Stored(np.int64([-1]))
    forms = {"Add": a + b, "Sub": a - b, "Mul": a * b, "Less": a < b, "Max": np.maximum(a, b)}
    for op in forms:
        cases.add(op, a, b)
    cases.add("Where", a < b, a, b)
    cases.add("Gather", a, order)
    cases.add("Slice", a, down, Stored(np.int64([-9])), zero, down)
    cases.add("Cast", a, to=onnx.TensorProto.INT64)
    wanted = [*forms.values(), np.minimum(a, b), a[order], a[::-1], a.astype(np.int64)]
    cli("export", cases.save(tmp_path / "model.onnx"), "-o", tmp_path / "out.py")
    found = open_module(tmp_path / "out.py")(None, cases.inputs)
    for actual, expected in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
