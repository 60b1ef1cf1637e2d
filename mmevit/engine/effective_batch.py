"""Reach a recipe's effective batch size on any number of GPUs, by gradient accumulation."""
# ruff: noqa: SLF001

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from mmengine.config import Config
from mmengine.hooks import ParamSchedulerHook
from mmengine.registry import DATASETS, HOOKS
from mmengine.runner import BaseLoop

from ..config.building import scope_of
from ..config.locations import datasets
from ..utils.errors import InputError, check_positive
from .optimizer import accumulation_of


class Batches(NamedTuple):
    size: int  # the images in one forward pass of one process
    accumulation: int  # the batches in one optimizer step


def target_batch_size(cfg: Config) -> int | None:
    """Return the effective batch size, or None to leave the loader and optimizer as they are."""
    if 'total_batch_size' in cfg:
        if cfg.total_batch_size is not None:
            check_positive('total_batch_size', cfg.total_batch_size)
        return cfg.total_batch_size
    if 'accumulative_counts' in (cfg.get('optim_wrapper') or {}) or not follows_recipe(cfg):
        return None
    return cfg.recipe.total_batch_size


def follows_recipe(cfg: Config) -> bool:
    """Return whether the training data has the classes of the dataset in the config's `recipe`."""
    wanted, found = (cfg.get('recipe') or {}).get('dataset'), list(datasets(cfg, 'train'))
    if not wanted or not found:
        return False
    return all(_class_names(each, cfg) == _class_names(wanted, cfg) for each in found)


def _class_names(dataset: Mapping[str, Any], cfg: Config) -> set[str]:
    """Return the classes that a dataset's config names, or else the default ones of its type."""
    if named := dataset.get('classes') or (dataset.get('metainfo') or {}).get('classes'):
        return set(named)
    kind = dataset.get('type', 'CocoDataset')
    if isinstance(kind, str):
        with DATASETS.switch_scope_and_registry(scope_of(cfg)) as registry:
            kind = registry.get(kind.replace('EViTCocoDataset', 'CocoDataset'))
    return set(getattr(kind, 'METAINFO', {}).get('classes') or ())


