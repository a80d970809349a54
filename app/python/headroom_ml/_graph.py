"""One graph from torch.compile, which headroom-cli plans and exports for each range of sizes."""

import math
import runpy
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import sympy
import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from . import _cli, _masks
from ._archive import POSITIONAL, Program, get_formula, write_argument, write_meta
from ._cli import BudgetError, HeadroomError, _
from ._outputs import Outputs, Sizes, count_bytes, evaluate, is_given
from ._trace import UntraceableError, get_storage, get_value, trace

if TYPE_CHECKING:
    from ._ledger import Ledger

MIB = 1 << 20
# A plan serves sizes down to this share of its own, and without a budget up to this multiple.
LEAST_SHARE, MOST_GROWTH = 0.5, 1.5
LEAST_JUDGED_MASK = 1 << 18  # elements

# For each mask that the graph does without, its kind.
Masks = dict[Node, str]


@torch.library.custom_op("headroom::outside", mutates_args=())
def outside(outputs: list[Tensor]) -> Tensor:
    """Stands for the loss that the caller will make of a graph's outputs."""
    return outputs[0].new_zeros((), dtype=torch.float32)


def ask(program: Program, command: str, *options: object) -> dict[str, Any]:
    """Runs headroom-cli on the graph. An export's class comes under the key "model"."""
    with tempfile.TemporaryDirectory(prefix="headroom-") as folder:
        program.save(source := Path(folder, "model.pt2"))
        if command != "export":
            return _cli.run(command, source, *options)
        answer = _cli.run(command, source, "-o", module := Path(folder, "model.py"), *options)
        return answer | {"model": runpy.run_path(str(module))["Model"]}


def is_in_checkpoint() -> bool:
    """The model's own checkpoint will run its code again untraced, and expect the same tensors."""
    hooks = torch._C._autograd._top_saved_tensors_default_hooks(True)
    return hooks is not None and getattr(hooks[0], "__module__", "") == "torch.utils.checkpoint"


@dataclass
class Plan:
    program: Program
    sizes: Sizes
    masks: Masks
    options: list[str]  # of headroom-cli, for its sizes
    arena_bytes: int
    baseline_bytes: int
    model: Any  # the export's class, or None to run the original

    def serves(self, sizes: Sizes, budget: int | float | str | None) -> bool:
        ratios = [int(sizes[symbol]) / int(size) for symbol, size in self.sizes.items()]
        growth = math.prod(max(ratio, 1) for ratio in ratios)
        if self.model is not None and math.prod(ratios) < LEAST_SHARE:
            return False
        # No tensor grows faster than attention's scores do.
        if isinstance(budget, int):
            return self.arena_bytes * growth**2 <= budget
        return growth <= MOST_GROWTH


