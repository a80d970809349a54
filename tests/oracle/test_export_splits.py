"""Every kind of split, exported in every form, against the original at several sizes."""

import onnx
import pytest
from exporting import assert_same_results, count_loops, dim_options, make_model

ATTENTION = """(float[b, 3, n, 4] q, float[b, 3, m, 4] k) => (float[b, 3, n, 4] y) {
    t = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, t)
    p = Softmax<axis = 3>(s)  y = MatMul(p, k) }"""

# The first keys are masked for every query, so whole chunks of a running softmax are all -inf.
MASKED = """(float[n, 4] q, float[m, 4] k) => (float[n, 4] y)
    <int64 zero = {0}, int64 one = {1}, int64 six = {6}, float nothing = {0}> {
    t = Transpose(k)  s = MatMul(q, t)  size = Shape(s)  last = Gather(size, one)
    keys = Range(zero, last, one)  hidden = Less(keys, six)  never = Log(nothing)
    masked = Where(hidden, never, s)  p = Softmax<axis = 1>(masked)  y = MatMul(p, k) }"""

# The mask is built from a size that is read from a tensor inside the loop.
CAUSAL = """(float[n, 4] x) => (float[n, 4] y) {
    t = Transpose(x)  s = MatMul(x, t)  size = Shape(s)
    ones = ConstantOfShape<value = float[1] {1}>(size)  mask = Trilu<upper = 0>(ones)
    masked = Mul(s, mask)  y = MatMul(masked, x) }"""

MERGED = """(float[b, n, 4] x) => (float[b, n, 6] y) <int64[2] rows = {-1, 4},
    int64[1] six = {6}, int64[2] first = {0, 1}> {
    a = Relu(x)  flat = Reshape(a, rows)  g = Gemm(flat, w, bias)  size = Shape(a)
    lead = Gather(size, first)  target = Concat<axis = 0>(lead, six)  y = Reshape(g, target) }"""

CONVS = """(float[b, 2, h, w] x) => (float[b, 2, oh, ow] y, float[b, 2, h, w] a) {
    a = Conv<pads = [1, 1, 1, 1]>(x, k)  r = Add(a, x)
    d = Conv<pads = [2, 1, 1, 2], strides = [2, 3], dilations = [2, 1]>(r, k)
    y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(d) }"""

POOLS = """(float[1, 2, h, 9] x) => (float[1, 2, oh, ow] y) {
    a = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, k)
    y = AveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 0], strides = [2, 1], ceil_mode = 1>(a)
    }"""

GROWING = """(float[1, 2, h, 5] x) => (float[1, 2, oh, ow] y)
    <float[4] twice = {1, 1, 2, 2}, int64[8] pads = {0, 0, 3, 0, 0, 0, 2, 1}> {
    a = ConvTranspose<strides = [2, 2], pads = [1, 1, 0, 1]>(x, k)
    r = Resize<mode = "linear">(a, , twice)  y = Pad(r, pads) }"""

SKIP = """(float[1, 2, h, 6] x) => (float[1, 2, h, 6] y) {
    a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, k)  size = Shape(x)
    r = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(a, , , size)
    y = Conv<pads = [1, 1, 1, 1]>(r, k) }"""

STRETCHED = """(float[1, 2, h, 6] x, float[1, 1, n, m] z) => (float[1, 2, n, m] y)
    <int64[2] lead = {1, 2}, int64[2] last = {2, 3}> {
    a = Exp(x)  like = Shape(z)  plane = Gather(like, last)  size = Concat<axis = 0>(lead, plane)
    y = Resize<mode = "cubic", coordinate_transformation_mode = "align_corners">(a, , , size) }"""

DEPTHWISE = """(float[1, 6, h, 5] x) => (float[1, 6, oh, ow] y)
    <int64[8] pads = {0, 0, 1, 0, 0, 0, 3, 0}> {
    a = Pad<mode = "reflect">(x, pads)  y = Conv<group = 6>(a, each) }"""

