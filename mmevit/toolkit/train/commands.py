"""The command `train`."""

from typing import TYPE_CHECKING

from ...utils.errors import InputError, check_positive
from ...utils.keywords import with_flat_options
from ...utils.parameters import ConfigSource, File, Positive
from .options import RunOptions

if TYPE_CHECKING:
    from .training import Run


@with_flat_options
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
    options: RunOptions,
) -> 'Run':
    """Train a config's model.

    Args:
        config: A config file, or the name of one of mmevit's. Python may also pass a `Config`,
            which is left as it is.
        pretrained: Start the backbone from these weights: a name such as evit-tiny, or a
            checkpoint of a detector, a classifier or a distillation.
        resume: Continue from this checkpoint. With no file (True), from the newest in `work_dir`.
        save_every: Save every this many iterations too.
        sync_bn: Share BatchNorm's statistics across GPUs.
        total_batch_size: The images in a step, reached by accumulating gradients. By default
            the recipe's on COCO and ImageNet, and on other data what the loaders give.
        auto_scale_lr: Scale the learning rate with the total batch.
        no_validate: Skip validation.

    Raises:
        InputError: For a config, data or checkpoint that you can correct.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once a checkpoint is saved.
    """
    from .runs import run_config
    from .training import run_training, set_starting_weights

    cfg = run_config(config, options)
    if not cfg.get('train_dataloader'):
        raise InputError(f'{cfg.filename or "The config"} has no train_dataloader. Add one.')
    set_starting_weights(cfg, pretrained, resume)
    if options.amp:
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
