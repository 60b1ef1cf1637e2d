"""What this machine is, and what it can do."""

import os
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import torch
from mmengine.device import get_device

from .console import warn
from .errors import InputError

MOST_WORKERS = 12
SHARED_MEMORY = '/dev/shm'
CUDA_BUILDS = ((13, 0), (12, 6), (11, 8))  # of torch; each runs on any driver of its major version


def choose_device(device: object = None) -> str:
    """The named device if it exists, or by default the best one."""
    if device is None:
        check_gpu_is_usable()
        return get_device()
    try:
        torch.empty(0, device=str(device))
    except (AssertionError, ImportError, RuntimeError):
        raise InputError(f'This machine has no device {device!r}; see `mmevit env`.') from None
    return str(device)


def describe_device(device: str, count: int = 1) -> str:
    """`count` is the number of GPUs in use."""
    if device == 'cuda':
        return f'cuda: {count} x {torch.cuda.get_device_name()}'
    if device != 'cpu':
        return device
    return (
        f'cpu: {_cpu_info("model name") or platform.machine()}, '
        f'{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} thread(s)'
    )


def _cpu_info(field: str) -> str:
    info = Path('/proc/cpuinfo')
    found = re.search(rf'^{field}\s*: (.*)', info.read_text(), re.M) if info.exists() else None
    return found[1] if found else ''


def _cpu_has_any(*flags: str) -> bool:
    listed = _cpu_info('(?:flags|Features)').split()  # on x86, and on Arm
    return any(flag in listed for flag in flags)


@cache
def cpu_has_bf16() -> bool:
    """oneDNN's own answer is yes on any AVX-512 CPU, also where it only emulates bf16."""
    return torch.backends.mkldnn.is_available() and _cpu_has_any('avx512_bf16', 'bf16')


@cache
def cpu_has_amx() -> bool:
    """Whether it has Intel's matrix units, which torch's fused attention uses."""
    return _cpu_has_any('amx_bf16')


def cpu_has_vnni() -> bool:
    """Whether it has instructions for sums of 8-bit products."""
    return _cpu_has_any('avx512_vnni', 'avx_vnni', 'asimddp')


@cache
def cpu_prefers_onednn() -> bool:
    """MKL leaves AVX-512 unused on AMD, where oneDNN's fp32 products are over twice as quick."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == 'AVX512'
    is_amd = _cpu_info('vendor_id') == 'AuthenticAMD'
    return is_amd and has_avx512 and torch.backends.mkldnn.is_available()


def gains_from_amp(device: str) -> bool:
    """mmengine has no mixed precision for Apple's GPUs."""
    return device.startswith('cuda') or (device == 'cpu' and cpu_has_bf16())


def loader_workers(device: str, samples_an_epoch: int, batch_bytes: int) -> int:
    """On a CPU they would only take cores from the network."""
    starts_slowly = sys.platform != 'linux'  # each imports torch, and does so every epoch
    if device == 'cpu' or (starts_slowly and samples_an_epoch < 5000):
        return 0
    cores = len(os.sched_getaffinity(0)) if sys.platform == 'linux' else os.cpu_count() or 1
    # Each holds up to three batches in shared memory, of which Docker gives 64 MB.
    room = shutil.disk_usage(SHARED_MEMORY).free if os.path.isdir(SHARED_MEMORY) else 2**40
    return min(cores, MOST_WORKERS, room // (4 * batch_bytes))


def warn_if_bf16_is_emulated(device: str) -> None:
    if device == 'cpu' and not cpu_has_bf16():
        warn('This CPU has no bf16 instructions, so bf16 is many times slower than fp32 here.')


def check_gpu_is_usable() -> None:
    """torch falls back to the CPU in silence, where a run takes a hundred times as long."""
    is_hidden = os.environ.get('CUDA_VISIBLE_DEVICES') in ('', '-1')
    if torch.cuda.is_available():
        return _check_gpu_has_kernels()
    if is_hidden or not (driver := _driver_cuda_version()):
        return
    built = torch.version.cuda
    if built and int(built.partition('.')[0]) <= driver[0]:
        remedy = 'Check CUDA_VISIBLE_DEVICES, and that the job or container was given the GPU.'
    elif build := next((build for build in CUDA_BUILDS if build[0] <= driver[0]), None):
        remedy = (
            'Run `pip install --force-reinstall torch torchvision '
            f'--index-url https://download.pytorch.org/whl/cu{build[0]}{build[1]}`.'
        )
    else:
        remedy = 'Upgrade the driver.'
    raise InputError(
        f'torch cannot use the NVIDIA GPU: the driver runs CUDA {driver[0]}.{driver[1]}, and torch '
        f'{torch.__version__} is built for {f"CUDA {built}" if built else "the CPU"}. {remedy} '
        'To use the CPU on purpose, set CUDA_VISIBLE_DEVICES=-1.'
    )


def _check_gpu_has_kernels() -> None:
    """A kernel runs on later GPUs of its own generation, and PTX on any later one."""
    major, minor = torch.cuda.get_device_capability()
    built = re.findall(r'(sm|compute)_(\d+)(\d)', ' '.join(torch.cuda.get_arch_list()))
    fits = (
        (int(first), int(second)) <= (major, minor) and (kind == 'compute' or int(first) == major)
        for kind, first, second in built
    )
    if built and not any(fits):
        raise InputError(
            f'torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()} '
            f'(compute capability {major}.{minor}). Install a build that has, from '
            'https://pytorch.org/get-started, or use the CPU with CUDA_VISIBLE_DEVICES=-1.'
        )


def _driver_cuda_version() -> tuple[int, int] | None:
    if not shutil.which('nvidia-smi'):
        return None
    report = subprocess.run(['nvidia-smi'], capture_output=True, text=True, errors='replace')
    found = re.search(r'CUDA (?:UMD )?Version: *(\d+)\.(\d+)', report.stdout)
    return (int(found[1]), int(found[2])) if found and report.returncode == 0 else None
