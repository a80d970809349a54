"""Products, softmax and normalisations."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .reductions import widen


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.linear(x, weight.T, bias)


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


def group_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5
) -> Tensor:
    return torch.group_norm(x, num_groups, scale, bias, epsilon) if x.numel() else x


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


def count_seen_keys(mask: Tensor) -> int:
    seen = mask.view(torch.uint8).amax([0, 1, 2]).nonzero()
    return int(seen[-1]) + 1 if len(seen) else 1


def is_triangle(mask: Tensor) -> bool:
    keys = torch.arange(mask.shape[-1], dtype=torch.int32)
    return mask.shape[-2] == len(keys) and all(
        torch.equal(rows, (keys <= places[:, None]).expand_as(rows))
        for rows, places in zip(mask.split(256, -2), keys.split(256), strict=True)
    )


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *,
    is_causal: int = 0,
    scale: float = 0,
    opset: int,
) -> Tensor:
    n_queries, n_keys = query.shape[2], key.shape[2]
    if 0 in (*query.shape[:3], n_keys):
        return query.new_zeros((*query.shape[:3], value.shape[3]))
    if mask is not None:
        mask = mask[(None,) * (4 - mask.ndim)]
        hidden = False if mask.dtype == torch.bool else -math.inf
        if mask.shape[3] < n_keys and (opset >= 24 or mask.shape[3] != 1):
            mask = F.pad(mask, (0, n_keys - mask.shape[3]), value=hidden)
        # The kernel would copy what is only repeated.
        mask = mask[tuple(slice(None if step else 1) for step in mask.stride())]
        if is_causal:
            shape = (n_queries, n_keys)
            mask = mask.masked_fill(mask.new_ones(shape, dtype=torch.bool).triu(1), hidden)
            is_causal = 0
        # A traced model spells out masks that its own code leaves out. Looking stalls a GPU.
        if type(mask) is Tensor and mask.is_cpu and mask.dtype == torch.bool:
            n_keys = count_seen_keys(mask) if mask.shape[3] > 1 else n_keys
            key, value, mask = key[:, :, :n_keys], value[:, :, :n_keys], mask[..., :n_keys]
            is_causal = n_keys == n_queries == mask.shape[3] and is_triangle(mask)
            mask = None if is_causal or mask.view(torch.uint8).amin([0, 1, 2]).all() else mask
    return F.scaled_dot_product_attention(
        query,
        key,
        value,
        mask if mask is None or mask.dtype == torch.bool else mask.to(query.dtype),
        is_causal=bool(is_causal),
        scale=scale or None,
        enable_gqa=key.shape[1] != query.shape[1],
    )
