"""Writes bundled models, with seeded weights. It needs only the standard library.

make_examples.py FOLDER/NAME.onnx...
"""

import sys
from pathlib import Path

import full_size
import layers
from layers import WIDTH
from onnx_writer import FLOAT, INT64, Graph


def five_ops() -> bytes:
    """A row of x takes 1 KiB, so every tensor is a whole number of MiB."""
    graph = Graph("Five ops", rows=1024)
    x = graph.input("x", ["rows", 256])
    with graph.module("block"):
        wide = graph.op("MatMul", "wide", x, layers.matrix(graph, "up", 256, 1024))
        active = graph.op("Relu", "active", wide)
        narrow = graph.op("MatMul", "narrow", active, layers.matrix(graph, "down", 1024, 256))
        y = graph.op("Add", "y", x, graph.op("Tanh", "bounded", narrow))
    return graph.encode(y, ["rows", 256])


def two_branches() -> bytes:
    """The file takes turns between the branches, which is the worst order."""
    graph = Graph("Two branches", rows=4096)
    x = graph.input("x", ["rows", 64])
    groups, axis = graph.integers("groups", 0, 8, 64), graph.integers("axis", 1)
    sides = ["left", "right"]
    with graph.module("block"):
        ends = [
            graph.op("MatMul", f"{side}_wide", x, layers.matrix(graph, side, 64, 512))
            for side in sides
        ]
        ends = [graph.op("Relu", f"{side}_active", ends[i]) for i, side in enumerate(sides)]
        ends = [
            graph.op("Reshape", f"{side}_groups", ends[i], groups) for i, side in enumerate(sides)
        ]
        ends = [
            graph.op("ReduceMean", f"{side}_mean", ends[i], axis, keepdims=0)
            for i, side in enumerate(sides)
        ]
        y = graph.op("Add", "y", *ends)
    return graph.encode(y, ["rows", 64])


def feed_forward() -> bytes:
    graph = Graph("Feed-forward block", tokens=16384)
    x = graph.input("x", ["tokens", WIDTH])
    with graph.module("block"):
        wide = graph.op("MatMul", "wide", x, layers.matrix(graph, "up", WIDTH, 8 * WIDTH))
        shifted = graph.op("Add", "shifted", wide, graph.weight("bias", [8 * WIDTH], 0.1))
        active = graph.op("Gelu", "active", shifted)
        down = layers.matrix(graph, "down", 8 * WIDTH, WIDTH)
        y = graph.op("Add", "y", x, graph.op("MatMul", "narrow", active, down))
    return graph.encode(y, ["tokens", WIDTH])


def attention() -> bytes:
    graph = Graph("Attention", batch=1, tokens=2048)
    x = graph.input("x", ["batch", "tokens", WIDTH])
    with graph.module("attention"):
        y = layers.attend(graph, x, heads=8)
    return graph.encode(y, ["batch", "tokens", WIDTH])


def small_transformer() -> bytes:
    """The attention scores of one layer take 512 MiB."""
    graph = Graph("Small transformer", batch=1, tokens=4096)
    x = layers.embed(graph, graph.input("token_ids", ["batch", "tokens"], INT64), 256)
    return graph.encode(layers.transformer(graph, x, 3, heads=8), ["batch", "tokens", WIDTH])


def small_gpt() -> bytes:
    graph = Graph("Small GPT", batch=1, tokens=4096)
    vocabulary = 512
    token_ids = graph.input("token_ids", ["batch", "tokens"], INT64)
    x = layers.embed(graph, token_ids, vocabulary)
    hidden = layers.transformer(graph, x, 4, heads=4, mask=layers.causal_mask(graph, token_ids))
    with graph.module("head"):
        weight = layers.matrix(graph, "weight", WIDTH, vocabulary)
        logits = graph.op("MatMul", "logits", hidden, weight)
    return graph.encode(logits, ["batch", "tokens", vocabulary])


def vision_transformer() -> bytes:
    graph = Graph("Vision transformer", batch=1, height=448, width=448)
    image = graph.input("image", ["batch", 3, "height", "width"])
    with graph.module("patches"):
        grid = layers.convolve(graph, "grid", image, 3, WIDTH, side=8, stride=8)
        flat = graph.op("Reshape", "flat", grid, graph.integers("flat_shape", 0, 0, -1))
        x = graph.op("Transpose", "tokens", flat, perm=[0, 2, 1])
        x = layers.add_waves(graph, x, layers.count_positions(graph, x))
    hidden = layers.transformer(graph, x, 3, heads=4)
    pooled = graph.op("ReduceMean", "pooled", hidden, graph.integers("axes", 1), keepdims=0)
    return graph.encode(layers.linear(graph, "head", pooled, WIDTH, 10), ["batch", 10])


def u_net() -> bytes:
    graph = Graph("U-Net", batch=1, height=768, width=768)
    x = graph.input("image", ["batch", 3, "height", "width"])
    widths = [3, 16, 32, 64]
    skips = []

    def convolve_twice(x: str, inputs: int, outputs: int) -> str:
        x = graph.op("Relu", "half", layers.convolve(graph, "first", x, inputs, outputs, 3))
        return graph.op("Relu", "out", layers.convolve(graph, "second", x, outputs, outputs, 3))

    for level in range(2):
        with graph.module(f"down.{level}"):
            skips.append(convolve_twice(x, widths[level], widths[level + 1]))
            x = graph.op("MaxPool", "pooled", skips[-1], kernel_shape=[2, 2], strides=[2, 2])
    with graph.module("middle"):
        x = convolve_twice(x, widths[2], widths[3])
    for level in range(2):
        with graph.module(f"up.{level}"):
            scales = graph.stored("scales", FLOAT, [4], [1, 1, 2, 2])
            larger = graph.op("Resize", "larger", x, "", scales, mode="nearest")
            joined = graph.op("Concat", "joined", larger, skips.pop(), axis=1)
            x = convolve_twice(joined, widths[3 - level] + widths[2 - level], widths[2 - level])
    with graph.module("head"):
        classes = layers.convolve(graph, "classes", x, widths[1], 2, 1)
    return graph.encode(classes, ["batch", 2, "height", "width"])


def pair_block() -> bytes:
    """Each row of the pairs attends within itself, so the scores grow with the cube."""
    graph = Graph("Pair block", residues=256)
    width = 32
    pair = graph.input("pair", ["residues", "residues", width])
    with graph.module("triangle_multiplication"):
        pair = layers.multiply_triangles(graph, pair, width)
    with graph.module("triangle_attention"):
        pair = layers.attend(graph, pair, heads=4, width=width)
    with graph.module("transition"):
        pair = layers.feed_forward(graph, pair, width=width)
    return graph.encode(pair, ["residues", "residues", width])


MODELS = {
    "five-ops": five_ops,
    "two-branches": two_branches,
    "feed-forward": feed_forward,
    "attention": attention,
    "small-transformer": small_transformer,
    "small-gpt": small_gpt,
    "vision-transformer": vision_transformer,
    "u-net": u_net,
    "pair-block": pair_block,
    "chat-model": full_size.chat_model,
    "lora-model": full_size.lora_model,
    "encoder": full_size.encoder,
    "denoiser": full_size.denoiser,
    "quantised": full_size.quantised,
}

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_bytes(MODELS[path.stem]())
