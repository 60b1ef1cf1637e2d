"""Resume a run from a checkpoint. Settings that have changed since are taken from the config."""

import copy
import math
import warnings
from typing import Any, NamedTuple

from mmengine import dist
from mmengine.config import Config
from torch import Tensor

from ..checkpoints.files import DamagedCheckpoint
from ..checkpoints.pretrained import open_checkpoint
from ..checkpoints.stored_config import stored_config
from ..config.changes import Change, config_changes
from ..utils.console import warn
from ..utils.errors import InputError, first_few
from .effective_batch import hook_of, target_batch_size
from .origin import difference_from
from .parts import own_parts
from .safe_loop import SafeLoop
from .work_dir import WorkDir

SCHEDULE = ('optim_wrapper', 'param_scheduler', 'train_cfg', 'auto_scale_lr', 'total_batch_size')
REPORTED = ('model', 'train_dataloader', 'custom_hooks', *SCHEDULE)
# After a change of these, the optimizer's stored state would not fit.
FIXED = ('.frozen_stages', 'optimizer.type', 'optimizer.amsgrad', 'optim_wrapper.constructor')


class _Opened(NamedTuple):
    name: str
    checkpoint: dict[str, Any]


class ResumePoint:
    """A checkpoint that `cfg` can resume from.

    Attributes:
        earlier: The config that it was saved under, or None if that is not plain data.
        changes: How `cfg` differs from that.
        seed: The run's seed, or None if `cfg` has since chosen another.
        total_batch_size: That of `cfg` if it states one, and otherwise the one that the run had.
    """

    def __init__(self, name: str, checkpoint: dict[str, Any], cfg: Config) -> None:
        _check_is_a_run(name, checkpoint)
        self.name, self.checkpoint, self.meta = name, checkpoint, checkpoint['meta']
        self.position: dict[str, int] | None = self.meta.get('mmevit', {}).get('position')
        self.earlier = _earlier_config(self.meta, name)
        self.changes = [
            change
            for change in config_changes(self.earlier or cfg, cfg, REPORTED)
            if change.matters
            and (change.key != 'total_batch_size' or change.key in cfg)  # or else it is kept
        ]
        for key, old, new in self.changes:
            if key.endswith(FIXED) and (old, new) not in ((None, -1), (-1, None)):
                raise self.refusal(f'{key} ({old!r} -> {new!r})')
        is_stated = 'total_batch_size' in cfg
        earlier_total = (self.earlier or {}).get('total_batch_size')
        self.total_batch_size = target_batch_size(cfg) if is_stated else earlier_total
        self.seed: int | None = self.meta.get('seed')
        asked = _seed_of(cfg)
        if asked not in (None, _seed_of(self.earlier or cfg)):
            self.changes.append(Change('seed', self.seed, asked))
            self.seed = None

    def refusal(self, change: str) -> InputError:
        return InputError(
            f'{self.name} cannot be resumed with another {change}. Undo that change, or start a '
            f'new run from its weights: drop --resume, and pass --cfg-options load_from={self.name}'
        )


def _seed_of(cfg: Config) -> int | None:
    return (cfg.get('randomness') or {}).get('seed')


def find_resume_point(
    file: str | None, files: WorkDir, cfg: Config, work_dir: str
) -> ResumePoint | None:
    """Open `file`, or else the latest of `files`. Every rank must call this."""
    found = _Opened(file, open_checkpoint(file)) if file else _newest(files)
    if found and not file and (other := difference_from(found.checkpoint['meta'], cfg, work_dir)):
        raise InputError(
            f'{files.folder} holds a run with {other}. Choose another --work-dir, or, to continue '
            f'that run with this config, name its checkpoint: --resume {found.name}'
        )
    point = ResumePoint(found.name, found.checkpoint, cfg) if found else None
    meta = point.meta if point else {}
    if len(set(dist.all_gather_object((meta.get('iter'), meta.get('time'))))) > 1:
        raise InputError(
            f'The ranks see different checkpoints in {files.folder}. '
            'Put the work directory on a file system that all nodes share.'
        )
    return point


def _newest(work_dir: WorkDir) -> _Opened | None:
    whole, skipped = [], False
    for template in (work_dir.epoch_template, work_dir.iter_template):
        for path in map(str, reversed(work_dir.numbered(template))):
            try:
                checkpoint = open_checkpoint(path)
            except DamagedCheckpoint as error:
                warn(f'Skipping a damaged checkpoint: {error}')
                skipped = True
            else:
                _check_is_a_run(path, checkpoint)
                whole.append(_Opened(path, checkpoint))
                break
    if skipped and not whole:
        raise InputError(
            f'Every checkpoint in {work_dir.folder} is damaged. Restore one from a copy, or '
            'start again without --resume.'
        )
    if not whole:
        warn(f'Nothing to resume from in {work_dir.folder}: starting a new run.')
    return max(whole, key=_progress, default=None)


def _progress(file: _Opened) -> tuple[int, int]:
    return file.checkpoint['meta']['iter'], file.checkpoint['meta']['epoch']


def _check_is_a_run(name: str, checkpoint: Any) -> None:
    parts = {'meta', 'state_dict', 'optimizer', 'message_hub'}
    if not isinstance(checkpoint, dict) or not parts <= set(checkpoint):
        raise InputError(
            f"{name} holds weights but not a run's state, so the optimizer and the schedule "
            'would restart. Resume from an epoch_N.pth or iter_N.pth, or start a new run from '
            f'these weights with --cfg-options load_from={name}'
        )


def _earlier_config(meta: dict[str, Any], name: str) -> Config | None:
    try:
        cfg = stored_config(meta, name)
    except InputError:
        return None
    for key, part in own_parts(cfg).items():  # as this runner has done to the present one
        cfg[key] = part
    return cfg


