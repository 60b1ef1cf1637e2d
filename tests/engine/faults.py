"""Hooks that bring a fault into a run at a chosen moment. Configs import this module."""

import os
import resource
import signal
import time
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, TRANSFORMS

from mmevit import InputError


@HOOKS.register_module()
class Signal(Hook):
    """Signal this process, or its whole group, in a training or a validation iteration."""

    def __init__(self, at, number=signal.SIGTERM, rank=0, group=False, phase='train'):
        self.moment, self.number, self.group = (at, rank, phase), number, group

    def _before_iter(self, runner, batch_idx, data_batch=None, mode='train'):
        if (runner.iter, runner.rank, mode) == self.moment:
            self.moment = None
            os.kill(0 if self.group else os.getpid(), self.number)


@HOOKS.register_module()
class Poison(Hook):
    def __init__(self, at, what, rank=0):
        self.moment, self.what = (at, rank), what

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if (runner.iter, runner.rank) != self.moment:
            return
        self.weights = [p.detach().clone() for p in runner.model.parameters()]
        self.images = [sample.img_path for sample in data_batch['data_samples']]
        if self.what == 'loss':
            data_batch['inputs'][0] = data_batch['inputs'][0] * torch.nan
        else:
            next(runner.model.parameters()).register_hook(lambda grad: grad * torch.inf)


@HOOKS.register_module()
class FillDisk(Hook):
    """From this iteration on, the kernel refuses to let a file grow to a checkpoint's size."""

    def __init__(self, at, limit=200_000):
        self.at, self.limit = at, limit

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter == self.at:
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.limit, self.limit))


@HOOKS.register_module()
class Announce(Hook):
    """Touch `steps/N` at iteration N, and hold each save open long enough to be hit."""

    def before_train(self, runner):
        Path('steps').mkdir(exist_ok=True)
        fsync = os.fsync
        os.fsync = lambda descriptor: (time.sleep(0.02), fsync(descriptor))

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        Path(f'steps/{runner.iter}').touch()


@HOOKS.register_module()
class Scores(Hook):
    """Replace each validation's figures."""

    priority = 'HIGHEST'

    def __init__(self, by_epoch):
        self.by_epoch = by_epoch

    def after_val_epoch(self, runner, metrics):
        metrics.update(dict.fromkeys(metrics, self.by_epoch[runner.epoch]))


@TRANSFORMS.register_module()
class Refuse:
    def __call__(self, results):
        raise InputError('Refused in a worker.')


@HOOKS.register_module()
class Unfreeze(Hook):
    """Unfreeze the backbone for the second epoch, and save each rank's stem after training."""

    def before_train_epoch(self, runner):
        if runner.epoch == 1:
            runner.bare_model.backbone.frozen_stages = -1
            runner.bare_model.backbone.requires_grad_(True)

    def after_train(self, runner):
        torch.save(runner.bare_model.backbone.stem.conv1.weight.detach(), f'stem{runner.rank}.pt')
