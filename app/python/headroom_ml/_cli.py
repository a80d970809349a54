"""Running headroom-cli, which does all the planning."""

import gettext
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).parent
BUDGET_NOT_MET = 3

Budget = int | str | None

_ = gettext.translation("headroom", HERE / "share" / "locale", fallback=True).gettext


class HeadroomError(RuntimeError):
    """Headroom could not do what was asked."""


class BudgetError(HeadroomError):
    """No plan meets the budget. `least` is the smallest that can be met, in bytes."""

    def __init__(self, message: str, least: int = 0) -> None:
        super().__init__(message)
        self.least = least


def run(*arguments: object) -> dict[str, Any]:
    program = os.environ.get("HEADROOM_CLI", HERE / "bin" / "headroom-cli")
    command = [str(part) for part in (program, *arguments, "--json")]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise HeadroomError(_("Cannot run headroom-cli: %s") % error) from None
    if done.returncode not in (0, BUDGET_NOT_MET):
        raise HeadroomError(done.stderr.decode(errors="replace").strip() or str(done.returncode))
    answer: dict[str, Any] = json.loads(done.stdout)
    return answer


def describe_device(device: torch.device) -> list[str]:
    if device.type == "cuda":
        return [f"--card={torch.cuda.get_device_properties(device).total_memory}"]
    return [f"--threads={torch.get_num_threads()}"]


def read_budget(budget: Budget) -> int | float | str | None:
    """Bytes, a share from 0 to 1, "min", or None."""
    text = str(budget).strip().lower()
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *(%|b?|([kmgt])(i?)(b?))", text)
    if budget is None or text == "min":
        return budget and text
    least = 1 if match and match[2] in ("", "b") else 1e-9
    if match is None or not least <= float(match[1]) <= (100 if match[2] == "%" else 2**62):
        raise ValueError(
            _(
                "A budget is a number of bytes, a size such as 600MiB, a share such as 20%%, or "
                "min; not %r"
            )
            % (budget,)
        )
    if match[2] == "%":
        return float(match[1]) / 100
    base = 1000 if match[5] and not match[4] else 1024
    return int(float(match[1]) * base ** " kmgt".index(match[3] or " "))
