"""Train a model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook

from ..config.loading import ConfigSource
from ..tasks import Task, task_of
from ..utils.errors import InputError, check_positive
from ..utils.files import FilePath
from ..utils.parameters import File, Folder, Launcher, Positive
from .runs import run_config, runner_for


@dataclass(frozen=True)
class Run:
    """A finished training run.

    Attributes:
        checkpoint: The newest checkpoint, or None if the config saves none.
        metrics: The last validation's figures, such as 'coco/bbox_mAP'. Empty without validation.
        work_dir: The folder of the checkpoints and the logs.
        log: This run's log file.
        warnings: What the run warned of.
    """

    checkpoint: Path | None
    metrics: dict[str, float]
    work_dir: Path
    log: Path
    warnings: list[str]
    task: Task = field(repr=False)


def train(
    config: ConfigSource,
    *,
    work_dir: Folder | None = None,
    data_root: Folder | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    pretrained: File | None = None,
    resume: bool | File = False,
    amp: bool = False,
    compile: bool = False,
    save_every: Positive | None = None,
    sync_bn: bool = False,
    total_batch_size: Positive | None = None,
    auto_scale_lr: bool = False,
    no_validate: bool = False,
    launcher: Launcher = 'none',
    local_rank: int = 0,
) -> Run:
    """Train a config's model.

    Args:
        config: A config file, or the name of one of mmevit's. Python may also pass a `Config`,
            which is left as it is.
        work_dir: The folder for checkpoints and logs. By default work_dirs/CONFIG.
        data_root: Read the data of every loader and evaluator from this folder.
        cfg_options: Config entries to override, such as train_dataloader.batch_size=4.
        pretrained: Start the backbone from these weights: a name such as evit-tiny, or a
            checkpoint of a detector, a classifier or a distillation.
        resume: Continue from this checkpoint. With no file (True), from the newest in `work_dir`.
        amp: Use mixed precision: bf16 where the device has it, else fp16.
        compile: Compile the backbone.
        save_every: Save every this many iterations too.
        sync_bn: Share BatchNorm's statistics across GPUs.
        total_batch_size: The pictures in a step, reached by accumulating gradients. By default
            the recipe's on COCO and ImageNet, and on other data what the loaders give.
        auto_scale_lr: Scale the learning rate with the total batch.
        no_validate: Skip validation.
        launcher: What started the processes of a distributed run: 'pytorch', 'slurm' or 'mpi'.
        local_rank: Set by launchers.

    Raises:
        InputError: For a config, data or checkpoint that you can correct.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once a checkpoint is saved.
    """
    cfg = run_config(config, cfg_options, work_dir, data_root, compile, launcher, local_rank)
    if not cfg.get('train_dataloader'):
        raise InputError(f'{cfg.filename or "The config"} has no train_dataloader. Add one.')
    _set_starting_weights(cfg, pretrained, resume)
    if amp:
        cfg.optim_wrapper.type = 'AmpOptimWrapper'
        if cfg.get('val_cfg') is not None:
            cfg.val_cfg.fp16 = True
    if sync_bn:
        cfg.sync_bn = 'torch'
    if save_every is not None:
        check_positive('save_every', save_every)
        cfg.merge_from_dict({'default_hooks.checkpoint.every_n_iters': save_every})
    if total_batch_size is not None:
        cfg.total_batch_size = total_batch_size
    if auto_scale_lr:
        if 'base_batch_size' not in (cfg.get('auto_scale_lr') or {}):
            raise InputError(
                f'--auto-scale-lr needs auto_scale_lr = dict(base_batch_size=N) in {cfg.filename}.'
            )
        cfg.auto_scale_lr.enable = True
    if no_validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None

    task, last = task_of(cfg), _LastMetrics()
    with runner_for(cfg) as runner:
        runner.register_hook(last)
        runner.train()
    checkpoint = runner.message_hub.get_info('last_ckpt')
    return Run(
        checkpoint=Path(checkpoint).absolute() if checkpoint else None,
        metrics=last.metrics,
        work_dir=Path(runner.work_dir),
        log=Path(runner.logger.log_file),
        warnings=runner.console.warnings if hasattr(runner, 'console') else [],
        task=task,
    )


def _set_starting_weights(
    cfg: Config, pretrained: FilePath | None, resume: bool | FilePath
) -> None:
    if pretrained:
        if cfg.get('load_from'):
            raise InputError(
                f'load_from={cfg.load_from!r} would overwrite the weights from --pretrained. '
                'Drop the flag, or pass --cfg-options load_from=None.'
            )
        cfg.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=os.fspath(pretrained))
        cfg.model.backbone.pop('pretrained', None)
    if resume is True or resume == 'auto':
        cfg.resume = 'auto'  # `load_from` stays, for a run with no checkpoint yet
    elif resume:
        cfg.resume, cfg.load_from = True, os.fspath(resume)


class _LastMetrics(Hook):
    def __init__(self) -> None:
        self.metrics: dict[str, float] = {}

    def after_val_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self.metrics = dict(metrics or {})
