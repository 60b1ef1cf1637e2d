"""The part of the runner that gives a run its total batch, and a schedule in optimizer steps."""

import copy
import math
from typing import Any

from mmengine.config import Config
from mmengine.hooks import ParamSchedulerHook

from ..utils.errors import InputError
from .base_runner import BaseRunner
from .optimizer import accumulation_of
from .total_batch import SchedulerByStepsHook, counted_in_steps, divide_batch, wanted_total


class BatchRunner(BaseRunner):
    """`batches_a_step` is how many batches the schedule counts as one."""

    optim_wrapper: Any
    _train_dataloader: Any
    _train_loop: Any
    batches_a_step = 1

    def apply_total_batch_size(self, earlier: Config | None) -> None:
        """Call this before the loop is built. `earlier` is the config of a run that is resumed."""
        is_as_it_began = earlier is not None and 'total_batch_size' not in self.cfg
        total = (
            (earlier or {}).get('total_batch_size') if is_as_it_began else wanted_total(self.cfg)
        )
        if not total:
            return
        loader, loop = self._train_dataloader, self._train_loop
        is_plain = isinstance(self.optim_wrapper, dict) and 'optimizer' in self.optim_wrapper
        if not (is_plain and isinstance(loader, dict) and isinstance(loop, dict)):
            raise InputError(
                'total_batch_size needs one optimizer, and a loader and a loop that are configs. '
                'Set it to None.'
            )
        if self.optim_wrapper.get('accumulative_counts', 1) != 1:
            raise InputError('total_batch_size sets the accumulative_counts itself. Drop one.')
        self._train_dataloader = loader = copy.copy(loader)  # the config keeps what was asked for
        self._train_loop = loop = copy.copy(loop)
        self.cfg.total_batch_size = total  # for the checkpoints, which keep the config
        loader['batch_size'], count = divide_batch(
            total, self.world_size, loader.get('batch_size', 1)
        )
        self.optim_wrapper = {**self.optim_wrapper, 'accumulative_counts': count}
        self.batches_a_step = count
        if 'max_iters' in loop:
            loop.update({k: loop[k] * count for k in ('max_iters', 'val_interval') if k in loop})
        for place, hook in enumerate(self.hooks):
            if type(hook) is ParamSchedulerHook:
                self.hooks[place] = SchedulerByStepsHook()

    def build_param_scheduler(self, scheduler: Any) -> Any:
        if (count := self.batches_a_step) > 1:
            epoch_length = math.ceil(len(self.train_dataloader) / count)
            last = self.max_epochs * epoch_length if self.train_loop.by_epoch else None
            scheduler = counted_in_steps(scheduler, epoch_length, last or self.max_iters // count)
        return super().build_param_scheduler(scheduler)

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: dict | None = None) -> None:
        """mmengine leaves accumulation out of the batch."""
        if auto_scale_lr and 'base_batch_size' in auto_scale_lr:
            base = auto_scale_lr['base_batch_size'] / accumulation_of(optim_wrapper)
            auto_scale_lr = {**auto_scale_lr, 'base_batch_size': base}
        super().scale_lr(optim_wrapper, auto_scale_lr)
