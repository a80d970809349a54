"""Looking at a module's memory, in a script, a notebook or the window."""

import base64
import html
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import tree_leaves, tree_map

from . import _cli
from ._cli import HeadroomError, _
from ._ledger import Ledger

Arguments = Tensor | Sequence[Any]
Keywords = Mapping[str, Any] | None


class Report:
    """The keys of `headroom-cli inspect --json` as attributes, for the module without a plan.

    `untraced` has a sentence on each part that is left out of them. `planned_bytes` is what the
    plan of apply() needs, or None.
    """

    def __init__(self, write: Callable[[Path], None] | None = None, *options: str) -> None:
        self.untraced: list[str] = []
        self.planned_bytes: int | None = None
        self.why = _("Nothing has been traced.")
        self._picture = b""
        if write is None:
            return
        with tempfile.TemporaryDirectory(prefix="headroom-") as folder:
            write(model := Path(folder, "model.pt2"))
            vars(self).update(_cli.run("inspect", model, *options))
            _cli.run("export", model, *options, "--picture=curve", "-o", Path(folder, "curve.svg"))
            self._picture = Path(folder, "curve.svg").read_bytes()

    @classmethod
    def of_ledger(cls, ledger: Ledger) -> "Report":
        plan = max(ledger.plans, key=lambda plan: plan.baseline_bytes, default=None)
        self = cls() if plan is None else cls(plan.program.save, *plan.options)
        self.untraced = list(ledger.untraced)
        self.planned_bytes = max((plan.arena_bytes for plan in ledger.plans), default=None)
        return self

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def _list_sentences(self) -> list[str]:
        if self.planned_bytes is None:
            return [self.why, *self.untraced]
        planned = _("With its plan it needs %.1f MiB.") % (self.planned_bytes / 2**20)
        return [self.why, planned, *self.untraced]

    def __repr__(self) -> str:
        return "\n".join(self._list_sentences())

    def _repr_html_(self) -> str:
        source = "data:image/svg+xml;base64," + base64.b64encode(self._picture).decode()
        picture = f'<img src="{source}" alt="{html.escape(_("Memory over time"))}">'
        sentences = "".join(f"<p>{html.escape(text)}</p>" for text in self._list_sentences())
        return (picture if self._picture else "") + sentences


def find_tensors(value: Any, seen: set[int]) -> Iterator[Tensor]:
    """Also those in objects that PyTorch cannot flatten, such as a key-value cache."""
    for leaf in tree_leaves(value):
        if id(leaf) in seen:
            continue
        seen.add(id(leaf))
        if isinstance(leaf, Tensor):
            yield leaf
        elif hasattr(leaf, "__dict__") and not isinstance(leaf, type | Module):
            yield from find_tensors(vars(leaf), seen)


def export(model: Module, args: Arguments, kwargs: Keywords) -> torch.export.ExportedProgram:
    """With every size open that the model's code allows."""
    # Export would take one tensor that is given twice for one input.
    inputs = (args,) if isinstance(args, Tensor) else tuple(args), dict(kwargs or {})
    positional, named = tree_map(lambda x: x.view_as(x) if isinstance(x, Tensor) else x, inputs)
    shapes: Any = torch.export.ShapesCollection()
    for tensor in filter(torch.is_tensor, tree_leaves((positional, named))):
        shapes[tensor] = [torch.export.Dim.AUTO] * tensor.ndim
    hook = model.register_forward_hook(lambda *call: tuple(find_tensors(call[2], set())))
    try:
        program = torch.export.export(model, positional, named, dynamic_shapes=shapes)
    except Exception as error:
        cause = (str(error) or repr(error)).splitlines()[0]
        raise HeadroomError(_("torch.export cannot trace the model: %s") % cause) from error
    finally:
        hook.remove()
    program.example_inputs = None
    for weights in (program.state_dict, program.constants):
        for name, weight in weights.items():
            if isinstance(weight, Tensor) and (weight.is_floating_point() or weight.nbytes > 1024):
                weights[name] = torch.empty_like(weight, device="meta")
                if isinstance(weight, torch.nn.Parameter):
                    weights[name] = torch.nn.Parameter(weights[name], weight.requires_grad)
    return program


def save(
    model: Module,
    args: Arguments,
    kwargs: Keywords = None,
    path: str | os.PathLike[str] = "model.pt2",
) -> None:
    """Writes the model at these inputs without its weights, for the window and headroom-cli."""
    program = export(model, args, kwargs)
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".headroom-", dir=target.parent) as folder:
        torch.export.save(program, whole := Path(folder, "model.pt2"))
        whole.replace(target)


def inspect_by_running(model: Module, args: Arguments, kwargs: Keywords, train: bool) -> Report:
    ledger = Ledger(None)
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    inputs = (args,) if isinstance(args, Tensor) else tuple(args)
    with torch.random.fork_rng(), torch.set_grad_enabled(train):
        try:
            ledger.call(model, inputs, dict(kwargs or {}))
        finally:
            for name, buffer in buffers.items():
                model.get_buffer(name).detach().copy_(buffer)
    report = Report.of_ledger(ledger)
    report.planned_bytes = None
    return report


def inspect(model: Module, args: Arguments, kwargs: Keywords = None, train: bool = False) -> Report:
    """Where the model's memory goes at these inputs. It runs only if it cannot be traced whole."""
    device = next(model.parameters(), torch.empty(0)).device
    options = ["--runtime=pytorch", *_cli.describe_device(device), *(["--train"] if train else [])]
    try:
        with torch.set_grad_enabled(train):
            program = export(model, args, kwargs)
    except HeadroomError:
        return inspect_by_running(model, args, kwargs, train)
    return Report(lambda path: torch.export.save(program, path), *options)


def show(model: Module, args: Arguments, kwargs: Keywords = None) -> subprocess.Popen[bytes]:
    """Opens the model in Headroom's window, and returns at once."""
    window = shutil.which(os.environ.get("HEADROOM_WINDOW", "headroom"))
    if window is None:
        raise HeadroomError(
            _(
                "Headroom’s window is not installed. Install it, or open the file that save() "
                "writes on a computer that has it."
            )
        )
    # The window's saved plans and recent files name the model, so the file has to stay.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headroom", "shown")
    cache.mkdir(parents=True, exist_ok=True)
    path = Path(tempfile.mkdtemp(dir=cache), f"{type(model).__name__}.pt2")
    save(model, args, kwargs, path)
    process = subprocess.Popen(
        [window, "--runtime=pytorch", path], stdin=subprocess.DEVNULL, start_new_session=True
    )
    threading.Thread(target=process.wait, daemon=True).start()
    return process