def divide_batch(total: int, processes: int, largest: int) -> Batches:
    """Return the largest batch that makes up the total, or else what comes closest to it."""
    for size in range(largest, 0, -1):
        if total % (size * processes) == 0 and (size >= largest / 2 or size * processes == total):
            return Batches(size, total // (size * processes))
    count = math.ceil(total / (largest * processes))
    return Batches(max(round(total / (count * processes)), 1), count)


@HOOKS.register_module()
class EViTEffectiveBatchHook(ParamSchedulerHook):
    """Sets up gradient accumulation, and steps the schedulers only when the optimizer steps.

    It takes the place of ParamSchedulerHook, and works under mmengine's own runner too.
    """

    accumulation = 1  # the batches that the schedule counts as one iteration
    is_applied = False

    def set_up_accumulation(self, runner: Any, total: int | None) -> None:
        """Change the runner's loader, loop, optimizer and schedulers, which are still configs."""
        self.is_applied = True
        if not total:
            return
        loader, loop, wrapper = runner._train_dataloader, runner._train_loop, runner.optim_wrapper
        are_configs = all(isinstance(part, dict) for part in (loader, loop, wrapper))
        if not are_configs or 'optimizer' not in wrapper:
            raise InputError(
                'total_batch_size needs a single optimizer, and a data loader and a train loop '
                'that are given as configs. Set it to None.'
            )
        if wrapper.get('accumulative_counts', 1) != 1:
            raise InputError('total_batch_size and accumulative_counts are both set. Remove one.')
        size, count = divide_batch(total, runner.world_size, loader.get('batch_size', 1))
        self.accumulation = count
        runner.cfg.total_batch_size = total  # a resumed run reads it from the checkpoint
        runner._train_dataloader = {**loader, 'batch_size': size}
        runner.optim_wrapper = {**wrapper, 'accumulative_counts': count}
        if 'max_iters' in loop:
            lengths = {
                key: loop[key] * count for key in ('max_iters', 'val_interval') if key in loop
            }
            runner._train_loop = {**loop, **lengths}
        if count > 1:
            epoch_length = math.ceil(len(runner.train_dataloader) / count)
            last = loop.get('max_iters') or runner.max_epochs * epoch_length
            runner.param_schedulers = _in_steps(runner.param_schedulers, epoch_length, last)

    def before_run(self, runner: Any) -> None:
        """mmengine's runner has built everything by now, so its parts are built again."""
        is_training = isinstance(runner._train_loop, BaseLoop)
        if self.is_applied or not is_training or isinstance(runner.optim_wrapper, dict):
            return
        self.is_applied, cfg = True, runner.cfg
        total = target_batch_size(cfg)
        if total and total != effective_batch_size(runner):
            dataset = runner.train_dataloader.dataset
            runner._train_dataloader = {**cfg.train_dataloader, 'dataset': dataset}
            runner._train_loop = cfg.train_cfg
            runner.optim_wrapper = cfg.optim_wrapper
            runner.param_schedulers = cfg.get('param_scheduler')
            self.set_up_accumulation(runner, total)
            runner._train_loop = runner.build_train_loop(runner._train_loop)
            runner.optim_wrapper = wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
            runner.scale_lr(wrapper, per_batch(runner.auto_scale_lr, wrapper))
            if runner.param_schedulers is not None:
                runner.param_schedulers = runner.build_param_scheduler(runner.param_schedulers)
        runner.logger.info(f'Batch     {describe_batch(runner)}')

    def after_train_iter(self, runner: Any, *args: Any, **options: Any) -> None:
        if self.accumulation == 1 or runner.optim_wrapper.should_update():
            super().after_train_iter(runner, *args, **options)


def hook_of(runner: Any) -> EViTEffectiveBatchHook:
    """Return the runner's hook, or a detached one if the config has its own scheduler hook."""
    hooks = (hook for hook in runner.hooks if isinstance(hook, EViTEffectiveBatchHook))
    return next(hooks, None) or EViTEffectiveBatchHook()


def _in_steps(scheduler: Any, epoch_length: int, last: int) -> Any:
    """Return a scheduler's config with its default lengths in optimizer steps, not in batches."""
    if isinstance(scheduler, list):
        return [_in_steps(each, epoch_length, last) for each in scheduler]
    if not isinstance(scheduler, Mapping):
        return scheduler
    if scheduler.get('convert_to_iter_based'):
        return {'epoch_length': epoch_length, **scheduler}
    return scheduler if scheduler.get('by_epoch', True) else {'end': last, **scheduler}


def per_batch(auto_scale_lr: dict | None, wrapper: Any) -> dict | None:
    """Return `auto_scale_lr` corrected for gradient accumulation, which mmengine ignores."""
    if not auto_scale_lr or 'base_batch_size' not in auto_scale_lr:
        return auto_scale_lr
    base = auto_scale_lr['base_batch_size'] / accumulation_of(wrapper)
    return {**auto_scale_lr, 'base_batch_size': base}


def batch_size_of(loader: Any) -> int:
    return loader.batch_size or getattr(loader.batch_sampler, 'batch_size', 1)


def effective_batch_size(runner: Any) -> int:
    size = batch_size_of(runner.train_dataloader)
    return size * runner.world_size * accumulation_of(runner.optim_wrapper)


def describe_batch(runner: Any) -> str:
    """Describe the effective batch size, and say so if the learning rate is for another."""
    total, scaling = effective_batch_size(runner), runner.auto_scale_lr or {}
    text = (
        f'{total} images per step: batch size {batch_size_of(runner.train_dataloader)} x '
        f'{runner.world_size} process(es) x {accumulation_of(runner.optim_wrapper)} accumulated'
    )
    base = scaling.get('base_batch_size', total)
    if base != total and not scaling.get('enable'):
        text += f'; the learning rate is for {base} (see total_batch_size and auto_scale_lr)'
    return text