class PlannedGraph:
    def __init__(self, ledger: "Ledger", module: GraphModule, examples: Sequence[Any]) -> None:
        self.ledger, self.original = ledger, module
        self.trace = trace(module, examples)
        self.plans: list[Plan] = []
        self.lock = threading.Lock()
        graph = self.trace.module.graph
        self.arguments: list[Node] = graph.find_nodes(op="placeholder")
        self.constants = {
            node: getattr(self.trace.module, str(node.target))
            for node in graph.nodes
            if node.op == "get_attr"
        }
        self.program = Program(self.trace)
        # For each symbol: the argument that gives it, and its axis unless that is a number.
        self.symbols: dict[sympy.Expr, tuple[int, int | None]] = {}
        self.inputs: list[Node] = []
        self.dims: dict[sympy.Expr, str] = {}
        self.numbers: list[sympy.Expr] = []
        self.add_inputs(examples)
        hints = [x.node.hint if isinstance(x, torch.SymInt) else x for x in examples]
        self.outputs = Outputs(self.trace, self.read_sizes(hints))
        self.written = [x for x in self.arguments if get_storage(x) in self.trace.written]
        self.add_outputs()
        self.masks = _masks.find_masks(self.trace)

    def add_input(self, name: str, sizes: Sequence[Any]) -> None:
        self.program.add_input(name)
        for axis, size in enumerate(sizes):
            if not get_formula(size).is_Integer:
                self.dims.setdefault(get_formula(size), f"{name}:{axis}")

    def add_inputs(self, examples: Sequence[Any]) -> None:
        """The export takes its device from its first input, and a number as a tensor's length."""
        self.program.tensors["device"] = write_meta(torch.bool, self.trace.device, [])
        self.add_input("device", [])
        numbers = {}
        for index, (node, example) in enumerate(zip(self.arguments, examples, strict=True)):
            value = get_value(node)
            sizes = value.shape if isinstance(value, Tensor) else [value]
            for axis, size in enumerate(sizes):
                if isinstance(size, torch.SymInt) and get_formula(size).is_Symbol:
                    is_axis = isinstance(value, Tensor)
                    self.symbols.setdefault(get_formula(size), (index, axis if is_axis else None))
                    numbers[get_formula(size)] = size
            if not isinstance(value, Tensor):
                continue
            is_weight = isinstance(example, torch.nn.Parameter)
            if is_weight and all(isinstance(size, int) for size in sizes):
                self.program.add_weight(node.name)
            else:
                self.inputs.append(node)
                self.add_input(node.name, sizes)
        for symbol, size in numbers.items():
            if symbol not in self.dims:
                name = f"number.{len(self.numbers)}"
                self.numbers.append(symbol)
                self.program.tensors[name] = write_meta(torch.bool, self.trace.device, [size])
                self.add_input(name, [size])
        for node in self.constants:
            self.program.add_weight(node.name)

    def add_outputs(self) -> None:
        storages = [get_storage(x) for x in self.arguments]
        for node in self.written:
            if node in self.trace.varying or storages.count(get_storage(node)) > 1:
                raise UntraceableError(_("it writes to an input that is shared or has a gradient"))
        trained = [x for x in self.outputs.computed if x in self.trace.varying]
        ends = [x for x in trained if x in self.outputs.losses or x not in self.outputs.before_loss]
        self.held = [x for x in self.outputs.computed if ends and x not in ends]
        self.trains = bool(ends)
        self.has_stand_in = self.trains and (len(ends) > 1 or ends != self.outputs.losses)
        if self.has_stand_in:
            loss = {"as_tensor": {"name": "outside"}}
            self.program.tensors["outside"] = write_meta(torch.float32, self.trace.device, [])
            self.program.add_node("headroom.outside", [("outputs", ends, POSITIONAL)], [loss])
            self.program.outputs.append(loss)
        self.program.outputs += map(write_argument, self.outputs.computed + self.written)

    def read_sizes(self, arguments: Sequence[Any]) -> Sizes:
        return {
            symbol: sympy.Integer(arguments[i] if axis is None else arguments[i].shape[axis])
            for symbol, (i, axis) in self.symbols.items()
        }

    def judge_masks(self, arguments: Sequence[Any], sizes: Sizes) -> Masks:
        values = dict(zip(self.arguments, arguments, strict=True)) | self.constants
        kinds = {}
        for mask, readers in self.masks.items():
            lengths = {
                tuple(
                    evaluate(get_value(x).shape[-2], sizes)
                    for x in reader.args[:2]
                    if isinstance(x, Node)
                )
                for reader in readers
            }
            n_queries, n_keys = lengths.pop()
            if not lengths and n_queries * n_keys >= LEAST_JUDGED_MASK:
                kinds[mask] = _masks.judge(
                    mask, n_queries, n_keys, lambda x: self.outputs.replay(x, values, sizes)
                )
        return {mask: kind for mask, kind in kinds.items() if kind is not None}

    def list_options(self, sizes: Sizes) -> list[str]:
        options = ["--runtime=pytorch", *_cli.describe_device(self.trace.device)]
        options += [f"--dim={name}={size.xreplace(sizes)}" for size, name in self.dims.items()]
        if self.trains:
            options += ["--train"]
            options += [f"--probe={x.name}" for x in self.inputs if x in self.trace.varying]
        return options

    def make_plan(self, sizes: Sizes, masks: Masks) -> Plan:
        program = self.program.change_calls(
            {
                x: _masks.unmask(self.trace, x, kind)
                for mask, kind in masks.items()
                for x in self.masks[mask]
            }
        )
        budget, options = self.ledger.budget, self.list_options(sizes)
        # In training, headroom-cli counts only what the loss needs.
        held = sum(count_bytes(node, sizes) for node in self.held)
        is_strict = isinstance(budget, int) or not self.ledger.is_in_pieces
        if isinstance(budget, float):
            own = ask(program, "inspect", *options)["arena_bytes"] + held
            budget = int(budget * max([own, *(plan.baseline_bytes for plan in self.ledger.plans)]))
        wanted = max(budget - held, 1) if isinstance(budget, int) else budget
        answer = ask(program, "export", *options, *([f"--budget={wanted}"] if wanted else []))
        needed, baseline = answer["arena_bytes"] + held, answer["baseline_arena_bytes"] + held
        if isinstance(budget, int) and min(needed, baseline) > budget and is_strict:
            least = min(needed, baseline)
            figures = {"budget": budget / MIB, "least": math.ceil(least / MIB * 10) / 10}
            message = _(
                "No plan fits %(budget).1f MiB at these sizes; the least is %(least).1f MiB"
            )
            raise BudgetError(message % figures, least)
        # The original would spell its masks out.
        gains = bool(masks) or (
            needed < baseline and not (isinstance(budget, int) and baseline <= budget)
        )
        model = answer["model"] if gains else None
        return Plan(program, sizes, masks, options, needed if gains else baseline, baseline, model)

    def find_plan(self, arguments: Sequence[Any], sizes: Sizes) -> Plan | None:
        if any(size < 1 for size in sizes.values()) or not self.outputs.computed:
            return None
        masks = self.judge_masks(arguments, sizes)
        with self.lock:
            for plan in reversed(self.plans):
                if plan.masks == masks and plan.serves(sizes, self.ledger.budget):
                    return plan
            try:
                plan = self.make_plan(sizes, masks)
            except BudgetError:
                raise
            except HeadroomError as error:
                self.ledger.give_up(self.original, str(error))
                self.outputs.computed = []
                return None
            self.plans.append(plan)
            self.ledger.plans.append(plan)
            return plan

    def run(self, model: Any, arguments: Sequence[Any], sizes: Sizes) -> Any:
        device = self.trace.device
        values = dict(zip(self.arguments, arguments, strict=True)) | self.constants
        # A recomputation has to find a written input as it was.
        given = {
            x.name: value.clone() if x in self.written else value for x, value in values.items()
        }
        weights = {name: given[key] for name, key in (model.trained | model.fixed).items()}
        blank = torch.empty((), dtype=torch.bool, device=device)
        results = model.forward(
            SimpleNamespace(**weights),
            blank,
            *(given[node.name] for node in self.inputs),
            *(blank.expand(int(sizes[symbol])) for symbol in self.numbers),
        )
        results = results[self.has_stand_in :] if isinstance(results, tuple) else [results]
        for node, result in zip(self.outputs.computed + self.written, results, strict=True):
            if is_given(node):
                values[node].detach().copy_(result.detach())
            else:
                values[node] = result
        return self.outputs.assemble(values, sizes)

    def __call__(self, *arguments: Any) -> Any:
        sizes = self.read_sizes(arguments)
        plan = None if is_in_checkpoint() else self.find_plan(arguments, sizes)
        if plan is None or plan.model is None:
            return self.original.forward(*arguments)
        with torch.autocast(self.trace.device.type, enabled=False):
            return self.run(plan.model, arguments, sizes)
