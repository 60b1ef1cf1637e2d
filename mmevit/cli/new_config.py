"""Write a config for your own COCO-format data."""

import shlex
from argparse import ArgumentParser
from typing import Any

from ..api.new_config import new_config
from .options import add_image_options, add_variant, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--train', required=True, metavar='ANN', help='training annotations')
    parser.add_argument('--val', required=True, metavar='ANN', help='validation annotations')
    parser.add_argument('--images', required=True, metavar='DIR', help='folder of the images')
    parser.add_argument('--val-images', metavar='DIR', help='if validation has its own folder')
    parser.add_argument('--out', required=True, metavar='FILE.py', help='config to write')
    parser.add_argument('--detector', choices=['retinanet', 'mask_rcnn'], default='retinanet')
    parser.add_argument('--pretrained', metavar='FILE', help='weights to start the backbone from')
    add_variant(parser, default='that of --pretrained, or tiny')
    parser.add_argument(
        '--size',
        nargs=2,
        type=positive,
        metavar=('LONG', 'SHORT'),
        help="sides to fit the images into (default: the data's own, up to 1333 800)",
    )
    parser.add_argument('--epochs', type=positive, help="default: suited to the data's size")
    parser.add_argument('--light', action='store_true', help='a narrow head, for small machines')
    parser.add_argument('--force', action='store_true', help='overwrite FILE.py')
    add_image_options(parser)


def run(out: str, **options: Any) -> None:
    new_config(out=out, **options)
    print(f'Wrote {out}. Train it with: mmevit train {shlex.quote(out)}')
