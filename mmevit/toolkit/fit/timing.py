"""Measure how long a training step takes on this machine."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import chain, repeat
from statistics import median

import torch
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from ...compat.singletons import separate_singletons
from ...config.building import build_model
from ...engine.optimizer import fuse_on_cpu
from ...engine.precision import amp_dtype, keep_boxes_in_fp32

# A machine can stall for some seconds, and the median of too few steps would measure the stall.
MIN_STEPS, MAX_STEPS = 4, 12


def time_a_step(cfg: Config, device: str, amp: bool, seconds: float) -> float:
    """Train the config's model for about `seconds`. Returns the time of a step, with loading."""
    with separate_singletons(), torch.random.fork_rng(devices=[]):
        MMLogger.get_instance('timing', log_level='ERROR')
        DefaultScope.get_instance('timing', scope_name='mmdet')
        in_process = dict(cfg.train_dataloader, num_workers=0, persistent_workers=False)
        batches = chain.from_iterable(repeat(Runner.build_dataloader(in_process, seed=0)))
        model = build_model(cfg).to(device).train()
        keep_boxes_in_fp32(model)
        optimizer = build_optim_wrapper(model, fuse_on_cpu(cfg.optim_wrapper)).optimizer

        def step() -> None:
            with torch.autocast(torch.device(device).type, amp_dtype()) if amp else nullcontext():
                losses = model(**model.data_preprocessor(next(batches), True), mode='loss')
            loss, _ = model.parse_losses(losses)
            loss.backward()
            optimizer.step()
            loss.item()  # waits for a GPU

        return median_seconds(step, seconds)


def median_seconds(step: Callable[[], None], seconds: float) -> float:
    """The median time of `step`, which is repeated for about `seconds`."""
    times: list[float] = []
    while len(times) < (MAX_STEPS if sum(times) < seconds else MIN_STEPS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return median(times[1:])  # the first is a warm-up