JOINED = """(float[n, 3] x, float[m, 3] past) => (float[?, 3] y)
    <int64[1] one = {1}, int64[1] end = {-1}, int64[1] first = {0}, int64[1] two = {2}> {
    e = Exp(x)  j = Concat<axis = 0>(past, e, x)  s = Slice(j, one, end, first, two)
    y = Neg(s) }"""

TILED = """(float[n, 1] x, float[m] z) => (float[n, m] y) <int64[1] one = {1}> {
    size = Shape(z)  repeats = Concat<axis = 0>(one, size)  t = Tile(x, repeats)  y = Mul(t, z) }"""

# Chunks count whole blocks, and the ops before them single positions.
BLOCKS = """(float[1, 2, h, 3] x) => (float[1, 2, ?, 12] y)
    <int64[1] two = {2}, int64[1] four = {4}, int64[6] lead = {0, 0, 0, 0, 0, 0},
    int64[1] none = {0}, int64[4] shape = {1, 2, -1, 12}> {
    a = Conv<pads = [1, 1, 1, 1]>(x, k)  size = Shape(a)  rows = Gather(size, two)
    less = Neg(rows)  rest = Mod(less, four)  pads = Concat<axis = 0>(lead, rest, none)
    p = Pad(a, pads)  r = Reshape(p, shape)  y = Softmax<axis = 3>(r) }"""

FUNCTION = """(float[n, 8] x) => (float[n, 8] y) {
    a = Exp(x)  l = LpNormalization<axis = 1>(a)  y = Mul(l, x) }"""


def reduce(op):
    return f"(float[n, m] x) => (float[1, m] y) {{ a = Cos(x)  y = {op}<axes = [0]>(a) }}"


BIASED = "(float[n, 10] x) => (float[n, 6] y) { a = Exp(x)  y = Gemm(a, tall, bias) }"
WEIGHTS = {"w": (4, 6), "tall": (10, 6), "bias": (6,), "k": (2, 2, 3, 3), "each": (6, 1, 3, 3)}

# The model, the first opset that has it, and its regions.
SPLITS = {
    "rows": (ATTENTION, 11, ["s..y:2:4"]),
    "nested": (ATTENTION, 11, ["s..y:0:1", "s..y:1:2", "s..y:2:4"]),
    "running softmax": (ATTENTION, 13, ["s..y:2:4", "s..y:sum:3"]),
    "masked keys": (MASKED, 13, ["s..y:sum:3"]),
    "size read inside": (CAUSAL, 14, ["s..y:0:4"]),
    "positions summed": (CAUSAL, 14, ["s..y:sum:4"]),
    "merged axes": (MERGED, 11, ["a..y:0:1", "a..y:1:4"]),
    "halos": (CONVS, 11, ["a..y:2:2", "a..y:3:1"]),
    "same padding": (POOLS, 11, ["a..y:2:2"]),
    "upsampling": (GROWING, 13, ["a..y:2:7"]),
    "resize to a size": (SKIP, 13, ["a..y:2:4"]),
    "any scale": (STRETCHED, 13, ["a..y:2:4", "a..y:3:5"]),
    "groups and mirrors": (DEPTHWISE, 11, ["a..y:1:4", "a..y:2:1"]),
    "concat and slice": (JOINED, 11, ["e..y:0:3"]),
    "padded to blocks": (BLOCKS, 11, ["a..y:2:2"]),
    "tile": (TILED, 13, ["t..y:1:4"]),
    "composite": (FUNCTION, 13, ["a..y:0:4"]),
    "bias added once": (BIASED, 11, ["a..y:sum:4"]),
    **{op: (reduce(f"Reduce{op}"), 11, ["a..y:sum:4"]) for op in ("Mean", "Max", "Min", "Prod")},
}
PLANNED = {"b": 2, "n": 11, "m": 13, "h": 22, "w": 20}
OTHERS = [{"b": 3, "n": 18, "m": 7, "h": 37, "w": 9}, {"b": 1, "n": 1, "m": 29, "h": 5, "w": 31}]


