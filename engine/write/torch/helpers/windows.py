"""Convolutions and pools."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from . import Ints
from .reductions import get_limits, reduce, widen


def get_pads(x: Tensor, reach: Ints, strides: Ints, pads: Ints, auto_pad: str) -> list[int]:
    """The padding before each spatial axis, and then after each."""
    if not auto_pad.startswith("SAME"):
        return list(pads) or [0] * (2 * len(reach))
    sizes = zip(x.shape[2:], reach, strides, strict=True)
    totals = [max((-(-size // step) - 1) * step + width - size, 0) for size, width, step in sizes]
    before = [(total + (auto_pad == "SAME_LOWER")) // 2 for total in totals]
    return before + [total - first for total, first in zip(totals, before, strict=True)]


def pad_last_axes(x: Tensor, pads: Ints, value: float = 0) -> Tensor:
    half = len(pads) // 2
    pairs = [pads[axis + side] for axis in reversed(range(half)) for side in (0, half)]
    return F.pad(x, pairs, value=value) if any(pairs) else x


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    group: int = 1,
    auto_pad: str = "NOTSET",
) -> Tensor:
    n = x.ndim - 2
    strides, dilations = list(strides) or [1] * n, list(dilations) or [1] * n
    reach = [(size - 1) * gap + 1 for size, gap in zip(weight.shape[2:], dilations, strict=True)]
    pads = get_pads(x, reach, strides, pads, auto_pad)
    if pads[:n] != pads[n:] or 0 in x.shape[2:]:
        x, pads = pad_last_axes(x, pads), [0] * n
    return torch.convolution(x, weight, bias, strides, pads[:n], dilations, False, [0] * n, group)


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    group: int = 1,
    output_padding: Ints = (),
    output_shape: Ints = (),
    auto_pad: str = "NOTSET",
) -> Tensor:
    n = x.ndim - 2
    strides, dilations, zeros = list(strides) or [1] * n, list(dilations) or [1] * n, [0] * n
    # PyTorch takes no empty image, so that gets a position of zeroes, whose share is cut off again.
    added = [int(size == 0) for size in x.shape[2:]]
    y = pad_last_axes(x, zeros + added)
    y = torch.convolution(y, weight, None, strides, zeros, dilations, True, zeros, group)
    ends = zip(output_padding or zeros, added, strides, strict=True)
    y = pad_last_axes(y, zeros + [more - count * step for more, count, step in ends])
    if auto_pad.startswith("SAME") and not output_shape:
        output_shape = [size * step for size, step in zip(x.shape[2:], strides, strict=True)]
    if output_shape:
        totals = [full - size for full, size in zip(y.shape[2:], output_shape[-n:], strict=True)]
        before = [max(total + (auto_pad != "SAME_UPPER"), 0) // 2 for total in totals]
        pads = before + [total - first for total, first in zip(totals, before, strict=True)]
    y = pad_last_axes(y, [-size for size in pads])
    return y if bias is None else y + bias.reshape(-1, *[1] * n)


def list_taps(
    x: Tensor,
    kernel: Ints,
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    auto_pad: str,
    ceil_mode: int,
    fill: float,
    beyond: float,
) -> list[Tensor]:
    """For each position in a pool's kernel, a view of what every window has there."""
    n = len(kernel)
    strides, dilations = list(strides) or [1] * n, list(dilations) or [1] * n
    reach = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilations, strict=True)]
    pads = get_pads(x, reach, strides, pads, auto_pad)
    counts, extra = [], []
    for axis, (size, width, step) in enumerate(zip(x.shape[2:], reach, strides, strict=True)):
        padded = size + pads[axis] + pads[n + axis]
        # As in ONNX Runtime, a window that overhangs by less than a step still counts.
        last = (math.ceil if ceil_mode else math.trunc)((padded - width) / step)
        counts.append(last if ceil_mode and last * step >= size + pads[axis] else last + 1)
        extra.append(max(max(counts[-1] - 1, 0) * step + width - padded, 0))
    x = pad_last_axes(pad_last_axes(x, pads, fill), [0] * n + extra, beyond)
    for axis in range(n):
        x = x.unfold(2 + axis, reach[axis], strides[axis])[..., :: dilations[axis]]
        x = x.narrow(2 + axis, 0, counts[axis])
    taps = [x]
    for _ in range(n):
        taps = [tap for part in taps for tap in part.unbind(-1)]
    return taps


