"""Composite, quantised and ONNX Runtime's own ops, in forms that the node cases leave out."""

from itertools import product

import ml_dtypes
import numpy as np
from cases import RUNTIME, Cases, Stored, assert_same, run_headroom

F32, I32, U8, I8 = np.float32, np.int32, np.uint8, np.int8


def test_standard_attention(cases):
    f = cases.floats
    cases.opset = 25
    blind = f(5, 7) > 0
    blind[2] = False
    query, key, value = f(2, 4, 5, 8), f(2, 2, 7, 8), f(2, 2, 7, 8)
    cases.add("Attention", query, key, value, blind)
    cases.add("Attention", query, key, value, None, None, None, [7, 6], is_causal=1)
    cases.add("Attention", query, key, value, left_window_size=1, right_window_size=2)
    cases.add(
        "Attention",
        query,
        key,
        value,
        None,
        key,
        value,
        outputs="ykv",
        is_causal=1,
        left_window_size=3,
    )
    cases.check()


def test_merged_attention(cases):
    f = cases.floats
    op = f"{RUNTIME}:Attention"
    common = f(2, 5, 8), Stored(f(8, 24) / 3), Stored(f(24))
    for mask in None, I32([5, 3]), I32([5, 4, 1, 2]), I32(f(2, 5) > -1), I32(f(2, 5, 5) > -1):
        cases.add(op, *common, mask, num_heads=2)
    cases.add(op, *common, None, f(2, 2, 2, 3, 4), outputs="yp", num_heads=2, unidirectional=1)
    cases.add(op, *common, None, None, f(1, 2, 5, 5), num_heads=2, scale=0.3)
    cases.add(op, *common, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    codes, weights = cases.integers(U8, 2, 5, 8), cases.integers(I8, 8, 24, low=-63, high=63)
    cases.add(
        f"{RUNTIME}:QAttention",
        codes,
        Stored(weights),
        common[2],
        F32(0.01),
        F32(0.01),
        I32([5, 3]),
        U8(120),
        I8(0),
        num_heads=2,
    )
    cases.check()


def test_multi_head_attention(cases):
    f = cases.floats
    op = f"{RUNTIME}:MultiHeadAttention"
    query, past = f(2, 5, 8), f(2, 2, 3, 4)
    cases.add(op, query, f(2, 7, 8), f(2, 7, 12), f(28), I32([7, 4]), f(2, 1, 5, 7), num_heads=2)
    cases.add(op, query, past, past, num_heads=2)
    # The last query sees every key, however many there are.
    for queries, keys, held in product((1, 4), (2, 7), (None, past)):
        operands = f(2, queries, 8), f(2, keys, 8), f(2, keys, 8), None, None, None, held, held
        cases.add(op, *operands, outputs="ykv", num_heads=2, unidirectional=1)
    cases.add(
        op,
        query,
        query,
        query,
        None,
        I32(f(2, 8) > -1),
        None,
        past,
        past,
        outputs="ykv",
        num_heads=2,
        unidirectional=1,
    )
    cases.check()


def test_group_query_attention(cases):
    f = cases.floats
    angles = f(20, 8)
    tables = Stored(np.cos(angles)), Stored(np.sin(angles))

    def add(tokens, held, lengths, *more, packed=False, **attributes):
        batch = len(lengths)
        parts = [f(batch, tokens, width) for width in (64, 32, 32)]
        if packed:
            parts = [np.concatenate(parts, 2), None, None]
        past = [None if held is None else f(batch, 2, held, 16) for _ in "kv"]
        cases.add(
            f"{RUNTIME}:GroupQueryAttention",
            *parts,
            *past,
            I32(lengths) - 1,
            I32(max(lengths)),
            *more,
            outputs="ykv",
            num_heads=4,
            kv_num_heads=2,
            **attributes,
        )

    add(5, None, [5, 5])
    add(5, 0, [5], *tables, packed=True, do_rotary=1)
    add(5, 9, [5], softcap=1.5, local_window_size=2)
    add(1, 6, [7, 4], *tables, do_rotary=1, rotary_interleaved=1)
    add(3, 4, [7], *tables, np.int64([[9, 2, 4]]), f(1, 1, 3, 7), do_rotary=1)
    add(3, 0, [3], *tables, np.int64([[9, 2, 4]]), do_rotary=1)
    add(3, 9, [7], None, None, None, None, f(4), scale=0.1)
    add(4, None, [4], smooth_softmax=1)
    cases.check()


def test_rotary_embedding(cases):
    f = cases.floats
    op = f"{RUNTIME}:RotaryEmbedding"
    positions = cases.integers(np.int64, 2, 5, low=0, high=8)
    cases.add(op, f(2, 5, 16), positions, f(9, 4), f(9, 4))
    cases.add(op, f(2, 3, 5, 8), [2], f(9, 4), f(9, 4), interleaved=1)
    cases.add(op, f(2, 5, 16), positions, f(9, 2), f(9, 2), num_heads=2, rotary_embedding_dim=4)
    cases.check()


def test_normalisations(cases):
    f = cases.floats
    x, ids = f(2, 5, 8), cases.integers(I32, 2, 5, low=0, high=1)
    mask = I32(np.arange(5) < [[5], [2]])
    cases.add("SimplifiedLayerNormalization", x, f(8), epsilon=0.1)
    cases.add(f"{RUNTIME}:SkipLayerNormalization", x, f(5, 8), f(8), f(8), f(8), outputs="y__s")
    cases.add(f"{RUNTIME}:SkipSimplifiedLayerNormalization", x, x, f(8), f(8), outputs="y__s")
    cases.add(
        f"{RUNTIME}:EmbedLayerNormalization",
        ids,
        1 - ids,
        f(3, 8),
        f(6, 8),
        f(2, 8),
        f(8),
        f(8),
        mask,
        outputs="yms",
    )
    cases.add("LRN", f(2, 7, 3, 4), size=5, alpha=2.0)
    cases.add("LpNormalization", x * (ids[..., None] > 0).astype(F32))
    cases.add("MeanVarianceNormalization", f(2, 3, 4, 5), axes=[2, 3])
    cases.add("GroupNormalization", f(2, 6, 5), f(6), f(6), num_groups=2)
    cases.check()


def test_channels_last_group_norm(cli, tmp_path):
    """ONNX Runtime has these only for GPUs, so NumPy is the oracle."""
    cases = Cases()
    x, skip, gamma, beta, bias = (cases.floats(*s) for s in [(2, 3, 4, 6), (2, 6), [6], [6], [6]])
    cases.add(
        f"{RUNTIME}:SkipGroupNorm", x, gamma, beta, skip, bias, outputs="ys", groups=2, activation=1
    )
    total = x + skip[:, None, None] + bias
    groups = total.reshape(2, 12, 2, 3)
    centred = groups - groups.mean((1, 3), keepdims=True)
    y = (centred / centred.std((1, 3), keepdims=True)).reshape(x.shape) * gamma + beta
    found = run_headroom(cli, cases.save(tmp_path / "model.onnx"), cases.inputs, tmp_path)
    assert_same(found, {"y": y / (1 + np.exp(-y)), "sum": total})


def test_fused_activations_and_products(cases):
    f = cases.floats
    for op in "Gelu", "FastGelu", "QuickGelu":
        cases.add(f"{RUNTIME}:{op}", f(3, 8))
    for op in "BiasGelu", "FastGelu":
        cases.add(f"{RUNTIME}:{op}", f(3, 8), f(8))
    cases.add(f"{RUNTIME}:FusedMatMul", f(2, 4, 3), f(5, 4), transA=1, transB=1, alpha=0.5)
    cases.add(
        f"{RUNTIME}:FusedMatMul",
        f(4, 2, 3, 6),
        f(4, 2, 3, 5),
        transA=1,
        transBatchA=1,
        transBatchB=1,
    )
    for name, parameters in ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.1, 0.4]):
        cases.add(
            f"{RUNTIME}:FusedConv",
            f(1, 2, 5, 5),
            f(3, 2, 3, 3),
            f(3),
            f(1, 3, 3, 3),
            activation=name,
            activation_params=parameters,
        )
    cases.add(
        f"{RUNTIME}:FusedGemm",
        f(3, 4),
        f(5, 4),
        f(5),
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.3,
    )
    cases.check()


