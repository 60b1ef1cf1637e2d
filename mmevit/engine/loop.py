"""An epoch loop that can stop after any optimiser step and go on from there exactly."""

import signal
from contextlib import closing
from typing import Any

import torch
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop
from torch import nn

from ..tasks import task_of
from .guard import NonFiniteGuard
from .optimizer import each_wrapper
from .seeding import epoch_batches, seed_all
from .signals import Stopped, StopRequest


@LOOPS.register_module()
class EViTTrainLoop(EpochBasedTrainLoop):
    """Takes the arguments of EpochBasedTrainLoop, and needs EViTRunner."""

    _epoch: int
    _iter: int

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.epoch_start = 0  # the iteration at which this epoch began
        self.stop = StopRequest('Stopping after the next optimiser step, with a checkpoint.')
        self.guard = NonFiniteGuard(self.runner)

    def position(self, epoch: int, iteration: int) -> dict[str, int]:
        """What a checkpoint needs beside mmengine's epoch and iteration."""
        done = iteration - self.epoch_start if epoch == self.epoch else 0
        return {'batch': done, 'batches': len(self.dataloader), 'ranks': dist.get_world_size()}

    def go_to(self, position: dict[str, int] | None) -> None:
        """Call this once the epoch and the iteration are restored."""
        now = self.position(self.epoch, self.iter)
        done = 0
        if position and all(position[key] == now[key] for key in ('batches', 'ranks')):
            done = position['batch']
        elif position:
            self.runner.logger.warning(
                f'The run had {position["batches"]} batches an epoch on {position["ranks"]} '
                f'process(es), and now has {now["batches"]} on {now["ranks"]}. Epoch '
                f'{self.epoch + 1} starts from its first batch, and the resume is not exact.'
            )
        self.epoch_start = self.iter - done
        self._max_iters = self.epoch_start + (self.max_epochs - self.epoch) * now['batches']

    @property
    def has_stepped(self) -> bool:
        """Whether no gradient is waiting, so that a checkpoint would hold the whole state."""
        return all(wrapper.should_update() for wrapper in each_wrapper(self.runner.optim_wrapper))

    def run(self) -> nn.Module:
        with self.stop, self.guard.watching():
            self.runner.call_hook('before_train')
            if self.epoch and self.iter == self.epoch_start:
                self.validate()  # an epoch is saved before its validation, so that may be missing
            while self.epoch < self.max_epochs and not self.stop_training:
                self.run_epoch()
                self.stop_if_asked()
                self.validate()
            self.runner.call_hook('after_train')
        return self.runner.model

    def run_epoch(self) -> None:
        runner, start, count = self.runner, self.iter - self.epoch_start, len(self.dataloader)
        runner.call_hook('before_train_epoch')
        runner.model.train()
        # Counted within the epoch, so that its last batch always steps the optimiser.
        runner.optim_wrapper.initialize_count_status(runner.model, start, count)
        fill_single = task_of(runner.cfg).needs_two_a_batch
        batches = epoch_batches(self.dataloader, runner.seed, self.epoch, start, fill_single)
        with closing(batches):
            for index, batch in enumerate(batches, start):
                seed_all('step', runner.seed, self.iter, runner.rank)
                self.guard.batch = batch
                self.run_iter(index, batch)
                if self.has_stepped and index + 1 < count:
                    self.stop_if_asked()
        runner.call_hook('after_train_epoch')
        self._epoch += 1
        self.epoch_start = self.iter

    def validate(self) -> None:
        self._decide_current_val_interval()
        due = self.epoch % self.val_interval == 0 or self.epoch == self.max_epochs
        if self.runner.val_loop is None or self.epoch < self.val_begin or not due:
            return
        for buffer in self.runner.model.buffers():
            dist.broadcast(buffer)  # score rank 0's BatchNorm statistics, which are the saved ones
        hook = _StopInValidation(self)
        self.runner.register_hook(hook)
        try:
            with self.runner.evaluation_precision():
                self.runner.val_loop.run()
        finally:
            self.runner.hooks.remove(hook)

    def stop_if_asked(self) -> None:
        if not (number := self.stop.agreed()):
            return
        saver = self.runner.checkpoint_hook
        saved = saver.save_now(self.runner) if saver else 'no checkpoint hook is configured'
        dist.barrier()  # a launcher ends all ranks once one has exited
        message = f'Stopped by {signal.Signals(number).name} after iteration {self.iter}: {saved}.'
        self.runner.logger.warning(message)
        raise Stopped(message, number)


class _StopInValidation(Hook):
    def __init__(self, loop: EViTTrainLoop) -> None:
        self.loop = loop
        # Ranks can agree only for as long as all of them have a batch.
        self.shared_batches = torch.tensor(len(loop.runner.val_dataloader))
        dist.all_reduce(self.shared_batches, 'min')

    def before_val_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        if batch_idx < self.shared_batches:
            self.loop.stop_if_asked()
