"""Continue a run from a checkpoint. Where the config has changed since, the config wins."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any

from mmengine.config import Config
from mmengine.runner import CheckpointLoader
from torch import Tensor

from ..config.changes import config_changes
from ..config.stored import stored_config
from ..utils.errors import InputError, first_few

SCHEDULE = ('optim_wrapper', 'param_scheduler', 'train_cfg', 'auto_scale_lr')
REPORTED = ('model', 'train_dataloader', 'custom_hooks', *SCHEDULE)
# The optimiser's stored state would not fit.
FIXED = ('.frozen_stages', 'optimizer.type', 'optimizer.amsgrad', 'optim_wrapper.constructor')
# A resumed run needs no starting weights, and may find its data elsewhere.
UNIMPORTANT = ('init_cfg', '_scope_', 'data_root')


@dataclass(frozen=True)
class ResumePoint:
    name: str
    checkpoint: dict[str, Any]

    def __post_init__(self) -> None:
        parts = {'meta', 'state_dict', 'optimizer', 'message_hub'}
        if not isinstance(self.checkpoint, dict) or not parts <= set(self.checkpoint):
            raise InputError(
                f"{self.name} holds weights but not a run's state, so the optimiser and the "
                'schedule would restart. Resume from an epoch_N.pth or iter_N.pth, or begin a new '
                f'run from these weights with --cfg-options load_from={self.name}'
            )

    @classmethod
    def read(cls, name: str) -> 'ResumePoint':
        return cls(name, CheckpointLoader.load_checkpoint(name, 'cpu'))

    @property
    def meta(self) -> dict[str, Any]:
        return self.checkpoint['meta']

    @property
    def position(self) -> dict[str, int] | None:
        return self.meta.get('mmevit', {}).get('position')

    @property
    def config(self) -> Config | None:
        """None if it was not stored as plain data."""
        try:
            return stored_config(self.meta, self.name)
        except InputError:
            return None

    def changes(self, cfg: Config) -> dict[str, str]:
        changes = config_changes(self.config or cfg, cfg, REPORTED)
        return {k: v for k, v in changes.items() if not any(word in k for word in UNIMPORTANT)}

    def check(self, cfg: Config) -> None:
        for key, change in self.changes(cfg).items():
            if key.endswith(FIXED) and change not in ('None -> -1', '-1 -> None'):
                raise self.refusal(f'{key} ({change})')

    def refusal(self, change: str) -> InputError:
        return InputError(
            f'{self.name} cannot be resumed with another {change}. Put that back, or begin a new '
            f'run from its weights: drop --resume, and pass --cfg-options load_from={self.name}'
        )


def restore_optimisation(runner: Any, point: ResumePoint) -> None:
    """Call this once the optimiser and the schedulers are built, and the loop is at its place."""
    changes = point.changes(runner.cfg)
    for key, change in changes.items():
        runner.logger.info(f'Changed since the checkpoint: {key}: {change}')
    if not point.config:
        runner.logger.warning(
            f'{point.name} holds no readable config to compare. Its rates and schedule are kept.'
        )
    batches = len(runner.train_dataloader)
    changed = [key for key in changes if key.startswith(SCHEDULE)]
    if point.config and point.position and point.position['batches'] != batches:
        changed.append('number of batches')

    can_replay = isinstance(runner.param_schedulers or [], list) and not any(
        getattr(scheduler, 'need_val_args', False) for scheduler in _schedulers(runner)
    )
    if changed and can_replay and 'optimizer' in runner.cfg.optim_wrapper:
        _load_moments(runner, point)
        _replay_schedule(runner, batches)
    elif refused := [key for key in changed if key.startswith(('optim_wrapper', 'param_sch'))]:
        raise point.refusal(f"{first_few(refused)}, as its schedule depends on the run's past")
    else:
        _load_optimiser(runner.optim_wrapper, point.checkpoint['optimizer'])
        states = _flat(point.checkpoint.get('param_schedulers'))
        for scheduler, state in zip(_schedulers(runner), states, strict=False):
            scheduler.load_state_dict(state)


def _schedulers(runner: Any) -> list[Any]:
    return _flat(runner.param_schedulers)


def _flat(items: list | dict[str, list] | None) -> list[Any]:
    """With several optimisers, mmengine keeps a list for each."""
    return [x for part in items.values() for x in part] if isinstance(items, dict) else items or []


def _load_optimiser(wrapper: Any, stored: dict[str, Any]) -> None:
    """Whether it is fused is this machine's choice: an older torch has no such CPU kernel."""
    for group in stored.get('param_groups', ()):
        if 'fused' in group:
            group['fused'] = wrapper.optimizer.defaults.get('fused')
    wrapper.load_state_dict(stored)


def _load_moments(runner: Any, point: ResumePoint) -> None:
    """Take what the optimiser has gathered on each parameter, and keep the config's settings."""
    stored, fresh = point.checkpoint['optimizer'], runner.optim_wrapper.state_dict()
    before = _parameters(_earlier_wrapper(runner, point))
    if len(before) != sum(len(group['params']) for group in stored['param_groups']):
        raise point.refusal('set of trained parameters')
    places = {parameter: i for i, parameter in enumerate(_parameters(runner.optim_wrapper))}
    fresh['state'] = {
        places[before[i]]: s for i, s in stored['state'].items() if before[i] in places
    }
    if 'loss_scaler' in stored and 'loss_scaler' in fresh:
        fresh['loss_scaler'] = stored['loss_scaler']
    runner.optim_wrapper.load_state_dict(fresh)


def _earlier_wrapper(runner: Any, point: ResumePoint) -> Any:
    """The stored state is numbered by the groups that the earlier settings made."""
    earlier: Any = point.config
    cfg = copy.deepcopy(runner.cfg.optim_wrapper)  # its types are trusted, and the file's are not
    cfg.paramwise_cfg = earlier.optim_wrapper.get('paramwise_cfg')
    for setting in ('lr', 'weight_decay'):
        cfg.optimizer.pop(setting, None)
        if setting in earlier.optim_wrapper.optimizer:
            cfg.optimizer[setting] = earlier.optim_wrapper.optimizer[setting]
    return runner.build_optim_wrapper(cfg)


def _parameters(wrapper: Any) -> list[Tensor]:
    return [parameter for group in wrapper.optimizer.param_groups for parameter in group['params']]


def _replay_schedule(runner: Any, batches: int) -> None:
    """Step the new schedulers as far as the run has come. Each builds on its last value."""
    loop = runner.train_loop

    def step(by_epoch: bool, times: int) -> None:
        for _ in range(times):
            for scheduler in _schedulers(runner):
                if scheduler.by_epoch == by_epoch:
                    scheduler.step()

    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # that the optimiser has not stepped
        for _ in range(loop.epoch):
            step(by_epoch=False, times=batches)
            step(by_epoch=True, times=1)
        step(by_epoch=False, times=loop.iter - getattr(loop, 'epoch_start', loop.epoch * batches))