def test_grid_sample_far_outside(cases):
    image, grid = cases.floats(2, 3, 4, 5), cases.floats(2, 6, 7, 2) * 2
    for mode, padding, corners in product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        cases.add("GridSample", image, grid, mode=mode, padding_mode=padding, align_corners=corners)
    cases.check()


def test_quantise_and_dequantise(cases):
    f, codes = cases.floats, cases.integers
    scales = np.abs(f(3, 3)) / 50 + F32(0.01)
    cases.add("QuantizeLinear", f(3, 4, 5), scales[0], codes(I8, 3), axis=0)
    cases.add("QuantizeLinear", f(3, 10), scales, codes(U8, 3, 3), block_size=4)
    cases.add("QuantizeLinear", f(4), F32([0.01]), U8([9]))
    cases.add("DequantizeLinear", codes(I32, 5, low=-99999, high=99999), F32(0.5))
    cases.add(f"{RUNTIME}:DequantizeLinear", codes(U8, 2, 3, 4), scales[0], codes(U8, 3), axis=1)
    for size in 10, 12:
        nibbles = [
            Stored(codes(I8, n, 3, low=-8, high=7).astype(ml_dtypes.int4)) for n in (size, 3)
        ]
        cases.add("DequantizeLinear", nibbles[0], scales, nibbles[1], axis=0, block_size=4)
    for x in f(4, 5), -np.abs(f(9)), np.zeros(3, F32):
        cases.add("DynamicQuantizeLinear", x, outputs="ysz")
    cases.check()


