"""Fit a PyTorch module into less memory, with the same results.

import headroom_ml as hr

hr.apply(model, budget="600MiB")
model(*args, **kwargs)
"""

from ._cli import BudgetError, HeadroomError
from ._inspect import Report, inspect, save, show
from ._ledger import backend
from ._module import apply, remove, report

__all__ = [
    "BudgetError",
    "HeadroomError",
    "Report",
    "apply",
    "backend",
    "inspect",
    "remove",
    "report",
    "save",
    "show",
]
