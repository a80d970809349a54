"""Writing a traced graph as a .pt2 file without weights. PyTorch writes only whole programs."""

import copy
import json
import operator
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import Tensor
from torch._export.serde import serialize
from torch._ops import OpOverload
from torch.fx import Node

from ._cli import _
from ._trace import Trace, UntraceableError, get_value

Json = dict[str, Any]

ENUMS: dict[type, tuple[str, Any]] = {
    torch.dtype: ("as_scalar_type", serialize._TORCH_TO_SERIALIZE_DTYPE),
    torch.layout: ("as_layout", serialize._TORCH_TO_SERIALIZE_LAYOUT),
    torch.memory_format: ("as_memory_format", serialize._TORCH_TO_SERIALIZE_MEMORY_FORMAT),
}
PLAIN = {bool: "as_bool", int: "as_int", float: "as_float", str: "as_string"}
POSITIONAL, KEYWORD = 1, 2

spell = cache(sympy.srepr)


def get_formula(size: int | torch.SymInt) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def write_size(size: int | torch.SymInt) -> Json:
    formula = get_formula(size)
    if isinstance(size, int) or formula.is_Integer:
        return {"as_int": int(formula)}
    return {"as_expr": {"expr_str": spell(formula), "hint": {"as_int": int(size.node.hint)}}}


def write_meta(
    dtype: torch.dtype, device: torch.device, sizes: Sequence[Any], strides: Sequence[Any] = ()
) -> Json:
    return {
        "dtype": write_argument(dtype)["as_scalar_type"],
        "device": {"type": device.type},
        "sizes": [write_size(size) for size in sizes],
        "strides": [write_size(stride) for stride in strides],
    }


def write_argument(value: Any) -> Json:
    if isinstance(value, Node) and isinstance(get_value(value), Tensor):
        return {"as_tensor": {"name": value.name}}
    if isinstance(value, Node) and isinstance(get_value(value), int | torch.SymInt):
        return {"as_sym_int": {"as_name": value.name}}
    if isinstance(value, list | tuple):
        # Such a list's items say what they are.
        return {"as_optional_tensors": [write_argument(item) for item in value]}
    if value is None:
        return {"as_none": True}
    if isinstance(value, torch.device):
        return {"as_device": {"type": value.type}}
    if type(value) in PLAIN:
        return {PLAIN[type(value)]: value}
    if type(value) in ENUMS and value in ENUMS[type(value)][1]:
        return {ENUMS[type(value)][0]: int(ENUMS[type(value)][1][value])}
    raise UntraceableError(_("it passes %r to an op") % (value,))


class Program:
    """The JSON of a graph. Its inputs are added in the order that the export will take them."""

    def __init__(self, trace: Trace) -> None:
        self.tensors: Json = {}
        self.sizes: Json = {}
        self.specs: list[Json] = []
        self.nodes: list[Json] = []
        self.outputs: list[Json] = []
        self.places: dict[Node, int] = {}
        for node in trace.module.graph.nodes:
            value = get_value(node)
            if isinstance(value, Tensor):
                self.describe(node.name, value)
                self.tensors[node.name]["requires_grad"] = node in trace.varying
            elif isinstance(value, int | torch.SymInt):
                self.sizes[node.name] = write_size(value)
            if isinstance(node.target, OpOverload) and not isinstance(value, int | torch.SymInt):
                self.add_call(node, node.target)

    def describe(self, name: str, value: Tensor) -> None:
        self.tensors[name] = write_meta(value.dtype, value.device, value.shape, value.stride())

    def name_results(self, node: Node) -> list[Json]:
        value = get_value(node)
        if isinstance(value, Tensor):
            return [write_argument(node)]
        taken = {user.args[1]: user.name for user in node.users if user.target is operator.getitem}
        names = [taken.get(i, f"{node.name}.{i}") for i in range(len(value))]
        if len(taken) != len(node.users) or not all(isinstance(x, Tensor) for x in value):
            raise UntraceableError(_("it calls %s") % node.target)
        for name, item in zip(names, value, strict=True):
            self.describe(name, item)
        return [{"as_tensors": [{"name": name} for name in names]}]

    def add_call(self, node: Node, target: OpOverload) -> None:
        names = [argument.name for argument in target._schema.arguments]
        given = [(*pair, POSITIONAL) for pair in zip(names, node.args, strict=False)]
        given += [(*pair, KEYWORD) for pair in node.kwargs.items()]
        self.places[node] = len(self.nodes)
        self.add_node(str(target), given, self.name_results(node))

    def change_calls(self, calls: dict[Node, dict[str, Any]]) -> "Program":
        """A copy in which these nodes have other arguments."""
        changed = copy.copy(self)
        changed.nodes = list(self.nodes)
        for node, arguments in calls.items():
            given = [(*pair, KEYWORD) for pair in arguments.items()]
            changed.add_node(str(node.target), given, self.name_results(node))
            changed.nodes[self.places[node]] = changed.nodes.pop()
        return changed

    def add_node(self, name: str, given: list[tuple[str, Any, int]], outputs: list[Json]) -> None:
        inputs = [{"name": key, "arg": write_argument(x), "kind": kind} for key, x, kind in given]
        self.nodes.append({"target": f"torch.ops.{name}", "inputs": inputs, "outputs": outputs})

    def add_input(self, name: str) -> None:
        self.specs.append({"user_input": {"arg": {"as_tensor": {"name": name}}}})

    def add_weight(self, name: str) -> None:
        self.specs.append({"parameter": {"arg": {"name": name}, "parameter_name": name}})

    def save(self, path: Path) -> None:
        graph = {
            "nodes": self.nodes,
            "outputs": self.outputs,
            "tensor_values": self.tensors,
            "sym_int_values": self.sizes,
        }
        program = {
            "graph_module": {"graph": graph, "signature": {"input_specs": self.specs}},
            "schema_version": {"major": 8, "minor": 15},
        }
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/models/model.json", json.dumps(program))
