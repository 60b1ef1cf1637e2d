"""What this machine is, and what it can do."""

import platform
import re
from pathlib import Path

import torch

from .output import warn


def describe_device(device: str) -> str:
    if device == 'cuda':
        return f'cuda: {torch.cuda.device_count()} x {torch.cuda.get_device_name()}'
    if device != 'cpu':
        return device
    info = Path('/proc/cpuinfo')
    name = re.search(r'model name\s*: (.*)', info.read_text()) if info.exists() else None
    return (
        f'cpu: {name[1] if name else platform.machine()}, '
        f'{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads'
    )


def warn_if_bf16_is_emulated(device: str) -> None:
    has_kernels = (
        torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
    if device == 'cpu' and not has_kernels:
        warn('This CPU has no bf16 instructions, so bf16 is many times slower than fp32 here.')
