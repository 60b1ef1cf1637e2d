"""Generate pictures of shapes, train a small detector on them, and score it."""

from argparse import ArgumentParser
from pathlib import Path

from ..api.demo import demo
from .summary import print_metrics


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--out', default='work_dirs/quickstart', help='folder (default: %(default)s)'
    )
    parser.add_argument('--data-only', action='store_true', help='only generate OUT/data')


def run(out: str, data_only: bool) -> None:
    print_metrics(demo(Path(out).absolute(), data_only=data_only))
    print(f'The data is in {Path(out, "data")}.')
    if not data_only:
        print(f'The predictions are drawn in {Path(out, "pictures")}.')