def list_cases():
    for name, (_, opset, _) in SPLITS.items():
        yield from ((name, 17, form) for form in ("loops", "unrolled", "pytorch"))
        if opset == 11:
            yield name, 11, "loops"


def plan_by_hand(cli, folder, text, opset, chunks, sizes=PLANNED):
    used = {name: shape for name, shape in WEIGHTS.items() if f", {name}" in text.split("{", 1)[1]}
    if "] k" in text:
        used.pop("k", None)
    model = make_model(folder / "model.onnx", text, opset, **used)
    shapes = [info.type.tensor_type.shape for info in onnx.load(model).graph.input]
    dims = {
        dim.dim_param: sizes[dim.dim_param]
        for shape in shapes
        for dim in shape.dim
        if dim.dim_param
    }
    options = [f"--chunk={chunk}" for chunk in chunks]
    cli("plan", model, *dim_options(dims), *options, "-o", folder / "plan.json")
    return model, folder / "plan.json"


@pytest.mark.parametrize(("name", "opset", "form"), list(list_cases()))
def test_split_keeps_the_results_at_every_size(cli, request, tmp_path, name, opset, form):
    text, _, chunks = SPLITS[name]
    if form == "pytorch":
        request.getfixturevalue("torch")
    model, plan = plan_by_hand(cli, tmp_path, text, opset, chunks)
    out = tmp_path / ("out.py" if form == "pytorch" else "out.onnx")
    options = ["--unroll"] * (form == "unrolled")
    report = cli.json("export", model, "--plan", plan, "--all-regions", *options, "-o", out)
    assert (report["regions_written"], report["notes"]) == (len(chunks), [])
    assert count_loops(out) == (0 if form == "unrolled" else len(chunks))
    assert_same_results(model, out, PLANNED, *OTHERS)


def test_a_dimension_of_one_is_not_a_broadcast(cli, tmp_path):
    text = """(float[b, n] x, float[b, n] z) => (float[?] y) <int64[1] flat = {-1}> {
        a = Exp(x)  s = Softmax<axis = 0>(a)  m = Mul(s, z)  y = Reshape(m, flat) }"""
    model, plan = plan_by_hand(cli, tmp_path, text, 17, ["a..y:0:4"], {"b": 1, "n": 11})
    cli("export", model, "--plan", plan, "--all-regions", "-o", tmp_path / "out.onnx")
    assert_same_results(model, tmp_path / "out.onnx", {"b": 1, "n": 11}, {"b": 3, "n": 5})


def test_a_split_that_holds_at_some_sizes_falls_back_at_the_rest(cli, tmp_path):
    text = """(float[n, 6] x) => (float[?, ?] y) <int64[2] shape = {12, -1}> {
        a = Exp(x)  r = Reshape(a, shape)  y = Softmax<axis = 1>(r) }"""
    model, plan = plan_by_hand(cli, tmp_path, text, 17, ["a..y:0:4"], {"n": 12})
    report = cli.json("export", model, "--plan", plan, "--all-regions", "-o", tmp_path / "out.onnx")
    assert (report["regions_written"], report["notes"]) == (1, [])
    assert_same_results(model, tmp_path / "out.onnx", *({"n": n} for n in (12, 8, 2, 24, 0)))


def test_an_opset_that_cannot_be_raised_is_unrolled(cli, tmp_path):
    text = """(float[11, 10] x) => (float[11, 6] y) {
        c = Constant <value = float[2] {1, 1}> ()  u = Upsample(x, c)
        a = Exp(u)  y = Gemm(a, tall, bias) }"""
    model, plan = plan_by_hand(cli, tmp_path, text, 9, ["a..y:0:4"])
    report = cli.json("export", model, "--plan", plan, "--all-regions", "-o", tmp_path / "out.onnx")
    assert report["regions_written"] == 1
    assert "unrolled" in report["notes"][0] and "Upsample" in report["notes"][1]
    assert_same_results(model, tmp_path / "out.onnx", {})
