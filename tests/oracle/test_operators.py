"""Standard ops against ONNX Runtime, in the forms and opsets that ONNX's node cases leave out."""

from itertools import product

import numpy as np
import onnx
import pytest
from cases import RUNTIME, Stored, assert_same, run_headroom, run_runtime

F32, I32, I64 = np.float32, np.int32, np.int64


def ints(*values):
    return Stored(I64(values))


def test_windows(cases):
    f = cases.floats
    for stride, dilation, pads in product([1, 2, 3], [1, 2], [[0, 0, 0, 0], [1, 0, 2, 1]]):
        common = {"strides": [stride, 2], "dilations": [dilation, 1], "pads": pads}
        cases.add("Conv", f(2, 4, 9, 8), Stored(f(6, 2, 3, 2)), Stored(f(6)), group=2, **common)
        cases.add(
            "ConvTranspose", f(1, 4, 5, 3), f(4, 3, 3, 2), group=2, output_padding=[0, 1], **common
        )
        cases.add(
            "Col2Im",
            f(1, 4, ((9 + pads[0] + pads[2] - dilation - 1) // stride + 1) * 4),
            ints(9, 8),
            ints(2, 2),
            **common,
        )
        for ceil in 0, 1:
            pool = {"kernel_shape": [3, 2], "ceil_mode": ceil, **common}
            cases.add("MaxPool", f(2, 2, 9, 7), outputs="yi", **pool)
            cases.add("AveragePool", f(1, 2, 9, 7), count_include_pad=stride % 2, **pool)
    for padding, stride in product(["SAME_UPPER", "SAME_LOWER", "VALID"], [1, 2]):
        cases.add("Conv", f(1, 2, 8), f(3, 2, 4), auto_pad=padding, strides=[stride])
        cases.add("ConvTranspose", f(1, 2, 5), f(2, 3, 3), auto_pad=padding, strides=[stride])
        cases.add("LpPool", f(1, 2, 8), kernel_shape=[3], auto_pad=padding, strides=[stride], p=3)
    cases.add(
        "MaxUnpool", f(1, 1, 2, 2), I64([[[[0, 3], [9, 14]]]]), kernel_shape=[2, 2], strides=[2, 2]
    )
    cases.check()


def test_resize(cases):
    cases.opset = 18
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    modes = [
        {"nearest_mode": mode}
        for mode in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    ]
    for transform, mode in product(transforms, [*modes, {"mode": "linear"}, {"mode": "cubic"}]):
        for target in [Stored(F32([1, 1, 2, 0.75]))], [None, ints(1, 2, 4, 13)]:
            cases.add(
                "Resize",
                cases.floats(1, 2, 6, 9),
                None,
                *target,
                coordinate_transformation_mode=transform,
                **mode,
            )
    cases.check()


@pytest.mark.parametrize("opset", [7, 9, 10, 11])
def test_old_opsets(cases, opset):
    f = cases.floats
    cases.opset = opset
    for op in "Softmax", "LogSoftmax", "Hardmax":
        cases.add(op, f(2, 3, 4))
    cases.add("ReduceSum", f(2, 3, 4), axes=[0, 2], keepdims=0)
    cases.add("Squeeze", f(1, 3, 1), axes=[2])
    cases.add("Unsqueeze", f(3), axes=[0, 2])
    cases.add("Split", f(5, 2), outputs="ab", split=[1, 4])
    cases.add("BatchNormalization", f(2, 3, 4), f(3), f(3), f(3), abs(f(3)))
    if opset < 11:
        cases.add("Clip", f(9), min=-0.5)
        cases.add("Pad", f(2, 3), pads=[1, 0, 0, 2], value=1.5)
    if opset < 10:
        cases.add("Slice", f(4, 5), starts=[1, -3], ends=[3, 99])
        cases.add("TopK", f(3, 5), outputs="vi", k=2)
        cases.add("ScaledTanh", f(9), alpha=1.7, beta=0.6)
    for mode in "nearest", "linear":
        if opset == 7:
            cases.add("Upsample", f(1, 2, 3, 4), scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
        elif opset == 9:
            cases.add("Upsample", f(1, 2, 3, 4), Stored(F32([1, 1, 2, 3])), mode=mode)
        elif opset == 10:
            cases.add("Resize", f(1, 2, 7, 8), Stored(F32([1, 1, 0.6, 0.75])), mode=mode)
            cases.add("Resize", f(1, 2, 7, 8), Stored(F32([1, 1, 2.5, 0.6])), mode=mode)
    cases.check()


def test_moves(cases):
    f = cases.floats
    cases.opset = 24
    for mode in "constant", "reflect", "edge", "wrap":
        cases.add("Pad", f(4, 6), ints(2, 3, 1, -1), mode=mode)
    cases.add("Slice", f(6, 5), ints(-1, 7), ints(-(2**63), 0), ints(0, 1), ints(-2, -1))
    cases.add("ReverseSequence", f(3, 5, 2), I64([5, 1, 3]), batch_axis=0, time_axis=1)
    cases.add("TensorScatter", f(2, 2, 6, 3), f(2, 2, 2, 3), I64([1, 5]), mode="circular")
    cases.add("CenterCropPad", f(7, 4), ints(4, 7))
    cases.add("AffineGrid", f(2, 2, 3), ints(2, 1, 4, 5))
    cases.add("Shrink", f(20), bias=0.2)
    for equation, shapes in {
        "bhqd,bkhd->bhqk": [(2, 3, 4, 5), (2, 6, 3, 5)],
        "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "abc,cbd,de->ea": [(2, 3, 4), (4, 3, 5), (5, 2)],
        "ii,j->j": [(3, 3), (4,)],
    }.items():
        cases.add("Einsum", *(f(*shape) for shape in shapes), equation=equation)
    cases.check()


def test_recurrent(cases):
    f = cases.floats
    cases.opset = 14
    for direction, lengths in product(
        ["forward", "reverse", "bidirectional"], [None, I32([5, 2, 4])]
    ):
        n = 1 + (direction == "bidirectional")
        common = {"direction": direction, "hidden_size": 4}

        def operands(gates, n=n, lengths=lengths):
            return (
                f(5, 3, 2),
                Stored(f(n, 4 * gates, 2)),
                Stored(f(n, 4 * gates, 4) / 2),
                Stored(f(n, 8 * gates)),
                lengths,
                f(n, 3, 4),
            )

        cases.add("RNN", *operands(1), outputs="yh", activations=["Relu"] * n, **common)
        cases.add("GRU", *operands(3), outputs="yh", **common)
        cases.add("GRU", *operands(3), outputs="_h", linear_before_reset=1, **common)
        cases.add("LSTM", *operands(4), f(n, 3, 4), f(n, 12), outputs="yhc", **common)
        cases.add("LSTM", *operands(4), outputs="yhc", clip=0.7, input_forget=1, **common)
    codes = [Stored(cases.integers(np.int8, 1, size, 16, low=-63, high=63)) for size in (2, 4)]
    scaling = Stored(F32([0.01])), Stored(np.int8([0]))
    cases.add(
        f"{RUNTIME}:DynamicQuantizeLSTM",
        f(3, 1, 2),
        *codes,
        *[None] * 5,
        *scaling,
        *scaling,
        hidden_size=4,
    )
    cases.check()


def test_signals(cases):
    f = cases.floats
    cases.opset = 17
    size = Stored(I64(12))
    for op, periodic in product(["HannWindow", "HammingWindow", "BlackmanWindow"], [0, 1]):
        cases.add(op, size, periodic=periodic)
    cases.add("STFT", f(2, 50, 1), Stored(I64(5)), f(12), size)
    cases.add("DFT", f(2, 9, 3, 1), onesided=1)
    cases.add("DFT", f(2, 3, 8, 2), size, axis=2, inverse=1)
    cases.add(
        "MelWeightMatrix",
        size,
        Stored(I64(64)),
        Stored(I64(8000)),
        Stored(F32(20)),
        Stored(F32(3800)),
    )
    cases.check()


def test_sizes_from_data(cases):
    f = cases.floats
    cases.opset = 16
    cases.add("NonZero", f(3, 4, 5) > 0.5)
    cases.add("NonZero", F32([0, 0]))
    cases.add("Compress", f(3, 6), f(6) > 0, axis=1)
    for order in 0, 1:
        cases.add("Unique", cases.integers(I64, 20, low=0, high=6), outputs="yijc", sorted=order)
        cases.add(
            "Unique", cases.integers(I64, 2, 9, low=0, high=1), outputs="yijc", sorted=order, axis=1
        )
        cases.add(
            "NonMaxSuppression",
            abs(f(2, 30, 4)),
            f(2, 3, 30),
            ints(8),
            F32([0.2]),
            F32([0]),
            center_point_box=order,
        )
    boxes = F32([[1, 1, 9, 6], [-3, 2, 4, 30], [5, 5, 5.5, 5.2]])
    for ratio, transform in product([0, 2], ["half_pixel", "output_half_pixel"]):
        cases.add(
            "RoiAlign",
            f(2, 3, 8, 7),
            boxes,
            I64([1, 0, 1]),
            output_height=3,
            output_width=2,
            spatial_scale=0.5,
            sampling_ratio=ratio,
            coordinate_transformation_mode=transform,
        )
    cases.check()


def test_random_numbers(cli, cases, tmp_path):
    cases.add("RandomNormal", shape=[200, 200], mean=1.0, scale=2.0)
    cases.add("RandomNormal", shape=[200, 200])
    cases.add("RandomUniform", shape=[40000], low=-1.0, high=3.0)
    cases.add("Bernoulli", np.full(40000, 0.25, F32))
    cases.add("Multinomial", np.log(F32([[0.1, 0.6, 0.3]])), sample_size=40000)
    model = cases.save(tmp_path / "model.onnx")
    normal, other, uniform, coins, classes = run_headroom(cli, model, cases.inputs, tmp_path)
    assert (normal.mean(), normal.std()) == pytest.approx((1, 2), abs=0.05)
    assert abs(np.corrcoef(normal.ravel(), other.ravel())[0, 1]) < 0.03
    assert (uniform.min(), uniform.mean(), uniform.max()) == pytest.approx((-1, 1, 3), abs=0.03)
    assert coins.mean() == pytest.approx(0.25, abs=0.01)
    assert np.bincount(classes[0]) / 40000 == pytest.approx([0.1, 0.6, 0.3], abs=0.01)


# The weights are too large for binding to multiply, so each decision needs a run of its own.
CONTROL_FLOW = """
<ir_version: 9, opset_import: ["": 18, "local": 1]>
main (float[3, 400] x)
    => (float[?, ?, ?] states, float[?] picked, float[?, ?] sums, float[?, ?] joined) {
  limit = Constant <value = int64 {50}> ()
  start = Constant <value = bool {1}> ()
  empty = SequenceEmpty ()
  last, kept = Loop (limit, start, x, empty) <
      body = turn (int64 i, bool go, float[3, 400] h, seq(float) all)
      => (bool more, float[3, 400] next, seq(float) longer) {
    mixed = MatMul (h, w)
    total = ReduceSum <keepdims = 0> (mixed)
    zero = Constant <value = float {0}> ()
    positive = Greater (total, zero)
    next = If (positive) <
      then_branch = a () => (float[3, 400] p) { p = local.Leak <slope = 0.3> (mixed) },
      else_branch = b () => (float[3, 400] q) { q = Neg (mixed) }>
    longer = SequenceInsert (all, next)
    size = ReduceL2 <keepdims = 0> (next)
    small = Constant <value = float {1}> ()
    more = Greater (size, small)
  }>
  states = ConcatFromSequence <axis = 1, new_axis = 1> (kept)
  mask = Greater (last, x)
  where = NonZero (mask)
  places = Transpose (where)
  picked = GatherND (last, places)
  first = ReduceMean <keepdims = 0> (x)
  end, sums = Scan (first, x) <
      num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
      body = step (float s, float[400] row) => (float t, float[400] out) {
    out = Add (row, s)
    t = ReduceMax <keepdims = 0> (out)
  }>
  rows = SplitToSequence (x)
  shorter = SequenceErase (rows)
  mapped = SequenceMap (shorter) <
      body = each (float[1, 400] r) => (float[1, 400] e) { e = Exp (r) }>
  joined = ConcatFromSequence <axis = 0> (mapped)
}
<domain: "local", opset_import: ["": 18]>
Leak <slope> (v) => (u) { u = LeakyRelu <alpha: float = @slope> (v) }
"""


def test_control_flow(cli, cases, tmp_path):
    model = onnx.parser.parse_model(CONTROL_FLOW)
    model.graph.initializer.append(onnx.numpy_helper.from_array(cases.floats(400, 400) / 40, "w"))
    path = tmp_path / "model.onnx"
    onnx.save(model, path)
    inputs = {"x": cases.floats(3, 400)}
    wanted = run_runtime(path, inputs)
    assert 2 < wanted["states"].shape[1] < 50
    assert_same(run_headroom(cli, path, inputs, tmp_path), wanted)
    assert cli.json("run", path)["ops_run"] > 20
    assert cli.json("inspect", path)["peak_bytes"] > 0


def test_stale_shape_behind_unknown_op_opens(cli, tmp_path):
    text = """
    <ir_version: 9, opset_import: ["": 18, "vendor": 1]>
    main (float[n, 4] x) => (float[n, 4] y) <float[3, 4] u> {
      u = vendor.Magic (x)
      y = Add (u, x)
    }
    """
    path = tmp_path / "model.onnx"
    onnx.save(onnx.parser.parse_model(text), path)
    assert cli.json("inspect", path, "--dim", "n=50")["peak_bytes"] >= 50 * 4 * 4
    assert "Magic" in cli("run", path, "--dim", "n=50", status=1).stderr


def test_export_reopens_with_its_saving(cli, example, tmp_path):
    plan, export, size = tmp_path / "plan.json", tmp_path / "chunked.onnx", ("--dim", "tokens=1000")
    baseline = cli.json("plan", example, *size, "-o", plan)["baseline_arena_bytes"]
    cli("export", example, "--plan", plan, "--all-regions", "-o", export)
    assert cli.json("inspect", export, *size)["arena_bytes"] < baseline / 2
    for model in example, export:
        cli("run", model, "--dim", "tokens=300", "--save", tmp_path / model.stem)
    wanted, found = (np.load(tmp_path / model.stem / "output_0.npy") for model in (example, export))
    assert_same([found], {"output": wanted})


def test_winograd_takes_pictures_whose_channels_come_first(cases):
    for (batch, channels, height, width), pads in product(
        [(2, 80, 7, 131), (1, 16, 40, 63), (3, 32, 9, 5)], [[1] * 4, [0] * 4, [3, 0, 2, 4]]
    ):
        picture, filters = (
            cases.floats(batch, channels, height, width),
            cases.floats(32, channels, 3, 3),
        )
        cases.add("Conv", picture, Stored(filters / channels), pads=pads)
    cases.check()
