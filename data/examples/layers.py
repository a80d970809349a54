"""The layers that the examples are made of."""

import math
from collections.abc import Sequence

from onnx_writer import FLOAT, INT64, Graph

WIDTH = 128


def matrix(graph: Graph, name: str, inputs: int, outputs: int) -> str:
    return graph.weight(name, [inputs, outputs], math.sqrt(3 / inputs))


def linear(graph: Graph, name: str, x: str, inputs: int, outputs: int) -> str:
    with graph.module(name):
        product = graph.op("MatMul", "product", x, matrix(graph, "weight", inputs, outputs))
        return graph.op("Add", "out", product, graph.weight("bias", [outputs], 0.1))


def convolve(
    graph: Graph, name: str, x: str, inputs: int, outputs: int, side: int, stride: int = 1
) -> str:
    """With a stride of 1 it keeps the image's size."""
    spread = math.sqrt(6 / (inputs * side * side))
    weight = graph.weight(f"{name}.weight", [outputs, inputs, side, side], spread)
    bias = graph.weight(f"{name}.bias", [outputs], 0.1)
    pad = side // 2 if stride == 1 else 0
    return graph.op("Conv", name, x, weight, bias, pads=[pad] * 4, strides=[stride] * 2)


def normalise(graph: Graph, x: str, result: str = "normed", width: int = WIDTH) -> str:
    scale = graph.weight("norm.weight", [width], 0.1, mean=1)
    return graph.op("LayerNormalization", result, x, scale, graph.weight("norm.bias", [width], 0.1))


def count_positions(graph: Graph, x: str) -> str:
    """0, 1, 2 and so on, along the second axis."""
    length = graph.op("Squeeze", "length", graph.op("Shape", "shape", x, start=1, end=2))
    zero, one = graph.stored("zero", INT64, [], [0]), graph.stored("one", INT64, [], [1])
    return graph.op("Range", "range", zero, length, one)


def add_waves(graph: Graph, x: str, counted: str) -> str:
    """Adds waves of each position, so that any length works."""
    positions = graph.op("Cast", "positions", counted, to=FLOAT)
    column = graph.op("Unsqueeze", "column", positions, graph.integers("axes", 1))
    rates = graph.stored("rates", FLOAT, [WIDTH], [1e4 ** (-i / WIDTH) for i in range(WIDTH)])
    waves = graph.op("Sin", "waves", graph.op("Mul", "angles", column, rates))
    return graph.op("Add", "out", x, waves)


def embed(graph: Graph, token_ids: str, vocabulary: int) -> str:
    with graph.module("embeddings"):
        table = graph.weight("weight", [vocabulary, WIDTH], 1)
        words = graph.op("Gather", "words", table, token_ids)
        return add_waves(graph, words, count_positions(graph, token_ids))


def causal_mask(graph: Graph, token_ids: str) -> str:
    """Whether each token may look at each other one."""
    with graph.module("mask"):
        keys = count_positions(graph, token_ids)
        queries = graph.op("Unsqueeze", "queries", keys, graph.integers("axes", 1))
        return graph.op("GreaterOrEqual", "allowed", queries, keys)


def attend(graph: Graph, x: str, heads: int, mask: str | None = None, width: int = WIDTH) -> str:
    normed = normalise(graph, x, width=width)
    by_head = graph.integers("head_shape", 0, 0, heads, width // heads)

    def project(name: str, order: Sequence[int]) -> str:
        split = graph.op(
            "Reshape", f"{name}_split", linear(graph, name, normed, width, width), by_head
        )
        return graph.op("Transpose", f"{name}_heads", split, perm=order)

    scale = graph.stored("scale", FLOAT, [], [(width // heads) ** -0.5])
    query = graph.op("Mul", "query_scaled", project("query", [0, 2, 1, 3]), scale)
    key, value = project("key", [0, 2, 3, 1]), project("value", [0, 2, 1, 3])
    scores = graph.op("MatMul", "scores", query, key)
    if mask is not None:
        scores = graph.op("Where", "masked", mask, scores, graph.stored("never", FLOAT, [], [-1e9]))
    context = graph.op("MatMul", "context", graph.op("Softmax", "weights", scores, axis=-1), value)
    by_token = graph.op("Transpose", "by_token", context, perm=[0, 2, 1, 3])
    merged = graph.op("Reshape", "merged", by_token, graph.integers("token_shape", 0, 0, width))
    return graph.op("Add", "sum", x, linear(graph, "output", merged, width, width))


def feed_forward(graph: Graph, x: str, factor: int = 4, width: int = WIDTH) -> str:
    wide = linear(graph, "up", normalise(graph, x, width=width), width, factor * width)
    active = graph.op("Gelu", "active", wide)
    return graph.op("Add", "sum", x, linear(graph, "down", active, factor * width, width))


def transformer(graph: Graph, x: str, layers: int, heads: int, mask: str | None = None) -> str:
    for index in range(layers):
        with graph.module(f"layer.{index}"), graph.module("attention"):
            x = attend(graph, x, heads, mask)
        with graph.module(f"layer.{index}"), graph.module("feed_forward"):
            x = feed_forward(graph, x)
    return normalise(graph, x, "hidden")


def multiply_triangles(graph: Graph, pair: str, width: int) -> str:
    """Updates the pair (i, j) from the pairs (i, k) and (j, k), for every k."""
    normed = normalise(graph, pair, width=width)

    def project(name: str, order: Sequence[int]) -> str:
        gate = graph.op(
            "Sigmoid", f"{name}_open", linear(graph, f"{name}_gate", normed, width, width)
        )
        gated = graph.op("Mul", f"{name}_gated", linear(graph, name, normed, width, width), gate)
        return graph.op("Transpose", f"{name}_channels", gated, perm=order)

    product = graph.op("MatMul", "product", project("left", [2, 0, 1]), project("right", [2, 1, 0]))
    by_pair = graph.op("Transpose", "by_pair", product, perm=[1, 2, 0])
    with graph.module("centre"):
        centred = normalise(graph, by_pair, width=width)
    return graph.op("Add", "sum", pair, linear(graph, "output", centred, width, width))
