"""Writes ONNX's protocol buffers with nothing but the standard library."""

import math
import random
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

IR_VERSION = 9
OPSET = 20
FLOAT, UINT8, INT8, INT64 = 1, 2, 3, 7  # TensorProto.DataType
ONE_INT, TEXT, MANY_INTS = 2, 3, 7  # AttributeProto.AttributeType

Attribute = int | str | Sequence[int]
Shape = Sequence[int | str]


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


def attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, int):
        return field(1, name) + field(3, value) + field(20, ONE_INT)
    if isinstance(value, str):
        return field(1, name) + field(4, value) + field(20, TEXT)
    return field(1, name) + field(8, *value) + field(20, MANY_INTS)


def value_info(name: str, dtype: int, shape: Shape) -> bytes:
    dims = [field(1 if isinstance(size, int) else 2, size) for size in shape]
    tensor_type = field(1, dtype) + field(2, field(1, *dims))
    return field(1, name) + field(2, field(1, tensor_type))


class Graph:
    """Collects nodes and weights, named after the module that is open."""

    def __init__(self, title: str, **sizes: int) -> None:
        """The sizes are those that the named dimensions have when the model is opened."""
        self.title = title
        self.sizes = sizes
        self.inputs: list[bytes] = []
        self.outputs: list[bytes] = []
        self.nodes: list[bytes] = []
        self.opsets = {"": OPSET}
        self.absent_bytes = 0
        self.initializers: list[bytes] = []
        self.path: list[str] = []
        self.random = random.Random(1)

    @contextmanager
    def module(self, name: str) -> Iterator[None]:
        self.path.append(name)
        yield
        self.path.pop()

    def input(self, name: str, shape: Shape, dtype: int = FLOAT) -> str:
        self.inputs.append(value_info(name, dtype, shape))
        return name

    def output(self, name: str, shape: Shape) -> None:
        """One that comes after the first, which encode() takes."""
        self.outputs.append(value_info(name, FLOAT, shape))

    def op(self, op_type: str, result: str, *inputs: str, **attrs: Attribute) -> str:
        """The op's type may start with a domain and a colon."""
        domain, _, op_type = op_type.rpartition(":")
        self.opsets.setdefault(domain, 1)
        output = ".".join([*self.path, result])
        self.nodes.append(
            field(1, *inputs)
            + field(2, output)
            + field(3, "/".join(["", *self.path, result]))
            + field(4, op_type)
            + field(5, *(attribute(name, value) for name, value in attrs.items()))
            + (field(7, domain) if domain else b"")
        )
        return output

    def stored(self, name: str, dtype: int, shape: Sequence[int], values: Sequence[float]) -> str:
        name = ".".join([*self.path, name])
        data = struct.pack(f"<{len(values)}{'f' if dtype == FLOAT else 'q'}", *values)
        self.initializers.append(
            field(1, *shape) + field(2, dtype) + field(8, name) + field(9, data)
        )
        return name

    def absent(self, name: str, shape: Sequence[int], dtype: int = FLOAT) -> str:
        """A weight whose values would lie in a side file."""
        name = ".".join([*self.path, name])
        size = math.prod(shape) * (4 if dtype == FLOAT else 1)
        place = {"location": "weights.data", "offset": self.absent_bytes, "length": size}
        entries = [field(1, key) + field(2, str(value)) for key, value in place.items()]
        self.initializers.append(
            field(1, *shape) + field(2, dtype) + field(8, name) + field(13, *entries) + field(14, 1)
        )
        self.absent_bytes += size
        return name

    def integers(self, name: str, *values: int) -> str:
        return self.stored(name, INT64, [len(values)], values)

    def weight(self, name: str, shape: Sequence[int], spread: float, mean: float = 0) -> str:
        values = [self.random.uniform(-spread, spread) + mean for _ in range(math.prod(shape))]
        return self.stored(name, FLOAT, shape, values)

    def encode(self, output: str, shape: Shape) -> bytes:
        graph = (
            field(1, *self.nodes)
            + field(2, self.title)
            + field(5, *self.initializers)
            + field(11, *self.inputs)
            + field(12, value_info(output, FLOAT, shape), *self.outputs)
        )
        sizes = [
            field(1, f"headroom.dim.{name}") + field(2, str(size))
            for name, size in self.sizes.items()
        ]
        return (
            field(1, IR_VERSION)
            + field(2, "headroom")
            + field(7, graph)
            + field(8, *(field(1, name) + field(2, number) for name, number in self.opsets.items()))
            + field(14, *sizes)
        )
