"""Kernels that torch has but does not make public."""

import torch
from torch import Tensor


def softmax_backward(grad: Tensor, output: Tensor) -> Tensor:
    """Along the last axis, in one pass."""
    return torch._softmax_backward_data(grad, output, -1, output.dtype)


def norms(tensors: list[Tensor]) -> Tensor:
    """The norm of each, in a few launches for all."""
    return torch.stack(torch._foreach_norm(tensors))
