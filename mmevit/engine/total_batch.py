"""Reach a recipe's total batch on any number of processes, by accumulating gradients."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from mmengine.config import Config
from mmengine.hooks import ParamSchedulerHook

from ..config.locations import datasets
from ..utils.errors import check_positive


class Batches(NamedTuple):
    size: int  # images in one pass of one process
    passes: int  # before each step of the optimizer


def follows_recipe(cfg: Config) -> bool:
    """Whether it trains on the data that its `recipe` is for. A child on its own data does not."""
    wanted, found = (cfg.get('recipe') or {}).get('dataset'), list(datasets(cfg, 'train'))
    if not wanted or len(found) != 1:
        return False
    return all(found[0].get(key) == value for key, value in wanted.items())


def wanted_total(cfg: Config) -> int | None:
    """None leaves the batch as the config's loader and optimizer have it."""
    if 'total_batch_size' in cfg:
        if cfg.total_batch_size is not None:
            check_positive('total_batch_size', cfg.total_batch_size)
        return cfg.total_batch_size
    if 'accumulative_counts' in (cfg.get('optim_wrapper') or {}) or not follows_recipe(cfg):
        return None
    return cfg.recipe.total_batch_size


def divide_batch(total: int, processes: int, largest: int) -> Batches:
    """The largest batch that makes up the total, or else what comes closest to it."""
    for size in range(largest, 0, -1):
        if total % (size * processes) == 0 and (size >= largest / 2 or size * processes == total):
            return Batches(size, total // (size * processes))
    count = math.ceil(total / (largest * processes))
    return Batches(max(round(total / (count * processes)), 1), count)


def counted_in_steps(scheduler: Any, epoch_length: int, last: int) -> Any:
    """A scheduler's config, with the lengths that mmengine would count in batches."""
    if isinstance(scheduler, list):
        return [counted_in_steps(each, epoch_length, last) for each in scheduler]
    if not isinstance(scheduler, Mapping):
        return scheduler
    if scheduler.get('convert_to_iter_based'):
        return {'epoch_length': epoch_length, **scheduler}
    return scheduler if scheduler.get('by_epoch', True) else {'end': last, **scheduler}


class SchedulerByStepsHook(ParamSchedulerHook):
    """Moves the schedule on with each step of the optimizer, and not with each batch."""

    def after_train_iter(self, runner: Any, *args: Any, **options: Any) -> None:
        if runner.optim_wrapper.should_update():
            super().after_train_iter(runner, *args, **options)
