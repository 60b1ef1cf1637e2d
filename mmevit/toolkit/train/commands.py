"""The command `train`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...utils.errors import InputError, check_positive
from ...utils.parameters import ConfigSource, File, Folder, Launcher, Positive
from .options import RunOptions

if TYPE_CHECKING:
    from .training import Run


def train(
    config: ConfigSource,
    *,
    pretrained: File | None = None,
    resume: bool | File = False,
    save_every: Positive | None = None,
    sync_bn: bool = False,
    total_batch_size: Positive | None = None,
    auto_scale_lr: bool = False,
    no_validate: bool = False,
    work_dir: Folder | None = None,
    data_root: Folder | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    amp: bool = False,
    compile: bool = False,
    launcher: Launcher = 'none',
    local_rank: int = 0,
) -> 'Run':
    """Train the model of a config file, as mmdet's tools/train.py does.

    Args:
        config: A config file, or the name of one of mmevit's configs. In Python it may also be
            a `Config`, which is not modified.
        pretrained: Initialize the backbone from these weights: a name such as evit-tiny, or a
            checkpoint of a detector, a classifier or a distillation.
        resume: Resume from this checkpoint. With no file (True), resume from the latest
            checkpoint in the work directory, or start a new run if there is none.
        save_every: Also save a checkpoint every this many iterations.
        sync_bn: Convert BatchNorm layers to SyncBatchNorm in a multi-GPU run.
        total_batch_size: The effective batch size, reached by gradient accumulation. By default
            mmevit's configs use 16 on data with COCO's classes and 1024 on ImageNet, and do not
            accumulate on other data.
        auto_scale_lr: Scale the learning rate linearly with the effective batch size.
        no_validate: Skip validation.
        work_dir: The folder for checkpoints and logs. By default work_dirs/CONFIG, or
            work_dirs/CONFIG-2 if that holds the run of another config.
        data_root: Replace the data_root of every dataset and evaluator.
        cfg_options: Config entries to override, such as train_dataloader.batch_size=4.
        amp: Use mixed precision: bf16 if the device supports it, and otherwise fp16.
        compile: Compile the backbone with torch.compile.
        launcher: The job launcher of a distributed run: 'pytorch', 'slurm' or 'mpi'.
        local_rank: The process's rank on its machine. The launcher sets it.

    Returns:
        The latest checkpoint, the last validation metrics and the paths of the run.

    Raises:
        InputError: If the config, the data or a checkpoint is wrong.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once a checkpoint is saved.
    """
    from .runs import load_run_config
    from .training import run_training, set_starting_weights

    options = RunOptions(work_dir, data_root, cfg_options, amp, compile, launcher, local_rank)
    cfg = load_run_config(config, options, is_training=True)
    if not cfg.get('train_dataloader'):
        raise InputError(f'{cfg.filename or "The config"} has no train_dataloader. Add one.')
    set_starting_weights(cfg, pretrained, resume)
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

    return run_training(cfg)
