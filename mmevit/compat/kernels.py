"""Kernels that torch has but does not make public."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def softmax_backward(grad: Tensor, output: Tensor) -> Tensor:
    """Along the last axis, in one pass."""
    return torch._softmax_backward_data(grad, output, -1, output.dtype)


def norms(tensors: list[Tensor]) -> Tensor:
    """The norm of each, in a few launches for all."""
    return torch.stack(torch._foreach_norm(tensors))


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` through oneDNN, where torch would call MKL. It has no gradient."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, 'none', [], '')


def is_intercepted() -> bool:
    """Whether a tool, such as a FLOP counter or `vmap`, is watching the operators go by."""
    return bool(torch._C._len_torch_dispatch_stack()) or torch._C._are_functorch_transforms_active()


def without_cudnn_attention() -> AbstractContextManager:
    """cuDNN builds a plan for each new shape, and a detector's batches keep changing shape."""
    if torch.__version__ < '2.5':  # which never chooses it
        return nullcontext()
    from torch.nn.attention import SDPBackend, sdpa_kernel

    kernels = (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH)
    return sdpa_kernel(list(kernels))
