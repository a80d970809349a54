"""Sums, extremes and rankings along axes."""

import math

import torch
from torch import Tensor

from . import Floats, Ints


def widen(x: Tensor) -> Tensor:
    """Half floats are squared and summed in float32."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def get_limits(x: Tensor) -> Floats:
    """The least and the greatest value of the tensor's type."""
    if x.is_floating_point():
        return -math.inf, math.inf
    return (0, 1) if x.dtype == torch.bool else (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)


def reduce(x: Tensor, kind: str, axes: Ints | None, keepdims: int, noop: int) -> Tensor:
    axes = [axis % x.ndim for axis in axes] if axes else [] if noop else range(x.ndim)
    y = x.double() if kind in ("mean", "logsumexp") and not x.is_floating_point() else x
    y = y if kind in ("amax", "amin") else widen(y)
    for axis in sorted(axes, reverse=True):
        if y.shape[axis] == 0 and kind in ("amax", "amin", "mean"):
            nothing = 0 if kind == "mean" else get_limits(y)[kind == "amin"]
            y = y.new_full((*y.shape[:axis], 1, *y.shape[axis + 1 :]), nothing)
        y = getattr(y, kind)(axis, keepdim=bool(keepdims))
    return y.to(x.dtype)


def reduce_sum(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "sum", axes, keepdims, noop_with_empty_axes)


def reduce_mean(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "mean", axes, keepdims, noop_with_empty_axes)


def reduce_max(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "amax", axes, keepdims, noop_with_empty_axes)


def reduce_min(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "amin", axes, keepdims, noop_with_empty_axes)


def reduce_prod(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "prod", axes, keepdims, noop_with_empty_axes)


def reduce_l1(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x.abs(), "sum", axes, keepdims, noop_with_empty_axes)


def reduce_l2(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(widen(x).square(), "sum", axes, keepdims, noop_with_empty_axes).sqrt().to(x.dtype)


def reduce_sum_square(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(widen(x).square(), "sum", axes, keepdims, noop_with_empty_axes).to(x.dtype)


def reduce_log_sum(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(widen(x), "sum", axes, keepdims, noop_with_empty_axes).log().to(x.dtype)


def reduce_log_sum_exp(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "logsumexp", axes, keepdims, noop_with_empty_axes)


def arg_max(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if x.numel() == 0:
        return x.sum(axis, bool(keepdims)).long()
    if select_last_index:
        return torch.rsub(x.flip(axis).argmax(axis, bool(keepdims)), x.shape[axis] - 1)
    return x.argmax(axis, bool(keepdims))


def arg_min(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if x.numel() == 0:
        return x.sum(axis, bool(keepdims)).long()
    if select_last_index:
        return torch.rsub(x.flip(axis).argmin(axis, bool(keepdims)), x.shape[axis] - 1)
    return x.argmin(axis, bool(keepdims))


def cum_sum(x: Tensor, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    y = widen(x.flip(axis) if reverse else x).cumsum(axis).to(x.dtype)
    if exclusive:
        y = y.roll(1, axis)
        y.narrow(axis, 0, min(y.shape[axis], 1)).zero_()
    return y.flip(axis) if reverse else y


def top_k(x: Tensor, k: int, *, axis: int = -1, largest: int = 1) -> tuple[Tensor, Tensor]:
    values, positions = x.sort(dim=axis, descending=bool(largest), stable=True)
    return values.narrow(axis, 0, k), positions.narrow(axis, 0, k)
