"""Evaluate a checkpoint."""

from argparse import ArgumentParser
from typing import Any

from ..api.test import test
from .options import add_run_options
from .summary import print_metrics


def add_arguments(parser: ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument('checkpoint', help='checkpoint file')
    parser.add_argument('--out', metavar='FILE.pkl', help='save the predictions as a pickle')
    parser.add_argument(
        '--coco-results',
        metavar='PREFIX',
        help='write PREFIX.bbox.json, and PREFIX.segm.json for masks; needs no labels',
    )
    parser.add_argument('--annotations', metavar='FILE', help='test on this COCO file instead')
    parser.add_argument('--images', metavar='DIR', help='read the images from this folder instead')
    parser.add_argument('--show', action='store_true', help='show the predictions in a window')
    parser.add_argument('--show-dir', metavar='DIR', help='save pictures of the predictions')
    parser.add_argument('--wait-time', type=float, default=2, help='seconds to show each picture')
    parser.add_argument('--tta', action='store_true', help='use test-time augmentation')


def run(**options: Any) -> None:
    print_metrics(test(**options))
