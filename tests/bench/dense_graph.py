"""Writes a densely connected block: layers that each read all the earlier ones."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# How a layer joins the earlier ones: DenseNet's Concat, the same with a 1x1 convolution before the
# 3x3, that without normalisation, a Concat of the last Concat and its result, a chain of Adds, or a
# Concat before a product.
KINDS = ("concat", "bottleneck", "folded", "running", "add", "linear")


class Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def add(self, op_type: str, *inputs: str, **attributes: object) -> str:
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], None, None, **attributes))
        return output

    def weight(self, low: float, high: float, *shape: int) -> str:
        values = self.random.uniform(low, high, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def unit(self, x: str, before: int, after: int, side: int, normalises: bool = True) -> str:
        if normalises:
            statistics = [self.weight(low, low + 1, before) for low in (0.5, -0.5, -0.5, 0.5)]
            x = self.add("BatchNormalization", x, *statistics)
        x = self.add("Relu", x)
        reach = before**-0.5 / side
        kernel = self.weight(-reach, reach, after, before, side, side)
        return self.add("Conv", x, kernel, pads=[side // 2] * 4)

    def layer(self, kind: str, features: list[str], width: int, growth: int) -> str:
        if kind == "add":
            x = features[0]
            for feature in features[1:]:
                x = self.add("Add", x, feature)
            return self.unit(x, growth, growth, 3)
        x = self.add("Concat", *features, axis=1)
        if kind == "running":
            features[:] = [x]
        if kind == "linear":
            return self.add("Relu", self.add("MatMul", x, self.weight(-0.1, 0.1, width, growth)))
        if kind in ("bottleneck", "folded"):
            x, width = self.unit(x, width, 4 * growth, 1, kind != "folded"), 4 * growth
        return self.unit(x, width, growth, 3, kind != "folded")


def make_model(kind: str, n_layers: int, growth: int = 32) -> onnx.ModelProto:
    builder = Builder()
    width = growth if kind == "add" else 2 * growth
    shape = ["batch", width] + ["height", "width"] * (kind != "linear")
    features = ["x"]
    for layer in range(n_layers):
        features.append(builder.layer(kind, features, width + layer * growth, growth))
    y = features[-1] if kind == "add" else builder.add("Concat", *features, axis=1)
    if kind != "linear":
        y = builder.add("GlobalAveragePool", builder.add("Relu", y))
    graph = helper.make_graph(
        builder.nodes,
        kind,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(y, TensorProto.FLOAT, None)],
        builder.weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("output", type=Path)
    parser.add_argument("--layers", type=int, default=24)
    parser.add_argument("--growth", type=int, default=32, help="channels that a layer adds")
    arguments = parser.parse_args()
    model = make_model(arguments.kind, arguments.layers, arguments.growth)
    onnx.save(model, arguments.output)


if __name__ == "__main__":
    main()
