"""Writes the bundled example: a small transformer encoder with seeded weights.

It needs only the standard library, so it writes ONNX's protocol buffers itself.
"""

import math
import random
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

LAYERS = 3
HEADS = 8
WIDTH = 128
VOCABULARY = 256
# The attention scores of one layer then take 512 MiB.
DEFAULT_SIZES = {"batch": 1, "tokens": 4096}

IR_VERSION = 9
OPSET = 20
FLOAT, INT64 = 1, 7  # TensorProto.DataType
ONE_INT, MANY_INTS = 2, 7  # AttributeProto.AttributeType


def varint(value: int) -> bytes:
    value %= 1 << 64
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def field(number: int, *values: int | str | bytes) -> bytes:
    """A field of a message, repeated for each value."""
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


def attribute(name: str, value: int | Sequence[int]) -> bytes:
    if isinstance(value, int):
        return field(1, name) + field(3, value) + field(20, ONE_INT)
    return field(1, name) + field(8, *value) + field(20, MANY_INTS)


def value_info(name: str, dtype: int, shape: Sequence[int | str]) -> bytes:
    dims = [field(1 if isinstance(size, int) else 2, size) for size in shape]
    tensor_type = field(1, dtype) + field(2, field(1, *dims))
    return field(1, name) + field(2, field(1, tensor_type))


class Graph:
    """Collects nodes and weights, named after the module that is open."""

    def __init__(self) -> None:
        self.nodes: list[bytes] = []
        self.initializers: list[bytes] = []
        self.path: list[str] = []
        self.random = random.Random(1)

    @contextmanager
    def module(self, name: str) -> Iterator[None]:
        self.path.append(name)
        yield
        self.path.pop()

    def op(self, op_type: str, result: str, *inputs: str, **attrs: int | Sequence[int]) -> str:
        output = ".".join([*self.path, result])
        self.nodes.append(
            field(1, *inputs)
            + field(2, output)
            + field(3, "/".join(["", *self.path, result]))
            + field(4, op_type)
            + field(5, *(attribute(name, value) for name, value in attrs.items()))
        )
        return output

    def stored(self, name: str, dtype: int, shape: Sequence[int], values: Sequence[float]) -> str:
        name = ".".join([*self.path, name])
        data = struct.pack(f"<{len(values)}{'f' if dtype == FLOAT else 'q'}", *values)
        self.initializers.append(
            field(1, *shape) + field(2, dtype) + field(8, name) + field(9, data)
        )
        return name

    def integers(self, name: str, *values: int) -> str:
        return self.stored(name, INT64, [len(values)], values)

    def weight(self, name: str, shape: Sequence[int], spread: float, mean: float = 0) -> str:
        values = [self.random.uniform(-spread, spread) + mean for _ in range(math.prod(shape))]
        return self.stored(name, FLOAT, shape, values)


def linear(graph: Graph, name: str, x: str, inputs: int, outputs: int) -> str:
    with graph.module(name):
        weight = graph.weight("weight", [inputs, outputs], math.sqrt(3 / inputs))
        product = graph.op("MatMul", "product", x, weight)
        return graph.op("Add", "out", product, graph.weight("bias", [outputs], 0.1))


def normalise(graph: Graph, x: str, result: str = "normed") -> str:
    scale = graph.weight("norm.weight", [WIDTH], 0.1, mean=1)
    return graph.op("LayerNormalization", result, x, scale, graph.weight("norm.bias", [WIDTH], 0.1))


def embed(graph: Graph, token_ids: str) -> str:
    """Looks each token up, and adds waves of its position, so that any length works."""
    words = graph.op("Gather", "words", graph.weight("weight", [VOCABULARY, WIDTH], 1), token_ids)
    length = graph.op("Squeeze", "length", graph.op("Shape", "shape", token_ids, start=1))
    zero, one = graph.stored("zero", INT64, [], [0]), graph.stored("one", INT64, [], [1])
    positions = graph.op(
        "Cast", "positions", graph.op("Range", "range", zero, length, one), to=FLOAT
    )
    column = graph.op("Unsqueeze", "column", positions, graph.integers("axes", 1))
    rates = graph.stored("rates", FLOAT, [WIDTH], [1e4 ** (-i / WIDTH) for i in range(WIDTH)])
    waves = graph.op("Sin", "waves", graph.op("Mul", "angles", column, rates))
    return graph.op("Add", "out", words, waves)


def attend(graph: Graph, x: str) -> str:
    normed = normalise(graph, x)
    by_head = graph.integers("head_shape", 0, 0, HEADS, WIDTH // HEADS)

    def project(name: str, order: Sequence[int]) -> str:
        split = graph.op(
            "Reshape", f"{name}_split", linear(graph, name, normed, WIDTH, WIDTH), by_head
        )
        return graph.op("Transpose", f"{name}_heads", split, perm=order)

    scale = graph.stored("scale", FLOAT, [], [(WIDTH // HEADS) ** -0.5])
    query = graph.op("Mul", "query_scaled", project("query", [0, 2, 1, 3]), scale)
    key, value = project("key", [0, 2, 3, 1]), project("value", [0, 2, 1, 3])
    weights = graph.op("Softmax", "weights", graph.op("MatMul", "scores", query, key), axis=-1)
    context = graph.op("MatMul", "context", weights, value)
    by_token = graph.op("Transpose", "by_token", context, perm=[0, 2, 1, 3])
    merged = graph.op("Reshape", "merged", by_token, graph.integers("token_shape", 0, 0, WIDTH))
    return graph.op("Add", "sum", x, linear(graph, "output", merged, WIDTH, WIDTH))


def feed_forward(graph: Graph, x: str) -> str:
    wide = graph.op("Gelu", "active", linear(graph, "up", normalise(graph, x), WIDTH, 4 * WIDTH))
    return graph.op("Add", "sum", x, linear(graph, "down", wide, 4 * WIDTH, WIDTH))


def encode_graph() -> bytes:
    graph = Graph()
    with graph.module("embeddings"):
        x = embed(graph, "token_ids")
    for index in range(LAYERS):
        with graph.module(f"layer.{index}"), graph.module("attention"):
            x = attend(graph, x)
        with graph.module(f"layer.{index}"), graph.module("feed_forward"):
            x = feed_forward(graph, x)
    hidden = normalise(graph, x, "hidden")
    return (
        field(1, *graph.nodes)
        + field(2, "Small transformer")
        + field(5, *graph.initializers)
        + field(11, value_info("token_ids", INT64, ["batch", "tokens"]))
        + field(12, value_info(hidden, FLOAT, ["batch", "tokens", WIDTH]))
    )


def encode_model() -> bytes:
    sizes = [
        field(1, f"headroom.dim.{name}") + field(2, str(size))
        for name, size in DEFAULT_SIZES.items()
    ]
    return (
        field(1, IR_VERSION)
        + field(2, "headroom")
        + field(7, encode_graph())
        + field(8, field(2, OPSET))
        + field(14, *sizes)
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(encode_model())
