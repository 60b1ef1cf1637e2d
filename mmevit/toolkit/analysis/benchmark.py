"""Time backbones in turn within one run, so that a noisy machine slows them all alike."""

import copy
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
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


@dataclass
class Measurement:
    peak_bytes: int
    seconds: list[float] = field(default_factory=list)
    busy_share: float | None = None  # the fraction of that time in which a GPU is busy
    macs: int | None = None  # the multiply-accumulates of a backbone's pass

    @property
    def median(self) -> float:
        return median(self.seconds)

    @property
    def spread(self) -> float:
        """The range of the timings, as a fraction of their median."""
        return (max(self.seconds) - min(self.seconds)) / self.median


def measure(
    names: Sequence[str], cases: Sequence[Case], repeats: int, device: str
) -> Iterator[tuple[Case, dict[str, Measurement | None]]]:
    """Yield each case's measurements by model. None means that it ran out of GPU memory."""
    torch.manual_seed(0)
    for case in cases:
        with tempfile.TemporaryDirectory() as folder, separate_singletons():
            detectors = {name: build_detector(name).to(device) for name in names}
            runs = {n: _workload(detectors[n], n, case, device, folder) for n in names}
            results = {name: _warm_up(run, device) for name, run in runs.items()}
            steps = len(STEP_SHAPES) if case.scope == 'step' else 1
            for name in progress([*names] * repeats, str(case)):
                if measurement := results[name]:
                    measurement.seconds.append(seconds_of(runs[name], device) / steps)
            for name, measurement in results.items():
                if measurement and case.scope == 'backbone':
                    measurement.macs = _macs(detectors[name].backbone, case)
                if measurement and device.startswith('cuda'):
                    busy = gpu_busy_seconds(runs[name]) / steps
                    measurement.busy_share = busy / measurement.median
        yield case, results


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


def _warm_up(run: Callable[[], None], device: str) -> Measurement | None:
    try:
        return Measurement(peak_bytes(run, device))
    except torch.cuda.OutOfMemoryError:
        return None


def matmul_rate(precision: str, device: str) -> float:
    """Return the peak multiply-accumulates per second, in a large matrix product."""
    dtype = torch.bfloat16 if precision == 'bf16' else torch.float32
    side, seconds = 128, 0.0
    while seconds < 0.05 and side < 8192:
        side *= 2
        a = torch.randn(side, side, device=device).to(dtype)
        seconds = min(seconds_of(partial(torch.matmul, a, a), device) for _ in range(3))
    return side**3 / seconds
