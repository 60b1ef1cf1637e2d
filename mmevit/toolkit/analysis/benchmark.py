"""Time backbones in turn within one run, so that a noisy machine slows them all alike."""

import copy
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from ...compat.profiling import gpu_busy_seconds, peak_bytes
from ...compat.singletons import separate_singletons
from ...utils.console import progress
from ..inference.timing import seconds_of
from .peers import build_detector
from .workloads import STEP_SHAPES, single_pass, training_steps


class Case(NamedTuple):
    scope: str
    mode: str
    precision: str
    size: tuple[int, int]
    batch: int

    def __str__(self) -> str:
        height, width = self.size
        return f'{self.scope}, {self.mode}, {self.precision}, {self.batch}x{height}x{width}'


def measure(names: Sequence[str], case: Case, repeats: int, device: str) -> list[dict[str, Any]]:
    """Return a record for each model, as benchmark.json holds it.

    `spread` is the range of the timings as a fraction of their median, `macs` counts a backbone's
    multiply-accumulates, and `busy_share` is the fraction of the time in which a GPU is busy.
    """
    torch.manual_seed(0)
    records = {name: {'model': name, **case._asdict()} for name in names}
    steps = len(STEP_SHAPES) if case.scope == 'step' else 1
    with tempfile.TemporaryDirectory() as folder, separate_singletons():
        detectors = {name: build_detector(name).to(device) for name in names}
        runs = {name: _workload(detectors[name], name, case, device, folder) for name in names}
        for name in names:
            try:
                records[name]['peak_bytes'] = peak_bytes(runs[name], device)  # also the warm-up
            except torch.cuda.OutOfMemoryError:
                records[name]['out_of_memory'] = True
                del runs[name]
        timings: dict[str, list[float]] = {name: [] for name in runs}
        for name in progress([*runs] * repeats, str(case)):
            timings[name].append(seconds_of(runs[name], device) / steps)
        for name, seconds in timings.items():
            middle, on_gpu = median(seconds), device.startswith('cuda')
            records[name].update(
                seconds=seconds,
                median=middle,
                spread=(max(seconds) - min(seconds)) / middle,
                macs=_macs(detectors[name].backbone, case) if case.scope == 'backbone' else None,
                busy_share=gpu_busy_seconds(runs[name]) / steps / middle if on_gpu else None,
            )
    return list(records.values())


def _macs(backbone: Any, case: Case) -> int:
    """Count the multiply-accumulates. A backward pass has twice as many as a forward pass."""
    shapes_only = copy.deepcopy(backbone).to('meta')
    with FlopCounterMode(display=False) as counter:
        shapes_only(torch.empty(case.batch, 3, *case.size, device='meta'))
    return counter.get_total_flops() // 2 * (3 if case.mode == 'training' else 1)


def _workload(detector: Any, name: str, case: Case, device: str, folder: str) -> Callable[[], None]:
    if case.scope == 'step':
        is_ours = name.startswith('evit') and not name.endswith('-stock')
        own_folder = os.path.join(folder, name)
        return training_steps(detector, case.size, case.batch, case.precision, is_ours, own_folder)
    images = torch.randn(case.batch, 3, *case.size, device=device)
    return single_pass(detector, images, case.scope, case.mode, case.precision)


def matmul_rate(precision: str, device: str) -> float:
    """Return the peak multiply-accumulates per second, in a large matrix product."""
    dtype = torch.bfloat16 if precision == 'bf16' else torch.float32
    side, seconds = 128, 0.0
    while seconds < 0.05 and side < 8192:
        side *= 2
        a = torch.randn(side, side, device=device).to(dtype)
        seconds = min(seconds_of(partial(torch.matmul, a, a), device) for _ in range(3))
    return side**3 / seconds
