"""A loss that is added up in chunks, each of which gives its gradients at once."""

from typing import Any

import torch
from torch import Tensor


def sum_with_gradients(add: Any, found: Any, *arguments: Any) -> Tensor:
    """Runs one chunk and adds its gradients to `found`, so that nothing of it is kept."""
    sources = {id(x): x for x in arguments if isinstance(x, Tensor) and x.requires_grad}
    if not sources or not torch.is_grad_enabled():
        total: Tensor = add(*arguments)
        return total
    for key, source in sources.items():
        if key not in found:
            found[key] = source, source.detach().requires_grad_()
    part: Tensor = add(*(found[id(x)][1] if id(x) in sources else x for x in arguments))
    if part.requires_grad:
        torch.autograd.backward(part, inputs=[found[key][1] for key in sources])
    return part.detach()


def attach_gradients(total: Tensor, found: Any) -> Tensor:
    class Attach(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *sources: Tensor) -> Tensor:
            context.save_for_backward(*[leaf.grad for _, leaf in found.values()])
            found.clear()
            return total.clone()

        @staticmethod
        def backward(context: Any, factor: Tensor) -> Any:
            if torch.is_grad_enabled():
                raise RuntimeError("A loss that is computed in chunks has no second derivative")
            return tuple(None if x is None else x * factor for x in context.saved_tensors)

    attach: Any = Attach.apply
    attached: Tensor = attach(*[pair[0] for pair in found.values()]) if found else total
    return attached


def pick_log_softmax(logits: Tensor, classes: Tensor) -> Tensor:
    """The classes' log-probabilities. The logits' own memory becomes their gradient."""

    class Pick(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, x: Tensor) -> Tensor:
            top = x.amax(1, keepdim=True)
            picked, weights = x.gather(1, classes) - top, x.detach().sub_(top).exp_()
            total = weights.sum(1, keepdim=True)
            context.save_for_backward(weights, total)
            return picked - total.log()

        @staticmethod
        def backward(context: Any, slope: Tensor) -> Any:
            weights, total = context.saved_tensors
            return weights.mul_(-slope / total).scatter_add_(1, classes, slope)

    pick: Any = Pick.apply
    picked: Tensor = pick(logits)
    return picked
