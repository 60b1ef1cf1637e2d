"""Write a config for your own labelled pictures."""

import shlex
from argparse import ArgumentParser
from typing import Any

from ..api.new_config import new_config
from .options import LABELS, add_image_options, add_recipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--train', required=True, metavar='LABELS', help=LABELS)
    parser.add_argument('--val', required=True, metavar='LABELS', help='the same for validation')
    parser.add_argument('--images', metavar='DIR', help='folder of the images')
    parser.add_argument('--val-images', metavar='DIR', help='if validation has its own folder')
    parser.add_argument('--out', required=True, metavar='FILE.py', help='config to write')
    add_recipe(parser)
    parser.add_argument('--force', action='store_true', help='overwrite FILE.py')
    add_image_options(parser)


def run(out: str, **options: Any) -> None:
    new_config(out=out, **options)
    print(f'Wrote {out}. Train it with: mmevit train {shlex.quote(out)}')