def restore_progress(runner: Any, point: ResumePoint) -> None:
    """Restore all but the weights. The optimizer and the schedulers must be built."""
    runner.message_hub.load_state_dict(point.checkpoint['message_hub'])
    runner.message_hub.update_info('last_ckpt', point.name)
    loop = runner.train_loop
    loop._epoch, loop._iter = point.meta['epoch'], point.meta['iter']  # noqa: SLF001
    if isinstance(loop, SafeLoop):
        loop.seek(point.position)
    _restore_optimization(runner, point)
    runner.logger.info(f'resumed epoch: {runner.epoch}, iter: {runner.iter}')


def _restore_optimization(runner: Any, point: ResumePoint) -> None:
    for change in point.changes:
        runner.logger.info(f'Changed since the checkpoint: {change}')
    if not point.earlier:
        runner.logger.warning(
            f'{point.name} holds no readable config to compare. Its learning rates and '
            'schedule are kept.'
        )
    batches = len(runner.train_dataloader)
    changed = [change.key for change in point.changes if change.key.startswith(SCHEDULE)]
    if point.earlier and point.position and point.position['batches'] != batches:
        changed.append('number of batches')
    stored = point.checkpoint['optimizer']
    if 'param_groups' in stored and not _has_same_groups(runner.optim_wrapper, stored):
        changed.append('optim_wrapper parameters')  # as when frozen ones were left out

    can_replay = isinstance(runner.param_schedulers or [], list) and not any(
        getattr(scheduler, 'need_val_args', False) for scheduler in _schedulers(runner)
    )
    if changed and can_replay and point.earlier and 'optimizer' in runner.cfg.optim_wrapper:
        _load_moments(runner, point)
        _replay_schedule(runner, batches)
    elif refused := [key for key in changed if key.startswith(('optim_wrapper', 'param_sch'))]:
        raise point.refusal(f'{first_few(refused)}, because its schedule cannot be replayed')
    else:
        _load_optimizer(runner.optim_wrapper, point.checkpoint['optimizer'])
        states = _flat(point.checkpoint.get('param_schedulers'))
        for scheduler, state in zip(_schedulers(runner), states, strict=False):
            scheduler.load_state_dict(state)


def _schedulers(runner: Any) -> list[Any]:
    return _flat(runner.param_schedulers)


def _flat(items: list | dict[str, list] | None) -> list[Any]:
    """With several optimizers, mmengine keeps a list for each."""
    return [x for part in items.values() for x in part] if isinstance(items, dict) else items or []


def _load_optimizer(wrapper: Any, stored: dict[str, Any]) -> None:
    """Keep this machine's `fused` setting, since an older torch has no such CPU kernel."""
    for group in stored.get('param_groups', ()):
        if 'fused' in group:
            group['fused'] = wrapper.optimizer.defaults.get('fused')
    wrapper.load_state_dict(stored)


def _load_moments(runner: Any, point: ResumePoint) -> None:
    """Load the optimizer's state for each parameter, and keep the config's hyperparameters."""
    stored, state = point.checkpoint['optimizer'], runner.optim_wrapper.state_dict()
    earlier = _earlier_wrapper(runner, point.earlier)
    if not _has_same_groups(earlier, stored):
        earlier = _earlier_wrapper(runner, point.earlier, with_frozen=False)
    if not _has_same_groups(earlier, stored):
        raise point.refusal('set of trained parameters')
    before = _parameters(earlier)
    places = {parameter: i for i, parameter in enumerate(_parameters(runner.optim_wrapper))}
    state['state'] = {
        places[before[i]]: s for i, s in stored['state'].items() if before[i] in places
    }
    if 'loss_scaler' in stored and 'loss_scaler' in state:
        state['loss_scaler'] = stored['loss_scaler']
    runner.optim_wrapper.load_state_dict(state)


def _earlier_wrapper(runner: Any, earlier: Config, with_frozen: bool = True) -> Any:
    """Build the earlier optimizer, whose parameter groups number the stored state."""
    cfg = copy.deepcopy(runner.cfg.optim_wrapper)  # its types are trusted, and the file's are not
    cfg.paramwise_cfg = earlier.optim_wrapper.get('paramwise_cfg')
    for setting in ('lr', 'weight_decay'):
        cfg.optimizer.pop(setting, None)
        if setting in earlier.optim_wrapper.optimizer:
            cfg.optimizer[setting] = earlier.optim_wrapper.optimizer[setting]
    return runner.build_optim_wrapper(cfg, with_frozen)


def _has_same_groups(wrapper: Any, stored: dict[str, Any]) -> bool:
    sizes = [len(group['params']) for group in wrapper.optimizer.param_groups]
    return sizes == [len(group['params']) for group in stored['param_groups']]


def _parameters(wrapper: Any) -> list[Tensor]:
    return [parameter for group in wrapper.optimizer.param_groups for parameter in group['params']]


def _replay_schedule(runner: Any, batches: int) -> None:
    """Step the new schedulers to the run's position, as each step builds on the last."""
    loop, accumulation = runner.train_loop, hook_of(runner).accumulation

    def step(by_epoch: bool, times: int) -> None:
        for _ in range(times):
            for scheduler in _schedulers(runner):
                if scheduler.by_epoch == by_epoch:
                    scheduler.step()

    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # that the optimizer has not stepped
        for _ in range(loop.epoch):
            step(by_epoch=False, times=math.ceil(batches / accumulation))
            step(by_epoch=True, times=1)
        done = loop.iter - getattr(loop, 'epoch_start', loop.epoch * batches)
        step(by_epoch=False, times=done // accumulation)
