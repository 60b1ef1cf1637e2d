"""Time loaded models, and any work on a device."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median

import numpy as np
import torch

TIMED_IMAGES = 10


def time_models(
    models: Mapping[str, Callable], images: Sequence[np.ndarray], repeats: int
) -> dict[str, float]:
    """Return each loaded model's median latency in seconds, from an array to its predictions."""
    seconds: dict[str, list[float]] = {name: [] for name in models}
    for rgb in [images[0], *(list(images) * repeats)]:
        for name, model in models.items():
            seconds[name].append(seconds_of(partial(model, rgb), 'cpu'))  # it returns CPU arrays
    return {name: median(times[1:]) for name, times in seconds.items()}  # the first warms up


def seconds_of(run: Callable[[], object], device: str) -> float:
    def now() -> float:
        if device.startswith('cuda'):
            torch.cuda.synchronize(device)
        return time.perf_counter()

    start = now()
    run()
    return now() - start
