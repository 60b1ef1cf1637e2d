"""Kernels that torch has but does not make public."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn


def softmax_backward(grad: Tensor, output: Tensor) -> Tensor:
    """Return the gradient of a softmax along the last axis, in one pass."""
    return torch._softmax_backward_data(grad, output, -1, output.dtype)


def norms(tensors: list[Tensor]) -> Tensor:
    """Return the L2 norm of each tensor, with a few kernel launches for all of them."""
    return torch.stack(torch._foreach_norm(tensors))


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` through oneDNN, where torch would call MKL. It has no gradient."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, 'none', [], '')


def is_counting_flops(module: nn.Module) -> bool:
    """Whether mmengine's or fvcore's FLOP counter, which traces for one size, has hooked it."""
    hooks = module._forward_pre_hooks.values()
    return any(type(hook).__name__ == 'ScopePushHook' for hook in hooks)


def is_intercepted() -> bool:
    """Whether a tool, such as a FLOP counter or `vmap`, is intercepting the operators."""
    return bool(torch._C._len_torch_dispatch_stack()) or torch._C._are_functorch_transforms_active()


def without_cudnn_attention() -> AbstractContextManager:
    """Turn off cuDNN's attention kernel, and leave the other kernels as the user has set them.

    cuDNN builds a plan for each new shape, and a detector's batches keep changing shape.
    """
    if torch.__version__ < '2.5':  # which never chooses cuDNN
        return nullcontext()
    from torch.nn.attention import SDPBackend, sdpa_kernel

    kernels = [getattr(SDPBackend, name) for name in _other_enabled_kernels()]
    return sdpa_kernel(kernels) if kernels else nullcontext()


def _other_enabled_kernels() -> tuple[str, ...]:
    is_enabled = {
        'FLASH_ATTENTION': torch.backends.cuda.flash_sdp_enabled(),
        'EFFICIENT_ATTENTION': torch.backends.cuda.mem_efficient_sdp_enabled(),
        'MATH': torch.backends.cuda.math_sdp_enabled(),
    }
    return tuple(name for name in is_enabled if is_enabled[name])


# This is `torch.compiler.assume_constant_result`, without its slow import of the compiler.
_other_enabled_kernels._dynamo_marked_constant = True  # type: ignore[attr-defined]
