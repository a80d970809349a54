"""An output that is computed only if someone reads it, as the logits beside a loss seldom are."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ._cli import HeadroomError, _

# These are answered without the values.
DESCRIPTIONS = (
    *(getattr(Tensor, name).__get__ for name in ("shape", "dtype", "device", "ndim", "layout")),
    *(Tensor.size, Tensor.dim, Tensor.numel, Tensor.is_floating_point, Tensor.__len__),
)


class Recipe:
    def __init__(self, compute: Callable[..., Tensor], sources: Sequence[Tensor]) -> None:
        self.compute = compute
        self.sources = list(sources)
        self.versions = [x._version for x in sources]
        self.value: Tensor | None = None

    def keep_weights(self) -> None:
        """An optimiser is about to change them."""
        for i, source in enumerate(self.sources):
            if source.requires_grad and source.is_leaf and source._version == self.versions[i]:
                with torch.enable_grad():
                    self.sources[i] = source.clone()
                self.versions[i] = self.sources[i]._version

    def get(self) -> Tensor:
        if self.value is not None:
            return self.value
        if self.versions != [x._version for x in self.sources]:
            raise HeadroomError(
                _(
                    "This output is computed when it is first read, and a tensor that it needs has "
                    "changed since. Read it before that tensor changes."
                )
            )
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(self.sources[0].device.type, enabled=False),
        ):
            self.value = self.compute(*self.sources)
        self.sources = []
        return self.value


def keep_weights_after_backward(recipe: "weakref.ref[Recipe]") -> Callable[[Tensor], None]:
    def keep() -> None:
        if (alive := recipe()) is not None:
            alive.keep_weights()

    return lambda gradient: torch.autograd.Variable._execution_engine.queue_callback(keep)


class Deferred(Tensor):
    recipe: Recipe

    @staticmethod
    def __new__(
        cls: Any,
        shape: Sequence[int],
        dtype: torch.dtype,
        device: torch.device,
        compute: Callable[..., Tensor],
        sources: Sequence[Tensor],
        losses: Sequence[Tensor],
    ) -> "Deferred":
        self: Deferred = Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=device)
        self.recipe = Recipe(compute, sources)
        for loss in losses:
            loss.register_hook(keep_weights_after_backward(weakref.ref(self.recipe)))
        return self

    @classmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in DESCRIPTIONS:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **(kwargs or {}))
        return cls.__torch_dispatch__(function, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(cls, lambda x: x.recipe.get(), (args, kwargs or {}))
        return function(*args, **kwargs)
