"""Ops that reshape, select or place elements."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from . import Ints
from .reductions import widen


def reshape(x: Tensor, shape: Ints, *, allowzero: int = 0) -> Tensor:
    sizes = [size if size or allowzero else x.shape[i] for i, size in enumerate(shape)]
    if 0 in sizes and -1 in sizes:
        sizes[sizes.index(-1)] = math.prod(filter(None, x.shape)) // -math.prod(filter(None, sizes))
    return x.reshape(sizes)


def transpose(x: Tensor, *, perm: Ints = ()) -> Tensor:
    return x.permute(list(perm or reversed(range(x.ndim))))


def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def squeeze(x: Tensor, axes: Ints | None = None) -> Tensor:
    return x.squeeze(tuple(axes)) if axes else x.squeeze()


def unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def expand(x: Tensor, shape: Ints) -> Tensor:
    sizes = [1] * (x.dim() - len(shape)) + list(shape)
    x = x[(None,) * (len(sizes) - x.dim())]
    return x.expand([-1 if size == 1 else size for size in sizes])


def tile(x: Tensor, repeats: Ints) -> Tensor:
    return x.repeat(list(repeats))


def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return torch.tensor(x.shape[start:end], dtype=torch.int64, device=x.device)


def constant_of_shape(
    shape: Ints, *, value: float = 0, dtype: torch.dtype, device: torch.device
) -> Tensor:
    return torch.full(shape, value, dtype=dtype, device=device)


def range_(
    start: float, limit: float, delta: float, *, dtype: torch.dtype, device: torch.device
) -> Tensor:
    limit = max(limit, start) if delta > 0 else min(limit, start)
    return torch.arange(start, limit, delta, dtype=dtype, device=device)


def one_hot(indices: Tensor, depth: int, values: Tensor, *, axis: int = -1, opset: int) -> Tensor:
    at, depth = indices.long(), int(depth)
    at = torch.where(at < 0, at + depth, at) if opset >= 11 else at
    hot = at[..., None] == torch.arange(depth, device=at.device)
    return values[hot.movedim(-1, axis).long()]


def slice_(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    for i, axis in enumerate(axes or range(len(starts))):
        step = steps[i] if steps else 1
        start = max(starts[i], -x.shape[axis]) if step < 0 else starts[i]
        end = None if step < 0 and ends[i] in (2**31 - 1, 2**63 - 1) else ends[i]
        at = range(x.shape[axis])[start:end:step]
        low, high = sorted((at[0], at[-1])) if at else (0, -1)
        x = x[
            (slice(None),) * (axis % x.ndim) + (slice(low, high + 1, abs(step) if at[1:] else 1),)
        ]
        x = x.flip(axis) if step < 0 else x
    return x


def split(
    x: Tensor, split: Ints | None = None, *, axis: int = 0, n_outputs: int
) -> tuple[Tensor, ...]:
    longest = -(-x.shape[axis] // n_outputs)
    even = [max(min(longest, x.shape[axis] - i * longest), 0) for i in range(n_outputs)]
    return tuple(torch.split(x, list(split or even), axis))


def pad(
    x: Tensor,
    pads: Ints,
    value: float | None = None,
    axes: Ints | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    half = len(pads) // 2
    for i, axis in enumerate(axes or range(half)):
        before, after = pads[i], pads[half + i]
        kept, shape = x.shape[axis] + min(before, 0) + min(after, 0), list(x.shape)
        if kept <= 0:
            shape[axis] += before + after
            x = x.new_full(shape, value or 0)
            continue
        x = x.narrow(axis, max(-before, 0), kept)
        before, after, size = max(before, 0), max(after, 0), x.shape[axis]
        if before + after == 0:
            continue
        at = torch.arange(-before, size + after, device=x.device)
        if mode == "constant":
            x = F.pad(x, [0, 0] * (x.ndim - 1 - axis % x.ndim) + [before, after], value=value)
        elif mode == "reflect" and size > 1:
            x = x.index_select(axis, ((at + size - 1) % (2 * size - 2) - size + 1).abs())
        else:
            x = x.index_select(axis, at % size if mode == "wrap" else at.clamp(0, size - 1))
    return x


def trilu(x: Tensor, k: int = 0, *, upper: int = 1) -> Tensor:
    return x.triu(k) if upper else x.tril(k)


def eye_like(x: Tensor, *, k: int = 0, dtype: torch.dtype) -> Tensor:
    return torch.ones_like(x, dtype=dtype).triu(k).tril(k)


def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return x.gather(axis, indices.long() % x.shape[axis])


def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    batches = [
        torch.arange(size, device=x.device).reshape([-1] + [1] * (indices.ndim - 2 - axis))
        for axis, size in enumerate(x.shape[:batch_dims])
    ]
    return x[(*batches, *indices.long().unbind(-1))]


def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    indices = indices.long() % x.shape[axis]
    if reduction == "none":
        return x.scatter(axis, indices, updates)
    kind = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[reduction]
    return widen(x).scatter_reduce(axis, indices, widen(updates), kind).to(x.dtype)


def scatter(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0) -> Tensor:
    return scatter_elements(x, indices, updates, axis=axis)


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    row = torch.zeros_like(indices[..., 0])
    for size, index in zip(x.shape, indices.unbind(-1), strict=False):
        row = row * size + index % size
    width = math.prod(x.shape[indices.shape[-1] :])
    rows = row.reshape(-1, 1).expand(-1, width)
    flat = x.reshape(math.prod(x.shape[: indices.shape[-1]]), width)
    return scatter_elements(flat, rows, updates.reshape(rows.shape), reduction=reduction).view(
        x.shape
    )


def non_zero(x: Tensor) -> Tensor:
    return x.nonzero().T


def sequence_insert(items: list[Tensor], x: Tensor, position: int | None = None) -> list[Tensor]:
    return [*items, x] if position is None else [*items[:position], x, *items[position:]]


def sequence_erase(items: list[Tensor], position: int = -1) -> list[Tensor]:
    return [*items[:position], *items[position:][1:]]


def split_to_sequence(
    x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1
) -> list[Tensor]:
    if split is None and not keepdims:
        return list(x.unbind(axis))
    if x.shape[axis] == 0 and (split is None or split.ndim == 0):
        return []
    return list(torch.split(x, 1 if split is None else split.tolist(), axis))
