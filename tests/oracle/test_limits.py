"""Very large and very deep models."""

import os
import resource
import subprocess

import numpy as np
import pytest
from cases import Cases, run_headroom
from onnx import TensorProto, helper

MIB = 1 << 20


def make_model(nodes, output):
    inputs = [helper.make_tensor_value_info("t0", TensorProto.FLOAT, ["n", 1024])]
    outputs = [helper.make_empty_tensor_value_info(output)]
    return helper.make_model(helper.make_graph(nodes, "large", inputs, outputs))


def header(number, size):
    """The tag and length of a field, the length padded to five bytes."""
    groups = [size >> shift & 0x7F for shift in range(0, 35, 7)]
    return bytes([number << 3 | 2, *(group | 0x80 for group in groups[:-1]), groups[-1]])


def write_inline_weights(path, columns):
    """The weights are a hole in the file, so it takes no room on disk."""
    model = make_model([helper.make_node("MatMul", ["t0", "w"], ["y"])], "y")
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    size = 4096 * columns
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1024, columns])
    tensor = tensor.SerializeToString() + header(9, size)
    graph += header(5, len(tensor) + size) + tensor
    head = model.SerializeToString() + header(7, len(graph) + size) + graph
    path.write_bytes(head)
    os.truncate(path, len(head) + size)
    return path


def test_opening_reads_no_inline_weight(cli, tmp_path):
    def measure(columns):
        model = write_inline_weights(tmp_path / "model.onnx", columns)
        assert cli.json("inspect", model)["weight_bytes"] == 4096 * columns
        # A child of this large process would inherit its high-water mark.
        command = ["time", "-f", "%M", cli.path, "inspect", model]
        return 1024 * int(subprocess.run(command, capture_output=True, check=True).stderr)

    assert measure(500_000) < measure(1) + 16 * MIB


def test_deep_graph_needs_little_stack(cli, tmp_path):
    depth = 10_000
    nodes = [helper.make_node("Neg", [f"t{i}"], [f"t{i + 1}"]) for i in reversed(range(depth))]
    model = tmp_path / "model.onnx"
    model.write_bytes(make_model(nodes, f"t{depth}").SerializeToString())

    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (MIB // 4, MIB // 4))

    assert len(cli.json("inspect", model, preexec_fn=limit_stack)["curve"]) == depth


@pytest.mark.parametrize("size", [2**31, 2**62, 2**64])
def test_sizes_that_would_overflow_are_refused(cli, example, size):
    result = cli("inspect", example, "--dim", f"tokens={size}", status=None)
    assert result.returncode in (1, 2)
    assert result.stdout == ""


@pytest.mark.parametrize(
    "op", ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"]
)
def test_index_out_of_range_is_refused(cli, tmp_path, op):
    cases = Cases()
    index = [-(2**40)] if op.endswith("Elements") else [4]
    updates = [np.ones(() if op.endswith("ND") else 1)] if op.startswith("Scatter") else []
    cases.add(op, np.zeros(4), index, *updates)
    with pytest.raises(AssertionError, match="out of range"):
        run_headroom(cli, cases.save(tmp_path / "model.onnx"), cases.inputs, tmp_path)
