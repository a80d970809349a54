"""Recurrent layers."""

import torch.nn.functional as F
from torch import Tensor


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
