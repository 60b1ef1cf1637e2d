"""Print a model's parameters and FLOPs, with attention counted."""

from argparse import ArgumentParser, Namespace

from ..analysis.complexity import complexity
from ..config import build_model, is_classifier, load_config
from .options import add_config, positive


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        '--shape',
        nargs=2,
        type=positive,
        metavar=('HEIGHT', 'WIDTH'),
        help='input size (default: 800 1344 for a detector, 224 224 for a classifier)',
    )


def run(args: Namespace) -> None:
    cfg = load_config(args.config, args.cfg_options)
    height, width = args.shape or ((224, 224) if is_classifier(cfg) else (800, 1344))
    costs = complexity(build_model(cfg), height, width)
    print(f'One {height}x{width} image. A FLOP is one multiply-accumulate, as in the paper.')
    for name, cost in costs.items():
        print(f'{name:12}{cost.parameters / 1e6:8.2f} M parameters{cost.macs / 1e9:10.2f} G FLOPs')
