"""Products, softmax and normalisations."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .reductions import widen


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
    # An axis that only one operand has is summed first, in that operand's type.
    if "->" in equation and any(
        equation.count(label) == 1 for label in equation if label.isalpha()
    ):
        return torch.einsum(equation, *[widen(item) for item in operands]).to(operands[0].dtype)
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


def layer_normalization_outputs(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> tuple[Tensor, Tensor, Tensor]:
    axes = list(range(axis % x.ndim, x.ndim))
    mean = widen(x).mean(axes, keepdim=True)
    variance = (x - mean).square().mean(axes, keepdim=True)
    y = layer_normalization(x, scale, bias, axis=axis, epsilon=epsilon)
    return y, mean.float(), (variance + epsilon).rsqrt().float()


def rms_normalization(x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5) -> Tensor:
    wide = widen(x)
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
