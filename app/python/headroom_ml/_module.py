"""Changing a module in place: only its forward method is replaced, on the instance."""

import types
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.nn import Module

from ._cli import Budget, HeadroomError, _, read_budget
from ._graph import is_in_checkpoint
from ._inspect import Report
from ._ledger import Ledger

AnyModule = TypeVar("AnyModule", bound=Module)

# Methods such as generate() and decode() call a part of the module directly. So each part that has
# this share of the parameters gets a plan too, when it is called from outside the whole.
LEAST_SHARE = 0.2


class PlannedForward:
    def __init__(self, module: Module, ledger: Ledger, own: Callable[..., Any] | None) -> None:
        self.module, self.ledger = module, ledger
        self.own = own  # what the instance had in place of its class's method

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.own or types.MethodType(type(self.module).forward, self.module)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or torch._C._is_tracing() or is_in_checkpoint():
            if self.own is not None:
                return self.own(*args, **kwargs)
            return type(self.module).forward(self.module, *args, **kwargs)
        return self.ledger.call(self.__wrapped__, args, kwargs)


def count_parameters(module: Module) -> int:
    return sum(x.numel() for x in module.parameters() if not torch.nn.parameter.is_lazy(x))


def apply(model: AnyModule, budget: Budget = None) -> AnyModule:
    """Makes `model` compute the same in less memory, in place, and returns it.

    `budget` limits the memory beyond the weights and their gradients: bytes, a size such as
    "600MiB", a share such as "20%", "min", or None for a plan that costs little time. The model
    plans when it meets new sizes, and that call raises BudgetError if the budget cannot be met.
    """
    if not isinstance(model, Module):
        raise TypeError(_("Headroom takes a torch.nn.Module, not %s") % type(model).__name__)
    ledger = Ledger(read_budget(budget))
    least = max(LEAST_SHARE * count_parameters(remove(model)), 1)
    for part in model.modules():
        is_block = type(part).forward is not Module.forward and any(
            True for _part in part.children()
        )
        if part is model or (is_block and count_parameters(part) >= least):
            vars(part)["forward"] = PlannedForward(part, ledger, vars(part).get("forward"))
    return model


def remove(model: AnyModule) -> AnyModule:
    """Undoes apply(), and returns the model."""
    for part in model.modules():
        if isinstance(planned := vars(part).get("forward"), PlannedForward):
            del vars(part)["forward"]
            if planned.own is not None:
                vars(part)["forward"] = planned.own
    return model


def report(model: Module) -> Report:
    """What apply() has planned so far, for the graph that needed most, and what it could not."""
    planned = vars(model).get("forward")
    if not isinstance(planned, PlannedForward):
        raise HeadroomError(_("Call apply() on the model first"))
    return Report.of_ledger(planned.ledger)
