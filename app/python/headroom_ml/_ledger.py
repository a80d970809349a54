"""The back end for torch.compile, and what it keeps of one module's graphs."""

import itertools
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo import utils
from torch.fx import GraphModule

from ._cli import Budget, _, read_budget
from ._graph import Plan, PlannedGraph

SETTINGS = {"recompile_limit": 64, "accumulated_recompile_limit": 4096, "specialize_float": True}

serials = itertools.count()


def enter(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


class Ledger:
    def __init__(self, budget: int | float | str | None, is_in_pieces: bool = False) -> None:
        self.budget, self.is_in_pieces = budget, is_in_pieces
        self.plans: list[Plan] = []
        self.untraced: list[str] = []
        # PyTorch keeps its graphs, and the sizes that it has seen, with the code.
        code = enter.__code__.replace(co_name=f"enter_{next(serials)}")
        self.entry = torch.compile(types.FunctionType(code, globals()), backend=self.compile)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a module plans anew."""
        return Ledger, (self.budget,)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        before = len(utils.graph_break_reasons), dict(utils.counters["unimplemented"])
        try:
            with torch._dynamo.config.patch(SETTINGS):
                return self.entry(function, args, kwargs)
        finally:
            self.note_breaks(*before)

    def note_breaks(self, first: int, earlier: dict[str, int]) -> None:
        breaks = [(x.reason, x.user_stack[-1:]) for x in utils.graph_break_reasons[first:]]
        told = {reason for reason, _stack in breaks}
        refusals = utils.counters["unimplemented"].items()
        breaks += [(x, []) for x, count in refusals if count > earlier.get(x, 0) and x not in told]
        for reason, stack in breaks:
            place = "".join(f" ({frame.filename}:{frame.lineno})" for frame in stack)
            self.note(_("Not traced: %s") % (reason.splitlines()[0] + place))

    def note(self, sentence: str) -> None:
        if sentence not in self.untraced:
            self.untraced.append(sentence)

    def compile(self, module: GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
        reason = getattr(module, "compile_subgraph_reason", None)
        self.is_in_pieces |= getattr(reason, "graph_break", False)
        try:
            return PlannedGraph(self, module, examples)
        except Exception as error:  # PyTorch's tracing has many of its own
            self.give_up(module, str(error) or repr(error))
            return module.forward

    def give_up(self, module: GraphModule, reason: str) -> None:
        sentence = _("A graph of %(count)d ops runs without a plan: %(reason)s") % {
            "count": sum(node.op.startswith("call") for node in module.graph.nodes),
            "reason": reason.splitlines()[0],
        }
        if sentence not in self.untraced:
            warnings.warn(f"Headroom: {sentence}", stacklevel=1)
        self.note(sentence)


def backend(
    module: GraphModule, examples: Sequence[Any], options: dict[str, Budget] | None = None
) -> Callable[..., Any]:
    """For torch.compile(model, backend="headroom", options={"budget": "600MiB"})."""
    if unknown := set(options or {}) - {"budget"}:
        raise ValueError(_("Headroom has no option %s") % ", ".join(sorted(unknown)))
    budget = read_budget((options or {}).get("budget"))
    # This call cannot tell which graphs belong to one module.
    return Ledger(budget, bool(utils.graph_break_reasons)).compile(module, examples)


# An installed package is found by its entry point, which would clash with this.
if "headroom" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(backend, "headroom")
