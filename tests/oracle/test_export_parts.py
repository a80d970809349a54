"""Regions that take composite ops apart, in opsets that lack some of the parts."""

import onnx
import pytest
from exporting import assert_same_results, count_loops, make_model

FUSED = """(float[b, n, 8] x) => (float[b, n, 8] y) {
    a = com.microsoft.Attention<num_heads = 2>(x, qkv, qkv_bias)
    l = com.microsoft.SkipLayerNormalization(a, x, gamma, beta)
    g = com.microsoft.BiasGelu(l, beta)
    f = com.microsoft.FastGelu(g)
    y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.01>(f, l, gamma) }"""
SHUFFLED = """(float[b, 3, n, n] x) => (float[b, 2, ?, ?] y) {
    c = Conv<pads = [1, 1, 1, 1]>(x, first)  d = DepthToSpace<blocksize = 2>(c)
    e = Conv<pads = [1, 1, 1, 1]>(d, second)  y = DepthToSpace<blocksize = 2>(e) }"""
SIZES = {"b": 2, "n": 9}, {"b": 1, "n": 1}, {"b": 3, "n": 14}


def check_export(cli, model, *chunks):
    plan, out = model.with_name("p.plan.json"), model.with_name("out.onnx")
    cli("plan", model, "--dim=b=2", "--dim=n=9", *(f"--chunk={c}" for c in chunks), "-o", plan)
    report = cli.json("export", model, "--plan", plan, "--all-regions", "-o", out)
    assert (report["notes"], count_loops(out)) == ([], len(chunks))
    assert_same_results(model, out, *SIZES)


@pytest.mark.parametrize("opset", [11, 18])
def test_fused_ops_keep_their_loops(cli, tmp_path, opset):
    weights = {"qkv": (8, 24), "qkv_bias": (24,), "gamma": (8,), "beta": (8,)}
    path = make_model(tmp_path / "model.onnx", FUSED, opset, **weights)
    model = onnx.load(path)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
    check_export(cli, path, "a#MatMul.13..a#MatMul.15:2:4", "l#Add.0..y:1:2")


def test_parts_take_sizes_from_tensors_in_the_loop(cli, tmp_path):
    weights = {"first": (8, 3, 3, 3), "second": (8, 2, 3, 3)}
    check_export(cli, make_model(tmp_path / "model.onnx", SHUFFLED, 17, **weights), "c..y:0:1")
