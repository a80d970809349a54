"""Turning a graph from torch.compile into ATen calls that depend on no mode."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch._ops import HigherOrderOperator, OpOverload
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from ._cli import _

aten = torch.ops.aten
CHECKPOINT = "tag_activation_checkpoint"


class UntraceableError(Exception):
    """The graph has to run as it is."""


@dataclass
class Trace:
    module: GraphModule
    device: torch.device
    varying: set[Node] = field(default_factory=set)  # those that have a gradient
    written: set[int] = field(default_factory=set)  # storages

    def add(self, before: Node, target: Any, source: Node, value: Tensor, **options: Any) -> Node:
        with self.module.graph.inserting_before(before):
            node = self.module.graph.call_function(target, (source,), options)
        node.meta["val"] = value
        before.replace_input_with(source, node)
        return node


class WithoutCheckpoints(Interpreter):
    """The plan chooses what to recompute."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(target, HigherOrderOperator) and target.name() == CHECKPOINT:
            return WithoutCheckpoints(args[0]).run(*args[1:])
        if isinstance(target, HigherOrderOperator):
            raise UntraceableError(_("it calls %s") % target.name())
        return super().call_function(target, args, kwargs)


def get_value(node: Node) -> Any:
    return node.meta.get("val")


def list_tensors(node: Node) -> list[Tensor]:
    value = get_value(node)
    return [
        x for x in (value if isinstance(value, list | tuple) else [value]) if torch.is_tensor(x)
    ]


def get_storage(node: Node) -> int | None:
    """That of its tensors, if they share one."""
    storages = {int(x.untyped_storage()._cdata) for x in list_tensors(node)}
    return storages.pop() if len(storages) == 1 else None


def list_written(node: Node) -> list[Node]:
    if node.target is aten.batch_norm.default and node.args[5]:
        return [x for x in node.args[3:5] if isinstance(x, Node)]
    if not isinstance(node.target, OpOverload) or node.target is aten.detach_.default:
        return []
    written = [
        x.alias_info is not None and x.alias_info.is_write for x in node.target._schema.arguments
    ]
    name = node.target._schema.name
    if any(written) and (
        any(written[1:])
        or not name.endswith("_")
        or not isinstance(node.args[0], Node)
        or torch.Tag.inplace_view in node.target.tags
    ):
        raise UntraceableError(_("it calls %s") % name)
    return [node.all_input_nodes[0]] if any(written) else []


def check(node: Node, device: torch.device) -> None:
    value = get_value(node)
    if value is not None and free_unbacked_symbols(value):
        raise UntraceableError(
            _("the result of %s has a size that depends on the data") % node.target
        )
    for tensor in list_tensors(node):
        if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
            raise UntraceableError(_("it has a sparse or conjugated tensor"))
        if tensor.device != device and (node.op == "call_function" or tensor.ndim > 0):
            raise UntraceableError(_("it runs on several devices"))
    gives_size = isinstance(value, int | torch.SymInt) and not isinstance(value, bool)
    is_known = isinstance(node.target, OpOverload) or node.target is operator.getitem
    if node.op == "call_function" and not (gives_size or (is_known and list_tensors(node))):
        raise UntraceableError(_("it calls %s") % getattr(node.target, "__name__", node.target))


def add_casts(trace: Trace, node: Node) -> None:
    """Autocast converts an op's floats to the type of its result."""
    key = "AutocastCPU" if trace.device.type == "cpu" else "AutocastCUDA"
    target = node.target
    if not isinstance(target, OpOverload) or not list_tensors(node):
        return
    dtype = list_tensors(node)[0].dtype
    inner = node.target in (aten.cross_entropy_loss.default, aten.einsum.default)
    if not dtype.is_floating_point or not (
        inner or torch._C._dispatch_has_kernel_for_dispatch_key(target.name(), key)
    ):
        return
    for source in node.all_input_nodes:
        value = get_value(source)
        if torch.is_tensor(value) and value.is_floating_point() and value.dtype != dtype:
            cast = trace.add(node, aten._to_copy.default, source, value.to(dtype), dtype=dtype)
            trace.varying |= {cast} if source in trace.varying else set()


def follow_gradients(trace: Trace, node: Node, has_gradients: bool) -> None:
    sources = [x for x in node.all_input_nodes if x in trace.varying]
    written = list_written(node)
    trace.written |= {get_storage(x) or 0 for x in written}
    if node.target is aten.detach_.default and sources:
        raise UntraceableError(_("it calls %s") % node.target)
    if not has_gradients and node.target is not operator.getitem:
        if set(written) & set(sources):
            raise UntraceableError(_("it writes to a tensor that has a gradient"))
        for source in sources:
            trace.add(node, aten.detach.default, source, get_value(source))
    elif sources and node.target is not aten.detach.default:
        if any(x.is_floating_point() or x.is_complex() for x in list_tensors(node)):
            trace.varying.add(node)
        if written and node.target is not aten.batch_norm.default:
            storage = get_storage(written[0])
            trace.varying |= {x for x in trace.module.graph.nodes if get_storage(x) == storage}


def settle_modes(trace: Trace) -> None:
    """Spells out what no_grad and autocast do, and takes their switches away."""
    has_gradients = trains = torch.is_grad_enabled()
    casts = [torch.is_autocast_enabled(trace.device.type)]
    graph = trace.module.graph
    for node in list(graph.nodes):
        name = getattr(node.target, "__name__", "")
        if name == "_set_grad_enabled" and (trains or not node.args[0]):
            has_gradients = node.args[0]
        elif name == "_enter_autocast":
            options = (*node.args, None, True)
            casts.append(bool(options[2]) if options[0] == trace.device.type else casts[-1])
        elif name == "_exit_autocast" and len(casts) > 1:
            casts.pop()
        elif node.op != "output" and node.target is not aten._assert_tensor_metadata.default:
            check(node, trace.device)
            if casts[-1]:
                add_casts(trace, node)
            follow_gradients(trace, node, has_gradients)
    if has_gradients != trains or len(casts) > 1:
        raise UntraceableError(_("it ends within no_grad or autocast"))
    for node in reversed(graph.nodes):
        if node.op == "call_function" and not list_tensors(node) and not node.users:
            graph.erase_node(node)


def trace(module: GraphModule, examples: Sequence[Any]) -> Trace:
    """It must be called while torch.compile calls the back end."""
    tensors = [x for x in examples if isinstance(x, Tensor)]
    mode = torch._guards.detect_fake_mode()
    if mode is None or any(type(x) not in (Tensor, torch.nn.Parameter) for x in tensors):
        raise UntraceableError(_("it is given a subclass of Tensor"))
    fakes = [mode.from_tensor(x) if isinstance(x, Tensor) else x for x in examples]
    device = max(tensors, key=Tensor.numel).device if tensors else torch.device("cpu")
    has_gradients = torch.is_grad_enabled()
    casting = torch.get_autocast_dtype(device.type), torch.is_autocast_enabled(device.type)
    with mode:
        # These put both modes back, wherever the graph stops.
        with torch.set_grad_enabled(has_gradients), torch.autocast(device.type, *casting):
            traced = make_fx(lambda *x: WithoutCheckpoints(module).run(*x), pre_dispatch=True)(
                *fakes
            )
        result = Trace(traced, device)
        for node, example in zip(traced.graph.find_nodes(op="placeholder"), examples, strict=True):
            if has_gradients and isinstance(example, Tensor) and example.requires_grad:
                result.varying.add(node)
        settle_modes(result)
    return result
