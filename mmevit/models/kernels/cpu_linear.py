"""A linear layer whose three products all go through oneDNN."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...compat.kernels import onednn_linear

LARGE_PRODUCT = 2**22  # multiply-adds from which oneDNN is worth its overhead


class OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return onednn_linear(x, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight, needs_bias = ctx.needs_input_grad
        inputs, grads = x.flatten(0, -2), grad.flatten(0, -2).contiguous()
        return (
            onednn_linear(grads, weight.T).view(x.shape) if needs_x else None,
            _transposed_product(grads, inputs) if needs_weight else None,
            grads.sum(0) if needs_bias else None,
        )


def _transposed_product(a: Tensor, b: Tensor) -> Tensor:
    """Return a^T b. oneDNN copies its first operand, so the narrower one goes first."""
    if a.shape[1] <= b.shape[1]:
        return onednn_linear(a.T, b.T)
    return onednn_linear(b.T, a.T).T
