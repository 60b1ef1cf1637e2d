"""Describe this machine."""

import platform
import re
from pathlib import Path

import torch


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
