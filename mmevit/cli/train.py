"""Train a model."""

from argparse import ArgumentParser
from typing import Any

from ..api.train import train
from .options import add_run_options, positive
from .summary import print_run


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


def run(**options: Any) -> None:
    print_run(train(**options))
