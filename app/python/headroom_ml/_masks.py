"""Attention masks that a traced model spells out, and its own code would have left out.

A mask that hides nothing, or only later keys, costs memory and time for nothing. Each call looks at
it a few rows at a time, and then takes a plan for the graph without it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node, map_arg

from ._outputs import is_given, list_ancestors
from ._trace import Trace, aten, get_storage, get_value, list_tensors

ATTENTION = aten.scaled_dot_product_attention.default
SAME_VALUES = (aten.expand, aten.alias, aten.contiguous, aten.to)
LOGIC = (aten.__and__.Tensor, aten.__or__.Tensor)
ROWS = 256


def get_arguments(attention: Node) -> dict[str, Any]:
    names = [argument.name for argument in ATTENTION._schema.arguments]
    return dict(zip(names, attention.args, strict=False)) | attention.kwargs


def is_line(node: Node) -> bool:
    """Whether it has no more than a row or a column for each head."""
    shape = getattr(get_value(node), "shape", ())
    return len(shape) < 2 or any(isinstance(size, int) and size == 1 for size in shape[-2:])


def keeps_values(node: Node) -> bool:
    is_listed = getattr(node.target, "overloadpacket", None) in SAME_VALUES
    return is_listed and get_value(node).dtype == get_value(node.all_input_nodes[0]).dtype


def can_take_rows(node: Node) -> bool:
    if is_line(node) or is_given(node):
        return True
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ()) or node.target in LOGIC
    can = is_pointwise or keeps_values(node)
    return can and all(map(can_take_rows, node.all_input_nodes))


def find_masks(trace: Trace) -> dict[Node, list[Node]]:
    """Each mask that is cheap to look at, with the attentions that read it."""
    readers: dict[Node, list[Node]] = {}
    for node in trace.module.graph.find_nodes(op="call_function", target=ATTENTION):
        arguments = get_arguments(node)
        if isinstance(mask := arguments.get("attn_mask"), Node) and not arguments.get("is_causal"):
            readers.setdefault(mask, []).append(node)
    return {
        mask: nodes
        for mask, nodes in readers.items()
        if get_value(mask).dtype == torch.bool
        and can_take_rows(mask)
        and not any(
            get_storage(x) in trace.written
            or torch.Tag.nondeterministic_seeded in getattr(x.target, "tags", ())
            or any(tensor.is_floating_point() for tensor in list_tensors(x))
            for x in list_ancestors([mask])
        )
    }


def take_rows(node: Node, rows: slice, compute: Callable[[Node], Any]) -> Any:
    if is_line(node) or is_given(node):
        value = compute(node)
        has_rows = isinstance(value, Tensor) and value.ndim > 1 and value.shape[-2] > 1
        return value[..., rows, :] if has_rows else value
    if keeps_values(node):
        return take_rows(node.all_input_nodes[0], rows, compute)
    args, kwargs = map_arg((node.args, node.kwargs), lambda x: take_rows(x, rows, compute))
    target: Any = node.target
    return target(*args, **kwargs)


def judge(mask: Node, n_queries: int, n_keys: int, compute: Callable[[Node], Any]) -> str | None:
    """Gives "open" if it hides nothing, and "causal" if it hides just the later keys."""
    kinds = {"open", "causal"} if n_queries == n_keys else {"open"}
    keys = torch.arange(n_keys, dtype=torch.int32, device=get_value(mask).device)
    for start in range(0, n_queries, ROWS):
        shown = take_rows(mask, rows := slice(start, start + ROWS), compute)
        if "open" in kinds and not shown.all():
            kinds.remove("open")
        if "causal" in kinds and (shown != (keys <= keys[rows, None])).any():
            kinds.remove("causal")
        if not kinds:
            return None
    return max(kinds)


def find_grouped(node: Node) -> Node | None:
    """The keys or values whose heads `node` repeats, as transformers does for a mask's sake."""
    steps = [node]
    for targets in ([aten.reshape.default], [aten.expand.default], [aten.unsqueeze.default]):
        while steps[-1].target is aten.slice.Tensor and steps[-1].args[2:] == (0, 2**63 - 1):
            steps[-1] = steps[-1].all_input_nodes[0]
        if steps[-1].target not in targets:
            return None
        steps.append(steps[-1].all_input_nodes[0])
    whole, repeated, _raised, own = ([*map(str, get_value(x).shape)] for x in steps)
    fits = len(own) == len(whole) == 4 and steps[2].args[1] == 2 and len(repeated) == 5
    same = own == repeated[:2] + repeated[3:] and own[::2] == whole[::2]
    return steps[3] if fits and same and own[3] == whole[3] else None


def unmask(trace: Trace, attention: Node, kind: str) -> dict[str, Any]:
    arguments: dict[str, Any] = get_arguments(attention)
    arguments |= {"attn_mask": None, "is_causal": kind == "causal"}
    key, value = find_grouped(arguments["key"]), find_grouped(arguments["value"])
    if key is None or value is None or arguments.get("dropout_p"):
        return arguments
    reads = (key, value, arguments["key"], arguments["value"])
    is_steady = not set(map(get_storage, reads)) & trace.written
    is_alike = str(get_value(key).shape[1]) == str(get_value(value).shape[1])
    grouped = {"key": key, "value": value, "enable_gqa": True}
    return arguments | grouped if is_steady and is_alike else arguments
