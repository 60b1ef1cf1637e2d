"""Train a model."""

from argparse import ArgumentParser, Namespace

from ..errors import InputError
from .options import add_run_options, build_runner, run_config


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
    parser.add_argument('--amp', action='store_true', help='use mixed precision')
    parser.add_argument(
        '--auto-scale-lr', action='store_true', help='scale the learning rate with the batch size'
    )
    parser.add_argument('--no-validate', action='store_true', help='skip validation')


def run(args: Namespace) -> None:
    cfg = run_config(args)
    if args.pretrained:
        if cfg.get('load_from') and not args.resume:
            raise InputError(
                f'load_from={cfg.load_from!r} would overwrite the weights from --pretrained. '
                'Drop the flag, or pass --cfg-options load_from=None.'
            )
        cfg.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=args.pretrained)
    if args.resume:
        cfg.resume = True
        cfg.load_from = None if args.resume == 'auto' else args.resume
    if args.amp:
        cfg.optim_wrapper.type = 'AmpOptimWrapper'
    if args.auto_scale_lr:
        if 'base_batch_size' not in (cfg.get('auto_scale_lr') or {}):
            raise InputError(
                f'--auto-scale-lr needs auto_scale_lr = dict(base_batch_size=N) in {args.config}.'
            )
        cfg.auto_scale_lr.enable = True
    if args.no_validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    build_runner(cfg).train()