def fits_pool(x: Tensor, kernel: Ints, pads: Ints, dilations: Ints, auto_pad: str) -> bool:
    """Whether PyTorch's own pools take these settings, and mean the same by them."""
    n = x.ndim - 2
    sides = zip(x.shape[2:], kernel, pads or [0] * n, strict=False)
    return (
        x.is_floating_point()
        and x.numel() > 0
        and n <= 3
        and auto_pad == "NOTSET"
        and list(pads[:n]) == list(pads[n:])
        and all(gap == 1 for gap in dilations)
        and all(2 * pad <= size <= length + 2 * pad for length, size, pad in sides)
    )


def max_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Tensor:
    if fits_pool(x, kernel_shape, pads, dilations, auto_pad):
        pool = getattr(F, f"max_pool{x.ndim - 2}d")
        pooled: Tensor = pool(
            x, kernel_shape, strides or 1, pads[: x.ndim - 2] or 0, 1, bool(ceil_mode)
        )
        return pooled
    low = get_limits(x)[0]
    y, *taps = list_taps(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode, low, low)
    for tap in taps:
        y = torch.maximum(y, tap)
    return y


def max_pool_outputs(
    x: Tensor,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    storage_order: int = 0,
) -> tuple[Tensor, Tensor]:
    window, low = (kernel_shape, strides, pads, dilations, auto_pad, ceil_mode), get_limits(x)[0]
    order = [0, 1, *range(2, x.ndim)[:: -1 if storage_order else 1]]
    places = torch.arange(x.numel(), device=x.device).reshape(x.permute(order).shape).permute(order)
    values, positions = list_taps(x, *window, low, low), list_taps(places, *window, -1, -1)
    y, at = values[0], positions[0]
    for value, position in zip(values, positions, strict=True):
        y, at = y.maximum(value), position.where((value > y) | (at < 0), at)
    return y, at


def average_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
) -> Tensor:
    if x.ndim < 5 and not ceil_mode and fits_pool(x, kernel_shape, pads, dilations, auto_pad):
        pool = getattr(F, f"avg_pool{x.ndim - 2}d")
        pooled: Tensor = pool(
            x, kernel_shape, strides or 1, pads[: x.ndim - 2] or 0, False, bool(count_include_pad)
        )
        return pooled
    window = (kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    beyond = count_include_pad and not ceil_mode
    counts = list_taps(torch.ones_like(widen(x[:1, :1])), *window, count_include_pad, beyond)
    first, *taps = list_taps(x, *window, 0, 0)
    return (sum(taps, widen(first)) / sum(counts[1:], counts[0])).to(x.dtype)


def lp_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    p: int = 2,
) -> Tensor:
    window = (kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    first, *taps = list_taps(widen(x).abs().pow(p), *window, 0, 0)
    return sum(taps, first).pow(1 / p).to(x.dtype)


def global_average_pool(x: Tensor) -> Tensor:
    return x.mean(list(range(2, x.ndim)), keepdim=True)


def global_max_pool(x: Tensor) -> Tensor:
    return reduce(x, "amax", range(2, x.ndim), 1, 1)


def conv_integer(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    group: int = 1,
    auto_pad: str = "NOTSET",
) -> Tensor:
    x, weight = x.double() - (0 if x_zero is None else x_zero), weight.double()
    if weight_zero is not None:
        weight = weight - weight_zero.reshape(-1, *[1] * (x.ndim - 1))
    y = conv(
        x, weight, strides=strides, pads=pads, dilations=dilations, group=group, auto_pad=auto_pad
    )
    return y.round().int()
