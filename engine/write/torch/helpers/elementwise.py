"""Ops that make each element on its own."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .reductions import widen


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
    return sum(map(widen, operands[1:]), widen(operands[0])).to(operands[0].dtype)


def mean(*operands: Tensor) -> Tensor:
    return (sum(map(widen, operands[1:]), widen(operands[0])) / len(operands)).to(operands[0].dtype)


def div(a: Tensor, b: Tensor) -> Tensor:
    return a.div(b, rounding_mode=None if a.is_floating_point() else "trunc")


def pow_(a: Tensor, b: Tensor) -> Tensor:
    wide = a.double() if b.is_floating_point() and not a.is_floating_point() else a
    return wide.pow(b).to(a.dtype)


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


def swish(x: Tensor, *, alpha: float = 1) -> Tensor:
    return x * (x * alpha).sigmoid()
