"""Read peak memory and GPU time from the raw events of torch's profiler."""

import os
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile


def peak_bytes(run: Callable[[], object], device: str) -> int:
    """Return the peak memory of a call, beyond what was allocated before it."""
    if device.startswith('cuda'):
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        run()
        return torch.cuda.max_memory_allocated(device) - before
    events = _events(run, activities=[ProfilerActivity.CPU], profile_memory=True)
    events = [e for e in events if e.name() == '[memory]']
    events.sort(key=lambda e: e.start_ns() if hasattr(e, 'start_ns') else e.start_us())
    return max(accumulate(event.nbytes() for event in events), default=0)


def gpu_busy_seconds(run: Callable[[], object]) -> float:
    """Return how long the GPU's kernels and copies take during a call."""
    events = _events(run, activities=[ProfilerActivity.CUDA])
    return sum(
        event.duration_ns() / 1e9 if hasattr(event, 'duration_ns') else event.duration_us() / 1e6
        for event in events
        if event.device_type() == DeviceType.CUDA
    )


def _events(run: Callable[[], object], **options: Any) -> list[Any]:
    os.environ.setdefault('KINETO_LOG_LEVEL', '6')  # or it reports each start and stop
    with profile(**options) as profiler:
        run()
    return profiler.profiler.kineto_results.events()
