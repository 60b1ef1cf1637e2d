"""Peak tensor memory. torch has a counter for CUDA, and for the CPU only the profiler's events."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile


def peak_bytes(run: Callable[[], object], device: str) -> int:
    """The most memory that a call holds at once, beyond what was held before it."""
    if device.startswith('cuda'):
        before = torch.cuda.memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        run()
        return torch.cuda.max_memory_allocated(device) - before
    profiler: Any = profile(activities=[ProfilerActivity.CPU], profile_memory=True)
    with profiler:
        run()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == '[memory]']
    events.sort(key=lambda e: e.start_ns() if hasattr(e, 'start_ns') else e.start_us())
    return max(accumulate(event.nbytes() for event in events), default=0)
