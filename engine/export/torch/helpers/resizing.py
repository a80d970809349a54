"""Resampling to another size."""

import math

import torch
from torch import Tensor

from . import Floats, Ints


def find_sources(size: int, length: int, scale: float, mode: str) -> Tensor:
    """Where each of a resized axis's `length` positions lies among the input's `size`."""
    at = torch.arange(length, dtype=torch.float32)
    if mode == "asymmetric":
        return at / scale
    if mode == "align_corners":
        return at * (size - 1) / max(length - 1, 1)
    if mode == "tf_half_pixel_for_nn":
        return (at + 0.5) / scale
    if mode == "pytorch_half_pixel" and length == 1:
        return at
    shift = size / 2 * (1 - length / (scale * size)) if mode == "half_pixel_symmetric" else 0
    return shift + (at + 0.5) / scale - 0.5


def weigh_cubic(distance: Tensor, a: float) -> Tensor:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return torch.where(distance <= 1, near, torch.where(distance < 2, far, 0))


def resize(
    x: Tensor,
    roi: Floats | None = None,
    scales: Floats | None = None,
    sizes: Ints | None = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    antialias: int = 0,
    axes: Ints = (),
    opset: int,
) -> Tensor:
    if opset < 11:
        scales, coordinate_transformation_mode = roi, "asymmetric"
    for i, axis in enumerate(axes or range(x.ndim)):
        size = x.shape[axis]
        scale = sizes[i] / size if sizes else (scales or ())[i]
        length = sizes[i] if sizes else int(torch.tensor(scale) * size)
        if scale == 1:
            continue
        at = find_sources(size, length, scale, coordinate_transformation_mode).to(x.device)
        if mode == "nearest":
            rounding = nearest_mode if opset >= 11 else "floor" if scale > 1 else "ceil"
            at = at + {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
            at = at.ceil() if rounding in ("round_prefer_floor", "ceil") else at.floor()
            x = x.index_select(axis, at.long().clamp(0, size - 1))
            continue
        stretch = max(1 / scale, 1) if antialias else 1
        radius = math.ceil((2 if mode == "cubic" else 1) * stretch)
        taps = at.floor() + torch.arange(1 - radius, radius + 1, device=x.device)[:, None]
        distance = (taps - at).abs() / stretch
        weights = weigh_cubic(distance, cubic_coeff_a) if mode == "cubic" else (1 - distance).relu()
        if exclude_outside:
            weights = weights * (taps >= 0) * (taps < size)
        along = [-1] + [1] * (x.ndim - 1 - axis % x.ndim)
        pairs = zip(taps.long().clamp(0, size - 1), weights / weights.sum(0), strict=True)
        parts = (x.index_select(axis, tap) * weight.reshape(along) for tap, weight in pairs)
        x = sum(parts, x.new_zeros(())).to(x.dtype)
    return x


def upsample(x: Tensor, scales: Floats, *, mode: str = "nearest") -> Tensor:
    return resize(x, scales, mode=mode, opset=10)
