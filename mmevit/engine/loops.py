"""mmengine's epoch-based and iteration-based train loops, with exact resume."""

from contextlib import closing
from typing import Any

from mmengine.registry import LOOPS
from mmengine.runner import BaseLoop, EpochBasedTrainLoop, IterBasedTrainLoop
from torch.utils.data import DataLoader

from ..config.building import Task, task_of
from .batches import endless_batches, epoch_batches
from .safe_loop import SafeLoop

# Their BatchNorm may see a 1x1 feature map, which fails with a batch of one image.
NEED_TWO_IMAGES = (Task.CLASSIFICATION, Task.SEGMENTATION)


@LOOPS.register_module()
class EViTTrainLoop(SafeLoop, EpochBasedTrainLoop):
    """Takes the arguments of EpochBasedTrainLoop."""

    by_epoch = True
    _epoch: int

    def skip(self, batches: int) -> None:
        self.epoch_start = self.iter - batches
        remaining = (self.max_epochs - self.epoch) * len(self.dataloader)
        self._max_iters = self.epoch_start + remaining

    def run_main_loop(self) -> None:
        if self.epoch and self.iter == self.epoch_start:
            # A checkpoint is saved before its validation, which may not have run yet.
            self.validate_if_due(self.epoch, self.max_epochs)
        while self.epoch < self.max_epochs and not self.stop_training:
            self.run_epoch()
            self.stop_if_asked()
            self.validate_if_due(self.epoch, self.max_epochs)

    def run_epoch(self) -> None:
        runner, start, count = self.runner, self.iter - self.epoch_start, len(self.dataloader)
        runner.call_hook('before_train_epoch')
        runner.model.train()
        # Counted within the epoch, so that its last batch always steps the optimizer.
        runner.optim_wrapper.initialize_count_status(runner.model, start, count)
        duplicate_single_image = task_of(runner.cfg) in NEED_TWO_IMAGES
        batches = epoch_batches(
            self.dataloader, runner.seed, self.epoch, start, duplicate_single_image
        )
        with closing(batches):
            for index, batch in enumerate(batches, start):
                self.begin_iter(batch)
                self.run_iter(index, batch)  # mmengine's: hooks, and `model.train_step`
                if self.optimizer_just_stepped and index + 1 < count:
                    self.stop_if_asked()
        runner.call_hook('after_train_epoch')
        self._epoch += 1
        self.epoch_start = self.iter


@LOOPS.register_module()
class EViTIterTrainLoop(SafeLoop, IterBasedTrainLoop):
    """Takes the arguments of IterBasedTrainLoop. To hooks, the whole run is one epoch."""

    by_epoch = False

    def __init__(self, runner: Any, dataloader: Any, *args: Any, **options: Any) -> None:
        BaseLoop.__init__(self, runner, dataloader)
        loader: DataLoader = self.dataloader
        # The stock loop starts its loader at once, which would use up the first batches.
        super().__init__(runner, DataLoader(loader.dataset), *args, **options)
        self.dataloader: DataLoader = loader

    def skip(self, batches: int) -> None:
        self._epoch = 0  # the iteration alone says which batch is next

    def run_main_loop(self) -> None:
        runner = self.runner
        runner.call_hook('before_train_epoch')
        if self.iter:  # a checkpoint is saved before its validation, which may not have run yet
            self.validate_if_due(self.iter, self.max_iters)
        duplicate_single_image = task_of(runner.cfg) in NEED_TWO_IMAGES
        batches = endless_batches(self.dataloader, runner.seed, self.iter, duplicate_single_image)
        with closing(batches):
            while self.iter < self.max_iters and not self.stop_training:
                batch = next(batches)
                runner.model.train()
                self.begin_iter(batch)
                self.run_iter(batch)
                if self.optimizer_just_stepped:
                    self.stop_if_asked()
                self.validate_if_due(
                    self.iter, self.max_iters, may_stop=self.optimizer_just_stepped
                )
        runner.call_hook('after_train_epoch')
