"""How long training takes on this machine."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from statistics import median

import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.logging import MMLogger
from mmengine.registry import DATASETS, DefaultScope

from ...compat.singletons import separate_singletons
from ...config.building import build_model
from ...engine.optimizer import fuse_on_cpu
from ...engine.precision import amp_dtype, keep_boxes_in_fp32
from ...utils.machine import cpu_has_bf16

# For a unit of `Recipe.work`: on one core with bf16, on one without, and a guess for a GPU.
SECONDS_WITH_BF16, SECONDS_WITHOUT_BF16, SECONDS_ON_A_GPU = 0.11, 0.22, 0.004
# A machine can stall for some seconds, which the median of too few steps would take for its pace.
FEWEST_STEPS, MOST_STEPS, TIMING_SECONDS = 4, 12, 20


def seconds_for_work(device: str) -> float:
    """The same on every run, so that the same command chooses the same size."""
    if device != 'cpu':
        return SECONDS_ON_A_GPU
    one_core = SECONDS_WITH_BF16 if cpu_has_bf16() else SECONDS_WITHOUT_BF16
    return one_core / torch.get_num_threads() ** 0.7


def time_a_step(cfg: Config, device: str, amp: bool) -> float:
    """Train the config's model for a few steps, loading included. Returns the seconds of one."""
    with separate_singletons(), torch.random.fork_rng(devices=[]):
        MMLogger.get_instance('timing', log_level='ERROR')
        DefaultScope.get_instance('timing', scope_name='mmdet')
        dataset = DATASETS.build(cfg.train_dataloader.dataset)
        batch_size = cfg.train_dataloader.batch_size
        model = build_model(cfg).to(device).train()
        keep_boxes_in_fp32(model)
        settings = fuse_on_cpu(dict(optimizer=dict(type='AdamW', lr=0.0)))['optimizer']
        optimizer = torch.optim.AdamW(model.parameters(), 0.0, fused=settings.get('fused'))

        def step() -> None:
            indices = torch.randint(len(dataset), [batch_size]).tolist()
            batch = pseudo_collate([dataset[index] for index in indices])
            with torch.autocast(torch.device(device).type, amp_dtype()) if amp else nullcontext():
                losses = model(**model.data_preprocessor(batch, True), mode='loss')
            loss, _ = model.parse_losses(losses)
            loss.backward()
            optimizer.step()
            loss.item()  # waits for a GPU

        return usual_seconds(step)


def usual_seconds(step: Callable[[], None]) -> float:
    seconds: list[float] = []
    while len(seconds) < (MOST_STEPS if sum(seconds) < TIMING_SECONDS else FEWEST_STEPS):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return median(seconds[1:])  # the first warms up
