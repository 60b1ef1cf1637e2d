"""Detect the CPU and the GPU, and choose the defaults that suit them."""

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
# torch's CUDA builds, best first, with the range of compute capabilities that each supports.
# A build runs on any driver of its major version or later.
CUDA_BUILDS = {(13, 0): (7.5, 99), (12, 6): (5.0, 9.9), (12, 8): (7.5, 99), (11, 8): (3.7, 9.9)}
# These have the compute capability of a T4, but no tensor cores, and their fp16 can give NaN.
NO_TENSOR_CORES = re.compile(r'GTX 16|MX[45]\d\d|\bT\d{3,4}\b')


def choose_device(device: object = None) -> str:
    """Return the named device if it works, or by default the best one that does."""
    if device is None:
        check_gpu_is_usable()
        # mmengine's InstanceData refuses an Apple GPU's tensors as indices, so detectors crash.
        return 'cpu' if get_device() == 'mps' else get_device()
    try:
        torch.empty(0, device=str(device))
    except (AssertionError, ImportError, RuntimeError):
        raise InputError(f'This machine has no device {device!r}; see `mmevit env`.') from None
    if str(device).startswith('cuda'):
        _check_gpu_has_kernels(str(device))
    return str(device)


def describe_device(device: str, count: int = 1) -> str:
    """Return the device's name for a log. `count` is the number of GPUs in use."""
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
    """MKL leaves AVX-512 unused on AMD, where oneDNN's fp32 products are over twice as fast."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == 'AVX512'
    is_amd = _cpu_info('vendor_id') == 'AuthenticAMD'
    return is_amd and has_avx512 and torch.backends.mkldnn.is_available()


def gains_from_amp(device: str) -> bool:
    """Return whether mixed precision is safe on this device, and faster than fp32."""
    if not device.startswith('cuda'):
        return device == 'cpu' and cpu_has_bf16()
    is_recent = torch.cuda.get_device_capability(device) >= (7, 0)
    return is_recent and not NO_TENSOR_CORES.search(torch.cuda.get_device_name(device))


def loader_workers(device: str, samples_an_epoch: int, batch_bytes: int) -> int:
    """Return the number of data loader workers. On a CPU they would only slow the model down."""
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
    """Refuse a GPU that torch cannot use. torch itself would silently fall back to the CPU."""
    is_hidden = os.environ.get('CUDA_VISIBLE_DEVICES') in ('', '-1')
    if torch.cuda.is_available():
        return _check_gpu_has_kernels('cuda')
    if is_hidden or not (driver := _driver_cuda_version()):
        return
    built = torch.version.cuda
    if built and int(built.partition('.')[0]) <= driver[0]:
        remedy = 'Check CUDA_VISIBLE_DEVICES, and that the job or container was given the GPU.'
    elif build := _cuda_build_for(driver):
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


def _check_gpu_has_kernels(device: str) -> None:
    """A kernel runs on later GPUs of its own generation, and PTX on any later one."""
    major, minor = torch.cuda.get_device_capability(device)
    built = re.findall(r'(sm|compute)_(\d+)(\d)', ' '.join(torch.cuda.get_arch_list()))
    fits = (
        (int(first), int(second)) <= (major, minor) and (kind == 'compute' or int(first) == major)
        for kind, first, second in built
    )
    if built and not any(fits):
        raise InputError(
            f'torch {torch.__version__} has no kernels for the '
            f'{torch.cuda.get_device_name(device)} (compute capability {major}.{minor}). Install '
            'a build that supports it from https://pytorch.org/get-started, or use the CPU with '
            'CUDA_VISIBLE_DEVICES=-1.'
        )


def _cuda_build_for(driver: tuple[int, int]) -> tuple[int, int] | None:
    """Return the best of torch's builds that runs on this driver and has kernels for the GPUs."""
    listed = _nvidia_smi('--query-gpu=compute_cap', '--format=csv,noheader')
    capabilities = [float(line) for line in re.findall(r'^\d+\.\d+$', listed, re.M)]
    for build, (lowest, highest) in CUDA_BUILDS.items():
        if build[0] <= driver[0] and all(lowest <= each <= highest for each in capabilities):
            return build
    return None


def _driver_cuda_version() -> tuple[int, int] | None:
    found = re.search(r'CUDA (?:UMD )?Version: *(\d+)\.(\d+)', _nvidia_smi())
    return (int(found[1]), int(found[2])) if found else None


def _nvidia_smi(*arguments: str) -> str:
    """Return its output, or nothing if it is absent or fails."""
    if not shutil.which('nvidia-smi'):
        return ''
    command = ['nvidia-smi', *arguments]
    report = subprocess.run(command, capture_output=True, text=True, errors='replace')
    return report.stdout if report.returncode == 0 else ''
