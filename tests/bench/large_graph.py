"""Writes an ONNX graph of very many ops, for the benchmarks."""

import argparse
import random
from pathlib import Path

import onnx
from onnx import TensorProto, helper

WIDTH = 256
KINDS = ("named", "unnamed", "irregular")  # the window's
ALL_KINDS = (*KINDS, "chain")


class Builder:
    """Collects nodes whose outputs are all seq x WIDTH, but for attention's scores."""

    def __init__(self, named: bool) -> None:
        self.named = named
        self.nodes: list[onnx.NodeProto] = []

    def add(self, module: str, op_type: str, *inputs: str) -> str:
        output = f"t{len(self.nodes)}"
        name = f"/{module}/{op_type}_{len(self.nodes)}" if self.named else ""
        self.nodes.append(helper.make_node(op_type, inputs, [output], name))
        return output

    def linear(self, module: str, x: str) -> str:
        return self.add(module, "Add", self.add(module, "MatMul", x, "weight"), "bias")

    def layer(self, module: str, x: str) -> str:
        attention, mlp = f"{module}/attention", f"{module}/mlp"
        normed = self.add(f"{module}/norm1", "LayerNormalization", x, "bias")
        query, key, value = (self.linear(f"{attention}/{part}", normed) for part in "qkv")
        scores = self.add(attention, "MatMul", query, self.add(attention, "Transpose", key))
        weights = self.add(attention, "Softmax", self.add(attention, "Add", scores, "mask"))
        mixed = self.linear(f"{attention}/out", self.add(attention, "MatMul", weights, value))
        x = self.add(module, "Add", x, mixed)
        normed = self.add(f"{module}/norm2", "LayerNormalization", x, "bias")
        hidden = self.linear(f"{mlp}/up", normed)
        hidden = self.add(mlp, "Mul", hidden, self.add(mlp, "Sigmoid", hidden))
        return self.add(module, "Add", x, self.linear(f"{mlp}/down", hidden))

    def tangle(self, x: str, n_ops: int) -> str:
        """Ops in which nothing repeats, with edges of every length."""
        chance = random.Random(0)
        made, unread = [x], [x]
        while len(self.nodes) + len(unread) <= n_ops:
            near = chance.choice(made[-6:])
            other = chance.choice(made if chance.random() < 0.03 else made[-12:])
            if chance.random() < 0.55:
                inputs, op_type = [near], chance.choice(["Relu", "Tanh", "Softmax", "Neg"])
            else:
                inputs, op_type = [unread[0], other], chance.choice(["Add", "Mul", "Sub"])
            made.append(self.add("", op_type, *inputs))
            unread = [name for name in unread if name not in inputs] + made[-1:]
        while len(unread) > 1:
            unread.append(self.add("", "Add", unread.pop(), unread.pop()))
        return unread[0]

    def chain(self, x: str, n_ops: int) -> str:
        """Hills of seq x seq, with ops between and on them in an order that never repeats."""
        chance = random.Random(0)
        while len(self.nodes) < n_ops:
            valley, x = x, self.add("", "MatMul", x, self.add("", "Transpose", x))
            for last in (valley, "weight"):
                for _ in range(chance.randrange(6)):
                    x = self.add("", chance.choice(["Relu", "Tanh", "Softmax", "Neg"]), x)
                x = self.add("", "MatMul", x, last)
        return x


def make_model(kind: str, n_ops: int) -> onnx.ModelProto:
    builder = Builder(kind == "named")
    irregular = {"irregular": builder.tangle, "chain": builder.chain}
    x = irregular[kind]("x", n_ops) if kind in irregular else "x"
    n_layers = 0
    while len(builder.nodes) < n_ops:
        x = builder.layer(f"encoder/layer.{n_layers}", x)
        n_layers += 1
    graph = helper.make_graph(
        builder.nodes,
        kind,
        [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, ["seq", WIDTH]),
            helper.make_tensor_value_info("mask", TensorProto.FLOAT, ["seq"]),
        ],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["seq", WIDTH])],
        [
            helper.make_tensor("weight", TensorProto.FLOAT, [WIDTH, WIDTH], [0.01] * WIDTH**2),
            helper.make_tensor("bias", TensorProto.FLOAT, [WIDTH], [0.5] * WIDTH),
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=ALL_KINDS)
    parser.add_argument("output", type=Path)
    parser.add_argument("--ops", type=int, default=50_000)
    arguments = parser.parse_args()
    onnx.save(make_model(arguments.kind, arguments.ops), arguments.output)


if __name__ == "__main__":
    main()
