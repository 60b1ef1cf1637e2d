"""Autocast's state, whose functions torch 2.4 renamed."""

import torch


def swap_cuda_dtype(dtype: torch.dtype) -> torch.dtype:
    """Set CUDA's autocast dtype for this thread, and return the previous one."""
    if hasattr(torch, 'set_autocast_dtype'):
        before = torch.get_autocast_dtype('cuda')
        torch.set_autocast_dtype('cuda', dtype)
    else:
        before = torch.get_autocast_gpu_dtype()
        torch.set_autocast_gpu_dtype(dtype)
    return before


def cpu_autocast_is_on() -> bool:
    if hasattr(torch, 'set_autocast_dtype'):
        return torch.is_autocast_enabled('cpu')
    return torch.is_autocast_cpu_enabled()
