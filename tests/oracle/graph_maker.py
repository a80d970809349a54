"""Seeded random models whose sizes are hard to follow, for random_graphs.py.

A value has the layout (batch, channels, length) or (batch, channels, height, width). The number of
channels is known, and every other size is whatever the steps before have made it.
"""

import random
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
END = 2**63 - 1


class Value(NamedTuple):
    name: str
    channels: int


def declare(name, kind=FLOAT, shape=None):
    return helper.make_tensor_value_info(name, kind, shape)


class Maker:
    """Makes `model`, with `dims` as its inputs' named sizes and `constants` in its arithmetic."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.numbers = np.random.default_rng(self.random.getrandbits(32))
        self.opset = self.pick([11, 13, 18, 18])
        self.dims = self.pick([["seq"], ["seq"], ["height", "width"]])
        self.axes = list(range(2, 2 + len(self.dims)))
        self.rank = 2 + len(self.dims)
        self.batch = self.pick([1, 2, "batch"])
        self.has_far_constant = len(self.dims) == 1 and self.chance(0.05)
        self.is_quadratic = False
        self.nodes, self.weights, self.constants = [], [], set()
        self.count = self.depth = self.growth = 0
        self.inputs = [declare("x", shape=[self.batch, 2, *self.dims])]
        self.seen = ["x"]  # Values in scope, whose sizes may be read.

        x, outputs = Value("x", 2), []
        for _ in range(self.pick([1, 1, 2])):
            x = self.block(self.step(x) if self.chance(0.4) else x)
            outputs = [*outputs[: self.between(0, 1)], x.name]
        if self.chance(0.2):
            outputs[-1] = self.step(x).name
        results = [declare(name, shape=[None] * self.rank) for name in dict.fromkeys(outputs)]
        if self.chance(0.1):
            results.append(declare(self.size(x), INT, [1]))
        graph = helper.make_graph(self.nodes, "random", self.inputs, results, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        self.model = helper.make_model(graph, ir_version=8, opset_imports=opsets)

    def chance(self, share):
        return self.random.random() < share

    def name(self, stem):
        self.count += 1
        return f"{stem.lower()}_{self.count}"

    def op(self, kind, *inputs, results=1, **attributes):
        """An input is a name, a value, or a list of integers."""
        names = [self.tensor(item) if isinstance(item, list) else item for item in inputs]
        names = [item.name if isinstance(item, Value) else item for item in names]
        outputs = [self.name(kind) for _ in range(results)]
        self.nodes.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
        return outputs[0] if results == 1 else outputs

    def along(self, kind, x, axes, **attributes):
        """An op whose axes were an attribute in early opsets."""
        if self.opset >= (13 if kind in ("Squeeze", "Unsqueeze", "ReduceSum") else 18):
            return self.op(kind, x, axes, **attributes)
        return self.op(kind, x, axes=axes, **attributes)

    def tensor(self, values, dtype=np.int64):
        self.weights.append(numpy_helper.from_array(np.array(values, dtype), self.name("k")))
        return self.weights[-1].name

    def real(self, values):
        return self.tensor(values, np.float32)

    def weight(self, *shape, terms=1):
        return self.real(self.numbers.standard_normal(shape) / terms**0.5)

    def join(self, items):
        """A vector of integers and sizes."""
        if all(isinstance(item, int) for item in items):
            return self.tensor(items)
        return self.op("Concat", *[[n] if isinstance(n, int) else n for n in items], axis=0)

    def subgraph(self, build, inputs=(), outputs=()):
        outer = self.nodes, self.seen
        self.nodes, self.seen, self.depth = [], list(self.seen), self.depth + 1
        results = [declare(self.op("Identity", name), kind, []) for name, kind in outputs]
        results.append(declare(self.op("Identity", build()), shape=[None] * self.rank))
        graph = helper.make_graph(self.nodes, self.name("graph"), inputs, results)
        (self.nodes, self.seen), self.depth = outer, self.depth - 1
        return graph

    # Sizes, as vectors of one integer.

    def constant(self, low=1, high=None):
        self.constants.add(value := self.between(low, high or 24 // len(self.axes)))
        return [value]

    def threshold(self):
        far = self.has_far_constant and self.chance(0.5)
        return self.constant(1030, 1100) if far else self.constant()

    def length(self, x, axis):
        shape = self.op("Shape", x)
        if self.chance(0.5):
            return self.op("Gather", shape, [self.pick([axis, axis - self.rank])])
        return self.op("Slice", shape, [axis], [axis + 1])

    def some_length(self, x):
        source = x if self.chance(0.6) else self.pick(self.seen)
        return self.length(source, 0 if self.chance(0.05) else self.pick(self.axes))

    def size(self, x):
        """Never negative."""
        n = self.some_length(x)
        for _ in range(self.pick([1, 1, 2])):
            n = self.arithmetic(n, x)
        return n

    def extreme(self, kind, a, b):
        """Before opset 12, Min and Max take only floats."""
        if self.opset > 11 and self.chance(0.8):
            return self.op(kind, a, b)
        a, b = (self.op("Cast", n, to=FLOAT) for n in (a, b))
        return self.op("Cast", self.op(kind, a, b), to=INT)

    def arithmetic(self, n, x):
        op = self.op
        match self.between(0, 10):
            case 0:
                return self.extreme("Min", n, self.threshold())
            case 1:
                return self.extreme("Max", n, self.constant())
            case 2:
                return self.extreme(self.pick(["Min", "Max"]), n, self.some_length(x))
            case 3:
                return op("Mod", self.pick([n, op("Neg", n)]), self.constant(2, 9))
            case 4:
                return op("Mod", self.constant(), self.extreme("Max", n, [1]))
            case 5:
                return op("Div", op("Add", n, [self.between(0, 3)]), self.constant(2, 5))
            case 6 | 7:
                kind, by = self.pick([("Div", 2), ("Div", 3), ("Div", 7), ("Mul", 0.7)])
                scaled = op(kind, op("Cast", n, to=FLOAT), self.real([by]))
                return op("Cast", op(self.pick(["Ceil", "Ceil", "Floor", "Round"]), scaled), to=INT)
            case 8:
                return self.extreme("Max", op("Sub", n, self.threshold()), [0])
            case 9:  # Division rounds towards zero.
                return op("Abs", op("Div", op("Sub", n, self.constant()), [2]))
            case _:
                return op("Where", self.comparison(n, x), n, self.constant())

    def comparison(self, n, x):
        other = self.some_length(x) if self.chance(0.2) else self.threshold()
        return self.op(self.pick(["Less", "Greater", "Greater", "Equal"]), n, other)

    def few(self, x, most=3):
        return self.op("Mod", self.size(x), [most + 1])

    def positions(self, n):
        limit = self.along("Squeeze", n, [0])
        return self.op("Range", self.tensor(0), limit, self.tensor(1))

    def spread(self, vector, axis):
        return self.along("Unsqueeze", vector, [i for i in range(self.rank) if i != axis])

    # Blocks.

    def block(self, x):
        """Steps on a wide value, between narrow ones."""
        wide = self.project(x, self.pick([16, 24, 32]))
        for _ in range(self.pick([1, 1, 2, 3]) if self.depth == 0 else self.between(0, 1)):
            wide = self.step(wide)
        return self.project(Value(self.op("Tanh", wide), wide.channels), x.channels)

    def project(self, x, channels):
        if self.chance(0.5):
            weight = self.weight(channels, x.channels, *[1] * len(self.axes), terms=x.channels)
            y = self.op("Conv", x, weight, self.weight(channels))
        else:
            y = self.op("Transpose", x, perm=[0, *self.axes, 1])
            y = self.op("MatMul", y, self.weight(x.channels, channels, terms=x.channels))
            y = self.op("Transpose", y, perm=[0, self.rank - 1, *range(1, self.rank - 1)])
        self.seen.append(y)
        return Value(y, channels)

    def step(self, x):
        steps = [self.pad, self.slice, self.conv] * 3 + [self.scale, self.pool] * 2
        steps += [self.split, self.top, self.merge, self.squeeze, self.normalise, self.reduce]
        steps += [self.second_input, self.add_positions, self.windows]
        if self.growth < 2:
            steps += [self.resize] * 3 + [self.concat, self.tile, self.conv_transpose]
        if self.growth == 0 and not self.has_far_constant:
            steps += [self.attention] * 3
        if self.depth < 2:
            steps += [self.if_on_size] * 3 + [self.if_on_data, self.loop]
        self.seen.append(y := self.pick(steps)(x, self.pick(self.axes)))
        return Value(y, x.channels)

    # Steps. Each takes a value and an axis to work on, and keeps the rank and the channels.

    def pad_axis(self, x, axis, before, after, mode="constant"):
        pads = [0] * (2 * self.rank)
        pads[axis], pads[self.rank + axis] = before, after
        fill = [self.real(0.5)] if mode == "constant" and self.chance(0.5) else []
        return self.op("Pad", x, self.join(pads), *fill, mode=mode)

    def pad(self, x, axis):
        mode = self.pick(["constant", "constant", "edge", "reflect"])
        n = self.length(x, axis)
        match self.between(0, 4):
            case 0:
                amounts = [self.between(-2, 3), self.between(-2, 3)]
            case 1:  # To a multiple.
                amounts = [0, self.op("Mod", self.op("Neg", n), self.constant(2, 12))]
            case 2:  # To a least size, or to a square.
                least = self.pick([self.constant(), self.length(x, self.pick(self.axes))])
                amounts = [0, self.op("Sub", self.extreme("Max", n, least), n)]
            case 3:  # To any size, which may crop.
                amounts = [0, self.op("Sub", self.size(x), n)]
            case _:
                amounts = [self.between(0, 2), self.few(x)]
        self.random.shuffle(amounts)
        return self.pad_axis(x, axis, *amounts, mode)

    def bound(self, x):
        match self.between(0, 4):
            case 0:
                return [self.pick([1, -1]) * self.threshold()[0]]
            case 1:
                return self.op("Sub", self.some_length(x), self.threshold())
            case 2:
                return self.op("Neg", self.size(x))
            case 3:
                return [self.between(-3, 3)]
            case _:
                return self.size(x)

    def slice(self, x, axis):
        step = self.pick([1, 1, 1, 1, 2, 3, -1, -2])
        bounds = [[0], [END]] if step > 0 else [[-1], [-END]]
        for side in self.pick([[0], [0], [1], [1], [0, 1], []]):
            bounds[side] = self.bound(x)
        return self.op("Slice", x, *bounds, [self.pick([axis, axis - self.rank])], [step])

    def resize(self, x, axis):
        self.growth += 1
        mode = self.pick(["nearest", "nearest", "linear", "linear", "cubic"][: self.rank + 1])
        ways = ["half_pixel", "asymmetric", "pytorch_half_pixel", "align_corners"]
        attributes = {"mode": mode, "coordinate_transformation_mode": self.pick(ways)}
        if mode == "nearest":
            attributes["nearest_mode"] = self.pick(["floor", "ceil", "round_prefer_floor"])
        nothing = self.real([]) if self.opset == 11 else ""
        if self.chance(0.5):
            scales = [1] * self.rank
            scales[axis] = self.pick([2, 2, 3, 0.5, 1.5, 0.75])
            return self.op("Resize", x, nothing, self.real(scales), **attributes)
        sizes = [self.length(x, i) for i in range(self.rank)]
        doubled = self.op("Mul", sizes[axis], [2])
        sizes[axis] = self.pick([self.size(x), self.length(self.pick(self.seen), axis), doubled])
        return self.op("Resize", x, nothing, nothing, self.join(sizes), **attributes)

    def window(self):
        kernel = [self.between(1, 4) for _ in self.axes]
        strides = [min(self.pick([1, 1, 2, 3]), size) for size in kernel]
        if self.chance(0.25):
            padding = {"auto_pad": self.pick(["SAME_UPPER", "SAME_LOWER"])}
        else:
            padding = {"pads": [self.between(0, size - 1) for size in kernel * 2]}
        return {"kernel_shape": kernel, "strides": strides, **padding}

    def conv(self, x, axis):
        window, group = self.window(), self.pick([1, 2, x.channels])
        if "pads" in window:
            window["dilations"] = [self.pick([1, 1, 2]) for _ in self.axes]
            window["strides"][axis - 2] = self.pick([1, 1, 2, 3])
        shape = [x.channels // group, *window["kernel_shape"]]
        weight = self.weight(x.channels, *shape, terms=np.prod(shape))
        return self.op("Conv", x, weight, group=group, **window)

    def conv_transpose(self, x, axis):
        self.growth += 1
        window = self.window()
        if "pads" in window:
            window["pads"][-1] += self.pick([0, 0, 3])
            window["output_padding"] = [self.between(0, step - 1) for step in window["strides"]]
        weight = self.weight(x.channels, x.channels, *window["kernel_shape"], terms=x.channels)
        return self.op("ConvTranspose", x, weight, **window)

    def pool(self, x, axis):
        window = self.window()
        if "pads" in window:
            window["ceil_mode"] = self.between(0, 1)
        # ONNX does not say what a window gives that is larger than its input.
        for i, size in enumerate(window["kernel_shape"]):
            lack = size - 1 - sum(window.get("pads", [size] * 2)[i :: len(self.axes)])
            if lack > 0:
                x = self.pad_axis(x, self.axes[i], 0, lack)
        if self.chance(0.5):
            return self.op("MaxPool", x, **window)
        return self.op("AveragePool", x, count_include_pad=self.between(0, 1), **window)

    def concat(self, x, axis):
        self.growth += 1
        parts = [x, self.op("Sin", self.slice(x, axis))]
        self.random.shuffle(parts)
        return self.op("Concat", *parts, axis=axis)

    def split(self, x, axis):
        if self.opset == 11 or self.chance(0.3):
            count = {"num_outputs": 2} if self.opset == 18 else {}
            a, b = self.op("Split", x, results=2, axis=axis, **count)
        else:
            n = self.length(x, axis)
            first = self.extreme("Min", n, self.size(x))
            parts = self.join([first, self.op("Sub", n, first)])
            a, b = self.op("Split", x, parts, results=2, axis=axis)
        return self.op("Concat", b, a, axis=axis) if self.chance(0.6) else self.pick([a, b])

    def tile(self, x, axis):
        self.growth += 1
        repeats = [1] * self.rank
        repeats[axis] = self.pick([2, self.op("Add", self.few(x, 1), [1])])
        return self.op("Tile", x, self.join(repeats))

    def top(self, x, axis):
        count = self.extreme("Min", self.length(x, axis), self.size(x))
        return self.op("TopK", x, count, results=2, axis=axis, largest=self.between(0, 1))[0]

    def merge(self, x, axis):
        """Works on rows that are the batch and every position together."""
        last = self.op("Transpose", x, perm=[0, *self.axes, 1])
        rows = self.op("Reshape", last, self.pick([[-1, x.channels], [0, -1, x.channels]]))
        rows = self.op("MatMul", rows, self.weight(x.channels, x.channels, terms=x.channels))
        y = self.op("Reshape", self.op("Relu", rows), self.op("Shape", last))
        return self.op("Transpose", y, perm=[0, self.rank - 1, *range(1, self.rank - 1)])

    def windows(self, x, axis):
        """A softmax within blocks of the last axis, which is padded to a multiple of them."""
        axis, block = self.rank - 1, self.constant(2, 6)
        rest = self.op("Mod", self.op("Neg", self.length(x, axis)), block)
        y = self.op("Reshape", self.pad_axis(x, axis, 0, rest), [0] * axis + [-1, *block])
        return self.op("Reshape", self.op("Softmax", y, axis=self.rank), [0] * axis + [-1])

    def squeeze(self, x, axis):
        """Takes an axis's first row, and adds it to all."""
        row = self.along("Squeeze", self.op("Slice", x, [0], [1], [axis]), [axis])
        row = self.along("Unsqueeze", row, [axis])
        return self.op("Add", x, self.op("Expand", row, self.op("Shape", x)))

    def normalise(self, x, axis):
        if self.opset == 18:
            y = self.op("Transpose", x, perm=[0, *self.axes, 1])
            y = self.op("LayerNormalization", y, self.weight(x.channels), epsilon=0.1)
            return self.op("Transpose", y, perm=[0, self.rank - 1, *range(1, self.rank - 1)])
        return self.op("Softmax", x, axis=self.pick([1, axis]))

    def reduce(self, x, axis):
        kind = self.pick(["ReduceSum", "ReduceMean", "ReduceMax"])
        y = self.along(kind, x, self.pick([[axis], [1], self.axes]))
        if kind == "ReduceSum":
            y = self.op("Div", y, self.op("Cast", self.op("Add", self.size(x), [9]), to=FLOAT))
        return self.op("Sub", x, y)

    def scale(self, x, axis):
        size = self.op("Cast", self.size(x), to=FLOAT)
        return self.op("Mul", x, self.op("Add", self.op("Sin", size), self.real(1.5)))

    def add_positions(self, x, axis):
        at = self.op("Add", self.positions(self.length(x, axis)), self.size(x))
        wave = self.op("Gather", self.weight(7), self.op("Mod", at, [7]))
        return self.op("Add", x, self.spread(wave, axis))

    def second_input(self, x, axis):
        """Its size may share the first input's name, and need not then be equal to it."""
        shape = [self.batch, 1] + [1] * len(self.axes)
        shape[axis] = self.pick([self.dims[axis - 2], "other"])
        self.inputs.append(declare(name := self.name("input"), shape=shape))
        self.seen.append(name)
        if len(self.axes) == 1 and self.chance(0.5):
            return self.op("Concat", self.project(Value(name, 1), x.channels), x, axis=axis)
        return self.op("Add", x, self.op("Slice", name, [0], self.length(x, axis), [axis]))

    def attention(self, x, axis):
        self.is_quadratic, self.growth = True, self.growth + 1
        order = [i for i in range(self.rank) if i not in (1, axis)] + [axis, 1]
        source = Value(self.slice(x, axis), x.channels) if self.chance(0.3) else x
        queries = self.op("Transpose", self.project(x, 2), perm=order)
        keys = self.op("Transpose", self.project(source, 2), perm=[*order[:-2], 1, axis])
        scores = self.op("MatMul", queries, keys)
        if self.chance(0.7):
            rows = self.along("Unsqueeze", self.positions(self.length(x, axis)), [1])
            columns = self.positions(self.length(scores, self.rank - 1))
            ahead = self.op("Sub", columns, rows) if self.chance(0.7) else columns
            hidden = self.op("Greater", ahead, self.pick([[0], self.size(x)]))
            scores = self.op("Where", hidden, self.real(-1e4), scores)
        shares = self.op("Softmax", scores, axis=self.rank - 1)
        y = self.op("MatMul", shares, self.op("Transpose", source, perm=order))
        return self.op("Transpose", y, perm=[order.index(i) for i in range(self.rank)])

    def same_shape(self, x):
        wide = self.project(x, 32)
        y = self.pick([self.scale, self.add_positions, self.normalise])(wide, self.axes[-1])
        return self.project(Value(self.op("Tanh", y), 32), x.channels)

    def branch(self, condition, *builds):
        first, second = map(self.subgraph, self.random.sample(builds, 2))
        return self.op("If", condition, then_branch=first, else_branch=second)

    def if_on_size(self, x, axis):
        n = self.size(x) if self.chance(0.4) else self.length(x, axis)
        builds = [lambda: self.block(x), lambda: self.step(x), lambda: self.op("Neg", x)]
        return self.branch(self.comparison(n, x), *builds)

    def if_on_data(self, x, axis):
        condition = self.op("Greater", self.op("ReduceSum", "x", keepdims=0), self.real(0))
        builds = [lambda: self.same_shape(x), lambda: self.scale(x, axis), lambda: x.name]
        return self.branch(condition, *builds)

    def loop(self, x, axis):
        count = self.along("Squeeze", self.few(x), [0])
        turn, going, carried = (self.name(stem) for stem in ("turn", "going", "carried"))
        inputs = [declare(turn, INT, []), declare(going, BOOL, [])]
        inputs.append(declare(carried, shape=[None] * self.rank))

        def build():
            y = self.same_shape(Value(carried, x.channels))
            return self.op("Add", y, self.op("Cast", turn, to=FLOAT))

        return self.op("Loop", count, "", x, body=self.subgraph(build, inputs, [(going, BOOL)]))
