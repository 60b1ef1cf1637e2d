"""Print a model's parameters and FLOPs, with attention counted."""

from argparse import ArgumentParser
from typing import Any

from ..api.complexity import complexity
from ..utils.console import table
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


def run(**options: Any) -> None:
    (height, width), costs = complexity(**options)
    print(f'One {height}x{width} image. A FLOP is one multiply-accumulate, as in the paper.\n')
    rows = [
        (name, f'{cost.parameters / 1e6:.2f} M', f'{cost.macs / 1e9:.2f} G')
        for name, cost in costs.items()
    ]
    print(table(['', 'Parameters', 'FLOPs'], rows))
