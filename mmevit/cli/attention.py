"""Draw where the shallow and the deep fovea look from one point of a picture."""

from argparse import ArgumentParser
from typing import Any

from ..api.attention import attention
from .options import add_device, add_image_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='checkpoint of a detector or a classifier')
    parser.add_argument('image', help='image file')
    parser.add_argument(
        '--point', nargs=2, type=int, metavar=('X', 'Y'), help='default: the centre'
    )
    parser.add_argument('--stage', type=int, choices=(1, 2, 3, 4), default=2, help='default: 2')
    parser.add_argument('--config', help='config to use in place of the stored one')
    parser.add_argument('--out', default='work_dirs/attention.png', help='default: %(default)s')
    add_image_options(parser)
    add_device(parser)


def run(**options: Any) -> None:
    attention(**options)
    print(f'Saved {options["out"]}.')
