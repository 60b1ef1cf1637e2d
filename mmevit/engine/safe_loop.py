"""The base of both train loops: seeded steps, the NaN check, and stopping on a signal."""

import signal
from abc import abstractmethod
from typing import Any

import torch
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.runner import BaseLoop
from torch import nn

from ..utils.errors import TrainingStopped
from .checkpoint_hook import checkpoint_hook_of
from .guard import NonFiniteGuard
from .optimizer import each_wrapper
from .parts import autocast_dtype
from .precision import default_autocast_dtype
from .seeding import seed_all
from .signals import StopRequest


class SafeLoop(BaseLoop):
    """A loop that can stop after any optimizer step, and resume from there exactly."""

    by_epoch: bool

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.epoch_start = 0  # the iteration at which this epoch began
        self.has_position = False
        self.stop = StopRequest('Stopping after the next optimizer step, with a checkpoint.')
        self.guard = NonFiniteGuard(self.runner)

    def seek(self, position: dict[str, int] | None) -> None:
        """Skip to a checkpoint's `position`. The epoch and the iteration must be restored."""
        self.has_position = True
        batches, ranks = len(self.dataloader), dist.get_world_size()
        if position and (position['batches'], position['ranks']) != (batches, ranks):
            result = (
                f'Epoch {self.epoch + 1} starts from its first batch'
                if self.by_epoch
                else 'The images come in another order'
            )
            self.runner.logger.warning(
                f'The run had {position["batches"]} batches per epoch on {position["ranks"]} '
                f'process(es), and now has {batches} on {ranks}. {result}, and the resume is not '
                'exact.'
            )
            position = None
        self.skip(position['batch'] if position else 0)

    @abstractmethod
    def skip(self, batches: int) -> None:
        """Treat this many batches of the current epoch as done."""

    @abstractmethod
    def run_main_loop(self) -> None:
        """Run everything between the hooks `before_train` and `after_train`."""

    def position(self, epoch: int, iteration: int) -> dict[str, int]:
        """Return what a checkpoint must store besides mmengine's epoch and iteration."""
        done = iteration - self.epoch_start if epoch == self.epoch else 0
        return {'batch': done, 'batches': len(self.dataloader), 'ranks': dist.get_world_size()}

    @property
    def optimizer_just_stepped(self) -> bool:
        """Whether no gradient is being accumulated, so that a checkpoint would be complete."""
        return all(wrapper.should_update() for wrapper in each_wrapper(self.runner.optim_wrapper))

    def run(self) -> nn.Module:
        if self.iter and not self.has_position:  # mmengine's own resume knows no position
            self.seek(None)
        with self.stop, self.guard.watching():
            self.runner.call_hook('before_train')
            self.run_main_loop()
            self.runner.call_hook('after_train')
        return self.runner.model

    def begin_iter(self, batch: Any) -> None:
        """Seed this iteration, and tell the NaN check which batch it is."""
        seed_all('step', self.runner.seed, self.iter, self.runner.rank)
        self.guard.batch = batch

    def validate_if_due(self, done: int, total: int, may_stop: bool = True) -> None:
        """`done` and `total` count epochs or iterations, as `val_interval` does."""
        self._decide_current_val_interval()  # by `dynamic_intervals`
        due = done % self.val_interval == 0 or done == total
        if self.runner.val_loop is None or done < self.val_begin or not due:
            return
        for buffer in self.runner.model.buffers():
            dist.broadcast(buffer)  # score rank 0's BatchNorm statistics, which are the saved ones
        hook = _StopInValidation(self) if may_stop else Hook()
        self.runner.register_hook(hook)
        try:
            with default_autocast_dtype(autocast_dtype(self.runner.cfg)):
                self.runner.val_loop.run()
        finally:
            self.runner.hooks.remove(hook)

    def stop_if_asked(self) -> None:
        """After Ctrl-C or SIGTERM on any rank, save a checkpoint and raise TrainingStopped."""
        if not (number := self.stop.agreed()):
            return
        checkpoint = None
        if hook := checkpoint_hook_of(self.runner):
            hook.save_now(self.runner)
            checkpoint = hook.last_ckpt or 'the last checkpoint'
        dist.barrier()  # a launcher ends all ranks once one has exited
        stopped = f'Stopped by {signal.Signals(number).name} after iteration {self.iter}'
        self.runner.logger.warning(f'{stopped}.')  # each command says how to resume
        raise TrainingStopped(stopped, checkpoint, number)


class _StopInValidation(Hook):
    def __init__(self, loop: SafeLoop) -> None:
        self.loop = loop
        # Ranks can agree only for as long as all of them have a batch.
        self.shared_batches = torch.tensor(len(loop.runner.val_dataloader))
        dist.all_reduce(self.shared_batches, 'min')

    def before_val_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        if batch_idx < self.shared_batches:
            self.loop.stop_if_asked()
