"""Resampling to another size."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from . import Floats, Ints


def find_sources(
    size: int, length: int, scale: float, mode: str, crop: Floats, opset: int
) -> Tensor:
    """Where each of a resized axis's `length` positions lies among the input's `size`."""
    at = torch.arange(length, dtype=torch.float32)
    if mode == "tf_crop_and_resize":
        share = at.double() / (length - 1) if length > 1 else at.double() + 0.5
        return ((crop[0] + share * (crop[1] - crop[0])) * (size - 1)).float()
    if mode == "asymmetric":
        return at / scale
    if mode == "align_corners":
        return at * (size - 1) / max((scale * size if opset >= 19 else length) - 1, 1)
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
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: str = "stretch",
    axes: Ints = (),
    opset: int,
) -> Tensor:
    if opset < 11:
        scales, coordinate_transformation_mode = roi, "asymmetric"
    axes, crops = axes or range(x.ndim), coordinate_transformation_mode == "tf_crop_and_resize"
    if sizes:
        scales = [length / max(x.shape[axis], 1) for length, axis in zip(sizes, axes, strict=True)]
        if keep_aspect_ratio_policy != "stretch":
            scales = [(min if keep_aspect_ratio_policy == "not_larger" else max)(scales)] * len(
                axes
            )
            sizes = [int(scales[0] * x.shape[axis] + 0.5) for axis in axes]
    repeats = (mode, nearest_mode, coordinate_transformation_mode) == (
        "nearest",
        "floor",
        "asymmetric",
    )
    if (
        repeats
        and x.ndim == 4
        and x.is_floating_point()
        and x.numel()
        and list(axes) == [0, 1, 2, 3]
    ):
        factors = [int(scale) for scale in scales or ()]
        if factors == list(scales or ()) and factors[:2] == [1, 1] and set(factors) <= {1, 2, 4, 8}:
            resized: Tensor = F.interpolate(x, [x.shape[2] * factors[2], x.shape[3] * factors[3]])
            return resized
    outside = x.new_zeros((), dtype=torch.bool)
    for i, (axis, scale) in enumerate(zip(axes, scales or (), strict=True)):
        size, along = x.shape[axis], [-1] + [1] * (x.ndim - 1 - axis % x.ndim)
        length = sizes[i] if sizes else int(torch.tensor(scale) * size)
        crop = list(roi[i :: len(axes)]) if crops and roi else [0, 1]
        if length == 0 or (scale == 1 and crop == [0, 1]):
            x = x.narrow(axis, 0, length)
            continue
        at = find_sources(size, length, scale, coordinate_transformation_mode, crop, opset).to(
            x.device
        )
        if crops:
            outside = outside | ((at < 0) | (at > size - 1)).reshape(along)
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
        pairs = zip(taps.long().clamp(0, size - 1), weights / weights.sum(0), strict=True)
        parts = (x.index_select(axis, tap) * weight.reshape(along) for tap, weight in pairs)
        x = sum(parts, x.new_zeros(())).to(x.dtype)
    return x.masked_fill(outside, extrapolation_value) if crops else x


def upsample(x: Tensor, scales: Floats, *, mode: str = "nearest") -> Tensor:
    return resize(x, scales, mode=mode, opset=10)
