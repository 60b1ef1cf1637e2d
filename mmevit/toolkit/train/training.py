"""Run the training that a config describes, and collect its results."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook

from ...config.building import Task, main_model, task_of
from ...utils.errors import InputError
from ...utils.files import FilePath
from .runs import open_runner
from .training_images import TrainingImagesHook
from .written_files import WrittenFilesHook


@dataclass(frozen=True)
class Run:
    """A finished training run.

    Attributes:
        checkpoint: The latest checkpoint, or None if the config saves none.
        metrics: The last validation's metrics, such as 'coco/bbox_mAP'. Empty without validation.
        work_dir: The folder of the checkpoints and the logs.
        log: This run's log file.
        warnings: The warnings that the run logged.
    """

    checkpoint: Path | None
    metrics: dict[str, float]
    work_dir: Path
    log: Path
    warnings: list[str]
    task: Task = field(repr=False)


def run_training(cfg: Config) -> Run:
    task, last = task_of(cfg), _LastMetrics()
    with open_runner(cfg) as runner:
        runner.register_hook(last)
        runner.register_hook(TrainingImagesHook())
        runner.register_hook(WrittenFilesHook(cfg, 'val'))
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


def set_starting_weights(cfg: Config, pretrained: FilePath | None, resume: bool | FilePath) -> None:
    """Write the options `pretrained` and `resume` into the config."""
    if pretrained:
        if cfg.get('load_from'):
            raise InputError(
                f'load_from={cfg.load_from!r} would overwrite the weights from --pretrained. '
                'Drop the flag, or pass --cfg-options load_from=None.'
            )
        backbone = main_model(cfg.model)[1].get('backbone')
        if not backbone:
            raise InputError('--pretrained initializes a backbone, but this model has none.')
        backbone = backbone.get('backbone', backbone)  # it may be wrapped in turn
        backbone.init_cfg = dict(type='Pretrained', checkpoint=os.fspath(pretrained))
        backbone.pop('pretrained', None)
    if resume is True or resume == 'auto':
        cfg.resume = 'auto'  # `load_from` stays, for a run with no checkpoint yet
    elif resume:
        cfg.resume, cfg.load_from = True, os.fspath(resume)


class _LastMetrics(Hook):
    def __init__(self) -> None:
        self.metrics: dict[str, float] = {}

    def after_val_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self.metrics = dict(metrics or {})
