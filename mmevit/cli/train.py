"""Train a model."""

from argparse import ArgumentParser, Namespace

from mmengine.device import get_device

from ..errors import InputError
from ..hardware import warn_if_bf16_is_emulated
from .options import add_run_options, build_runner, positive, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='FILE',
        help='continue from FILE, or from the newest checkpoint in the work directory',
    )
    parser.add_argument(
        '--pretrained',
        metavar='FILE',
        help="start the backbone from a classifier's, a detector's or a bare checkpoint",
    )
    parser.add_argument(
        '--save-every', type=positive, metavar='N', help='save every N iterations too'
    )
    parser.add_argument('--sync-bn', action='store_true', help='share BatchNorm across GPUs')
    parser.add_argument(
        '--auto-scale-lr', action='store_true', help='scale the learning rate with the batch size'
    )
    parser.add_argument('--no-validate', action='store_true', help='skip validation')


def run(args: Namespace) -> None:
    cfg = run_config(args)
    if args.pretrained:
        if cfg.get('load_from'):
            raise InputError(
                f'load_from={cfg.load_from!r} would overwrite the weights from --pretrained. '
                'Drop the flag, or pass --cfg-options load_from=None.'
            )
        cfg.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=args.pretrained)
    if args.resume == 'auto':
        cfg.resume = 'auto'  # `load_from` stays, for a run with no checkpoint yet
    elif args.resume:
        cfg.resume, cfg.load_from = True, args.resume
    if args.amp:
        cfg.optim_wrapper.type = 'AmpOptimWrapper'
        if cfg.get('val_cfg') is not None:
            cfg.val_cfg.fp16 = True
    if args.sync_bn:
        cfg.sync_bn = 'torch'
    if args.save_every:
        cfg.merge_from_dict({'default_hooks.checkpoint.every_n_iters': args.save_every})
    if args.auto_scale_lr:
        if 'base_batch_size' not in (cfg.get('auto_scale_lr') or {}):
            raise InputError(
                f'--auto-scale-lr needs auto_scale_lr = dict(base_batch_size=N) in {args.config}.'
            )
        cfg.auto_scale_lr.enable = True
    if args.no_validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    runner = build_runner(cfg)
    if args.amp:
        warn_if_bf16_is_emulated(get_device())
    runner.train()