def test_integer_sums_are_exact(cases):
    """The sums pass 2^24, where float32 starts to round."""

    def large(*shape):
        return cases.integers(U8, *shape, low=200)

    cases.add("MatMulInteger", large(2, 3, 700), Stored(large(700, 300)))
    cases.add("MatMulInteger", large(700), large(700, 5), U8(3), large(5))
    cases.add("MatMulInteger", large(2, 3, 700), large(2, 700, 4), U8(3), U8(1))
    cases.add(
        "ConvInteger", large(1, 80, 4, 5), Stored(large(3, 80, 3, 3)), U8(7), U8(2), pads=[1] * 4
    )
    cases.add(
        "ConvInteger",
        large(2, 900, 7),
        Stored(cases.integers(U8, 4, 450, 5)),
        None,
        U8(130),
        group=2,
    )
    cases.check()


def test_quantised_operators(cases):
    f = cases.floats

    def codes(*shape):
        return cases.integers(U8, *shape)

    def quantised(*shape):
        return codes(*shape), F32(0.0213), U8(121)

    out = F32(0.1731), U8(130)
    columns = np.abs(f(4)) / 90
    cases.add("QLinearMatMul", *quantised(2, 3, 9), *quantised(9, 4), *out)
    cases.add(
        "QLinearConv",
        *quantised(1, 2, 5, 5),
        codes(4, 2, 3, 3),
        columns,
        U8([99] * 4),
        *out,
        I32(f(4) * 999),
        strides=[2, 1],
    )
    cases.add(f"{RUNTIME}:DynamicQuantizeMatMul", f(2, 3, 9), codes(9, 4), columns, codes(4), f(4))
    cases.add(f"{RUNTIME}:MatMulIntegerToFloat", codes(3, 9), codes(9, 4), F32(0.1), columns, U8(4))
    for result in (), out:
        cases.add(
            f"{RUNTIME}:QGemm",
            *quantised(3, 9),
            *quantised(4, 9),
            I32(f(4) * 999),
            *result,
            transB=1,
            alpha=0.7,
        )
    for op in "Add", "Mul":
        cases.add(f"{RUNTIME}:QLinear{op}", *quantised(3, 4), *quantised(4), *out)
    cases.add(f"{RUNTIME}:QLinearSigmoid", *quantised(20), F32(1 / 256), U8(0))
    cases.add(f"{RUNTIME}:QLinearLeakyRelu", *quantised(20), *out, alpha=0.3)
    cases.add(f"{RUNTIME}:QLinearAveragePool", *quantised(1, 2, 4, 4), *out, kernel_shape=[2, 2])
    cases.add(f"{RUNTIME}:QLinearGlobalAveragePool", *quantised(1, 2, 3, 4), *out, channels_last=1)
    cases.add(f"{RUNTIME}:QLinearConcat", *out, *quantised(2, 3), *quantised(2, 4), axis=1)
    cases.check()


