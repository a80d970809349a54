"""What a planned graph computes, and how the original's outputs are made from that.

A plan keeps values, but not which tensors share memory. So it gives only the tensors that own
theirs, and the original's own view ops are run on those.
"""

import operator
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx import Node, map_arg

from ._archive import get_formula
from ._deferred import Deferred
from ._trace import Trace, get_storage, get_value, list_tensors, list_written

LEAST_DEFERRED_BYTES = 1 << 20
MOST_DEFERRED_OPS = 12

Sizes = dict[sympy.Expr, sympy.Integer]


def evaluate(size: int | torch.SymInt, sizes: Sizes) -> int:
    return size if isinstance(size, int) else int(get_formula(size).xreplace(sizes))


def count_bytes(node: Node, sizes: Sizes) -> int:
    return sum(evaluate(x.numel(), sizes) * x.element_size() for x in list_tensors(node))


def get_base(node: Node) -> Node | None:
    """The node whose memory this one shares."""
    base = node.args[0] if node.op == "call_function" and node.args else None
    storage = get_storage(node)
    shares = isinstance(base, Node) and storage is not None and get_storage(base) == storage
    is_item = node.target is operator.getitem
    if isinstance(base, Node) and shares and not (is_item and get_base(base) is None):
        return base
    return None


def find_owner(node: Node) -> Node:
    while (base := get_base(node)) is not None:
        node = base
    return node


def list_ancestors(nodes: list[Node]) -> set[Node]:
    found, queue = set(nodes), list(nodes)
    while queue:
        new = set(queue.pop().all_input_nodes) - found
        found |= new
        queue += new
    return found


def is_given(node: Node) -> bool:
    return node.op != "call_function"


class Outputs:
    def __init__(self, trace: Trace, sizes: Sizes) -> None:
        self.trace = trace
        self.spec = trace.module.graph.output_node().args[0]
        leaves: list[Node] = []
        map_arg(self.spec, leaves.append)
        owners = dict.fromkeys(find_owner(x) for x in leaves if list_tensors(x))
        made = [x for x in owners if not is_given(x)]
        self.losses = [x for x in made if x in trace.varying and get_value(x).ndim == 0]
        self.before_loss = list_ancestors(self.losses)
        # Those that a loss is made from, as logits are, with what it takes to compute each later.
        self.deferred = {x: sources for x in made if (sources := self.find_sources(x, sizes))}
        kept = [x for x in made if x not in self.deferred]
        kept += [x for sources in self.deferred.values() for x in sources if not is_given(x)]
        self.computed = list(dict.fromkeys(self.losses + kept))

    def find_sources(self, node: Node, sizes: Sizes) -> list[Node]:
        size = count_bytes(node, sizes)
        if node not in self.before_loss or size < LEAST_DEFERRED_BYTES:
            return []
        steps = [node]
        sources: list[Node] = []
        for step in steps:
            is_random = torch.Tag.nondeterministic_seeded in getattr(step.target, "tags", ())
            if is_random or get_storage(step) in self.trace.written or list_written(step):
                return []
            for source in filter(list_tensors, step.all_input_nodes):
                is_step = get_base(source) or all(map(is_given, source.all_input_nodes))
                is_step = not is_given(source) and (
                    is_step or 2 * count_bytes(source, sizes) > size
                )
                (steps if is_step else sources).append(source)
            if len(steps) > MOST_DEFERRED_OPS:
                return []
        held = sum(count_bytes(x, sizes) for x in set(sources) if not is_given(x))
        changes = any(get_storage(x) in self.trace.written for x in sources)
        return [] if changes or 4 * held > size else list(dict.fromkeys(sources))

    def replay(self, node: Node, values: dict[Node, Any], sizes: Sizes) -> Any:
        if node not in values and not list_tensors(node):
            values[node] = evaluate(get_value(node), sizes)
        elif node not in values:
            target: Any = node.target
            if list_written(node) or target is torch.ops.aten.detach_.default:
                return self.replay(node.all_input_nodes[0], values, sizes)
            args, kwargs = map_arg(
                (node.args, node.kwargs), lambda x: self.replay(x, values, sizes)
            )
            values[node] = target(*args, **kwargs)
        return values[node]

    def give(self, node: Node, values: dict[Node, Any], sizes: Sizes) -> Any:
        sources = self.deferred.get(find_owner(node))
        if sources is None:
            return self.replay(node, values, sizes)

        def compute(*tensors: Tensor) -> Any:
            return self.replay(node, dict(zip(sources, tensors, strict=True)), sizes)

        shape = [evaluate(size, sizes) for size in get_value(node).shape]
        tensors = [values[x] for x in sources]
        losses = [values[x] for x in self.losses]
        return Deferred(shape, get_value(node).dtype, self.trace.device, compute, tensors, losses)

    def assemble(self, values: dict[Node, Any], sizes: Sizes) -> Any:
        """`values` has the inputs and the computed tensors."""
        seen = {
            x.untyped_storage().data_ptr()
            for n, x in values.items()
            if is_given(n) and torch.is_tensor(x)
        }
        for node in self.computed:
            tensor = values[node]
            strides = [evaluate(stride, sizes) for stride in get_value(node).stride()]
            storage = tensor.untyped_storage()
            differs = any(
                size > 1 and a != b
                for size, a, b in zip(tensor.shape, tensor.stride(), strides, strict=True)
            )
            if 0 not in strides and (
                differs or storage.data_ptr() in seen or storage.nbytes() > tensor.nbytes
            ):
                values[node] = tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)
            seen.add(storage.data_ptr())
        return map_arg(self.spec, lambda node: self.give(node, values, sizes))
