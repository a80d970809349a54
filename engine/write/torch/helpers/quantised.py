"""Quantising, and products of quantised matrices."""

import torch
from torch import Tensor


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