def test_quantised_lstm(cases):
    for shape in [2], [2, 12]:
        weights = [Stored(cases.integers(U8, 2, inputs, 12)) for inputs in (5, 3)]
        scales = [np.abs(cases.floats(*shape)) / 300, np.full(shape, 120, U8)] * 2
        unused = [None] * 4
        operands = cases.floats(4, 2, 5), *weights, cases.floats(2, 24), *unused, *scales
        cases.add(
            f"{RUNTIME}:DynamicQuantizeLSTM",
            *operands,
            outputs="yhc",
            hidden_size=3,
            direction="bidirectional",
        )
    cases.check()


def test_block_quantised_weights(cases):
    f = cases.floats

    def codes(*shape):
        return Stored(cases.integers(U8, *shape))

    for bits, inner, columns in (2, 80, 5), (4, 70, 6), (8, 96, 3), (4, 4096, 70):
        blocks = -(-inner // 32)
        weights = codes(columns, blocks, 4 * bits), Stored(f(columns, blocks))
        sizes = {"K": inner, "N": columns, "bits": bits, "block_size": 32}
        zeros = codes(columns, -(-blocks * bits // 8))
        cases.add(f"{RUNTIME}:MatMulNBits", f(2, 3, inner), *weights, **sizes)
        cases.add(f"{RUNTIME}:MatMulNBits", f(inner), *weights, zeros, None, f(columns), **sizes)
    cases.add(f"{RUNTIME}:MatMulNBits", f(3, inner), *weights, Stored(f(columns, blocks)), **sizes)
    for kind, inner in (0, 64), (1, 64), (1, 24):
        cases.add(
            f"{RUNTIME}:MatMulBnb4",
            f(3, inner),
            codes(2 * inner),
            Stored(f(inner // 8)),
            K=inner,
            N=4,
            block_size=32,
            quant_type=kind,
        )

    op, rows = f"{RUNTIME}:GatherBlockQuantized", [[4, 0, 1], [2, 2, -1]]
    nibbles = [
        Stored(cases.integers(I8, 5, n, low=-8, high=7).astype(ml_dtypes.int4)) for n in (48, 3)
    ]
    cases.add(op, codes(5, 24), rows, Stored(f(5, 3)), block_size=16)
    cases.add(op, codes(5, 24), rows, Stored(f(5, 3)), codes(5, 2), block_size=16)
    cases.add(op, nibbles[0], rows, Stored(f(5, 3)), nibbles[1], block_size=16)
    cases.check()


def test_quantised_weights_count_as_stored(cli, tmp_path):
    cases = Cases()
    weights = Stored(np.zeros((512, 32, 16), U8)), Stored(np.ones((512, 32), F32))
    cases.add(
        f"{RUNTIME}:MatMulNBits", cases.floats(4, 1024), *weights, K=1024, N=512, block_size=32
    )
    cases.add("MatMulInteger", np.zeros((4, 1024), U8), Stored(np.zeros((1024, 512), I8)))
    cases.add("ConvInteger", np.zeros((1, 64, 4, 4), U8), Stored(np.zeros((512, 64, 3, 3), U8)))
    report = cli.json("inspect", cases.save(tmp_path / "model.onnx"))
    assert report["weight_bytes"] == 512 * (1024 // 2 + 32 * 4 + 1024 + 64 * 9)
