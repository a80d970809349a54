"""ONNX ops that have no one-line form in PyTorch. An export copies the functions that it calls.

A function is found by its op's name in snake case. Its parameters before `*` are the op's inputs,
and attributes are passed by name. `Ints`, `Floats` and `int` inputs are given as Python values.
`opset`, `n_outputs` and `dtype` (of the first output) are filled in where a function asks.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

Ints = Sequence[int]
Floats = Sequence[float]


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
    if pads[:n] != pads[n:]:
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
    y = torch.convolution(x, weight, None, strides, zeros, dilations, True, zeros, group)
    y = pad_last_axes(y, zeros + (list(output_padding) or zeros))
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
    extra = []
    for axis, (size, width, step) in enumerate(zip(x.shape[2:], reach, strides, strict=True)):
        padded = size + pads[axis] + pads[n + axis]
        more = -(padded - width) % step if ceil_mode else 0
        extra.append(more if padded + more - width < size + pads[axis] else 0)
    x = pad_last_axes(pad_last_axes(x, pads, fill), [0] * n + extra, beyond)
    for axis in range(n):
        x = x.unfold(2 + axis, reach[axis], strides[axis])[..., :: dilations[axis]]
    taps = [x]
    for _ in range(n):
        taps = [tap for part in taps for tap in part.unbind(-1)]
    return taps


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
    low = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    y, *taps = list_taps(x, kernel_shape, strides, pads, dilations, auto_pad, ceil_mode, low, low)
    for tap in taps:
        y = torch.maximum(y, tap)
    return y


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
    window = (kernel_shape, strides, pads, dilations, auto_pad, ceil_mode)
    counts = list_taps(torch.ones_like(x[:1, :1]), *window, count_include_pad, 0)
    zero = x.new_zeros(())
    return sum(list_taps(x, *window, 0, 0), zero) / sum(counts, zero)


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
    return sum(list_taps(x.abs().pow(p), *window, 0, 0), x.new_zeros(())).pow(1 / p)


def global_average_pool(x: Tensor) -> Tensor:
    return x.mean(list(range(2, x.ndim)), keepdim=True)


def global_max_pool(x: Tensor) -> Tensor:
    return x.amax(list(range(2, x.ndim)), keepdim=True)


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
) -> Tensor:
    a, b = a.T if trans_a else a, b.T if trans_b else b
    return torch.addmm(a.new_zeros(()) if c is None else c, a, b, beta=beta, alpha=alpha)


def einsum(*operands: Tensor, equation: str) -> Tensor:
    return torch.einsum(equation, *operands)


def softmax(x: Tensor, *, axis: int = 1, opset: int) -> Tensor:
    if opset >= 13:
        return x.softmax(axis)
    return x.flatten(axis).softmax(-1).reshape(x.shape)


def log_softmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    if opset >= 13:
        return x.log_softmax(-1 if axis is None else axis)
    return x.flatten(1 if axis is None else axis).log_softmax(-1).reshape(x.shape)


def layer_normalization(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Tensor:
    shape = x.shape[axis:]
    if all(item is None or item.shape == shape for item in (scale, bias)):
        return F.layer_norm(x, shape, scale, bias, epsilon)
    return F.layer_norm(x, shape, eps=epsilon) * (1 if scale is None else scale) + (
        0 if bias is None else bias
    )


def rms_normalization(x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    square = wide.square().mean(list(range(axis % x.ndim, x.ndim)), keepdim=True)
    return (wide * (square + epsilon).rsqrt()).to(x.dtype) * scale


def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    channels = [-1] + [1] * (x.ndim - 2)
    return F.layer_norm(x, x.shape[2:], eps=epsilon) * scale.reshape(channels) + bias.reshape(
        channels
    )


def batch_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    return F.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def reduce(x: Tensor, kind: str, axes: Ints | None, keepdims: int, noop: int) -> Tensor:
    axes = [axis % x.ndim for axis in axes] if axes else [] if noop else range(x.ndim)
    y = x.double() if kind in ("mean", "logsumexp") and not x.is_floating_point() else x
    for axis in sorted(axes, reverse=True):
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
    return reduce(x * x, "sum", axes, keepdims, noop_with_empty_axes).sqrt().to(x.dtype)


def reduce_sum_square(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x * x, "sum", axes, keepdims, noop_with_empty_axes)


def reduce_log_sum(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "sum", axes, keepdims, noop_with_empty_axes).log()


def reduce_log_sum_exp(
    x: Tensor, axes: Ints | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return reduce(x, "logsumexp", axes, keepdims, noop_with_empty_axes)


def arg_max(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        return torch.rsub(x.flip(axis).argmax(axis, bool(keepdims)), x.shape[axis] - 1)
    return x.argmax(axis, bool(keepdims))


def arg_min(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        return torch.rsub(x.flip(axis).argmin(axis, bool(keepdims)), x.shape[axis] - 1)
    return x.argmin(axis, bool(keepdims))


def cum_sum(x: Tensor, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    y = (x.flip(axis) if reverse else x).cumsum(axis, dtype=x.dtype)
    if exclusive:
        y = y.roll(1, axis)
        y.narrow(axis, 0, 1).zero_()
    return y.flip(axis) if reverse else y


def top_k(x: Tensor, k: int, *, axis: int = -1, largest: int = 1) -> tuple[Tensor, Tensor]:
    values, positions = x.sort(dim=axis, descending=bool(largest), stable=True)
    return values.narrow(axis, 0, k), positions.narrow(axis, 0, k)


def reshape(x: Tensor, shape: Ints, *, allowzero: int = 0) -> Tensor:
    return x.reshape([size if size or allowzero else x.shape[i] for i, size in enumerate(shape)])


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


def slice_(
    x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    for i, axis in enumerate(axes or range(len(starts))):
        step = steps[i] if steps else 1
        start = max(starts[i], -x.shape[axis]) if step < 0 else starts[i]
        end = None if step < 0 and ends[i] in (2**31 - 1, 2**63 - 1) else ends[i]
        positions = list(range(x.shape[axis])[start:end:step])
        x = x.index_select(axis, torch.tensor(positions, dtype=torch.int64, device=x.device))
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
        x = x.narrow(axis, max(-before, 0), x.shape[axis] + min(before, 0) + min(after, 0))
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
    return x.scatter_reduce(axis, indices, updates, kind)


def scatter(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0) -> Tensor:
    return scatter_elements(x, indices, updates, axis=axis)


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    row = torch.zeros_like(indices[..., 0])
    for size, index in zip(x.shape, indices.unbind(-1), strict=False):
        row = row * size + index % size
    width = math.prod(x.shape[indices.shape[-1] :])
    rows = row.reshape(-1, 1).expand(-1, width)
    flat = x.reshape(-1, width)
    return scatter_elements(flat, rows, updates.reshape(rows.shape), reduction=reduction).view(
        x.shape
    )


def non_zero(x: Tensor) -> Tensor:
    return x.nonzero().T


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


def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    x = x if min is None else x.maximum(torch.as_tensor(min, dtype=x.dtype, device=x.device))
    return x if max is None else x.minimum(torch.as_tensor(max, dtype=x.dtype, device=x.device))


def max_(*operands: Tensor) -> Tensor:
    result = operands[0]
    for operand in operands[1:]:
        result = torch.maximum(result, operand)
    return result


def min_(*operands: Tensor) -> Tensor:
    result = operands[0]
    for operand in operands[1:]:
        result = torch.minimum(result, operand)
    return result


def sum_(*operands: Tensor) -> Tensor:
    return sum(operands[1:], operands[0])


def mean(*operands: Tensor) -> Tensor:
    return sum(operands[1:], operands[0]) / len(operands)


def mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    return a.fmod(b) if fmod else a % b


def bit_shift(a: Tensor, b: Tensor, *, direction: str) -> Tensor:
    return a << b if direction == "LEFT" else a >> b


def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    return x.isneginf() & bool(detect_negative) | x.isposinf() & bool(detect_positive)


def selu(x: Tensor, *, alpha: float = 1.6732632, gamma: float = 1.0507010) -> Tensor:
    return gamma * F.elu(x, alpha)


def shrink(x: Tensor, *, bias: float = 0, lambd: float = 0.5) -> Tensor:
    return torch.where(x.abs() > lambd, x - x.sign() * bias, 0).to(x.dtype)


def random_normal_like(
    x: Tensor, *, mean: float = 0, scale: float = 1, dtype: torch.dtype
) -> Tensor:
    return torch.randn_like(x, dtype=dtype) * scale + mean


def random_uniform_like(
    x: Tensor, *, low: float = 0, high: float = 1, dtype: torch.dtype
) -> Tensor:
    return torch.rand_like(x, dtype=dtype) * (high - low) + low


def quantize_linear(
    x: Tensor, scale: Tensor, zero: Tensor | None = None, *, dtype: torch.dtype
) -> Tensor:
    steps = (x / scale).round() + (0 if zero is None else zero)
    return steps.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


def dequantize_linear(
    x: Tensor, scale: Tensor, zero: Tensor | None = None, *, dtype: torch.dtype
) -> Tensor:
    return ((x.float() - (0 if zero is None else zero.float())) * scale).to(dtype)


def mat_mul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    # CUDA has no integer product, and float64 holds these sums exactly.
    left = a.double() - (0 if a_zero is None else a_zero)
    return (left @ (b.double() - (0 if b_zero is None else b_zero))).int()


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


def unpack_bits(packed: Tensor, bits: int) -> Tensor:
    shifts = torch.arange(0, 8, bits, dtype=torch.uint8, device=packed.device)
    return (packed[..., None] >> shifts & (1 << bits) - 1).flatten(-2)


def mat_mul_n_bits(
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    k: int,
    n: int,
    bits: int = 4,
    block_size: int,
) -> Tensor:
    steps = unpack_bits(packed, bits).reshape(n, -1, block_size).to(x.dtype)
    if zeros is None:
        zeros = x.new_full((n, steps.shape[1]), 1 << bits - 1)
    elif zeros.dtype == torch.uint8:
        zeros = unpack_bits(zeros.reshape(n, -1), bits)[:, : steps.shape[1]]
    weight = (steps - zeros.reshape(n, -1, 1)) * scales.reshape(n, -1, 1)
    return x @ weight.flatten(1)[:, :k].T


def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    *,
    direction: str = "forward",
) -> tuple[Tensor, Tensor, Tensor]:
    zeros = x.new_zeros(len(w), x.shape[1], r.shape[2])
    h, c = (zeros if h is None else h).clone(), (zeros if c is None else c).clone()
    y = x.new_empty(len(x), *zeros.shape)
    for side in range(len(w)):
        driven = x @ w[side].T + (0 if bias is None else bias[side].reshape(2, -1).sum(0))
        for step in range(len(x))[:: -1 if side or direction == "reverse" else 1]:
            enter, leave, forget, new = (driven[step] + h[side] @ r[side].T).chunk(4, -1)
            c[side] = forget.sigmoid() * c[side] + enter.sigmoid() * new.tanh()
            y[step, side] = h[side] = leave.sigmoid() * c[side].tanh()
    return y, h, c


def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: None = None,
    h: Tensor | None = None,
    *,
    direction: str = "forward",
    linear_before_reset: int = 0,
) -> tuple[Tensor, Tensor]:
    size = r.shape[2]
    bias = x.new_zeros(len(w), 6 * size) if bias is None else bias
    h = x.new_zeros(len(w), x.shape[1], size) if h is None else h.clone()
    y = x.new_empty(len(x), *h.shape)
    for side in range(len(w)):
        w_bias, r_bias = bias[side].chunk(2)
        driven = F.linear(x, w[side], w_bias)
        for step in range(len(x))[:: -1 if side or direction == "reverse" else 1]:
            fed = F.linear(h[side], r[side], r_bias)
            update, reset = (driven[step] + fed)[:, :-size].sigmoid().chunk(2, -1)
            if linear_before_reset:
                past = reset * fed[:, -size:]
            else:
                past = F.linear(reset * h[side], r[side, -size:], r_bias[-size:])
            new = (driven[step, :, -size:] + past).tanh()
            y[step, side] = h[side] = (1 - update) * new + update * h[side]
    return y, h
