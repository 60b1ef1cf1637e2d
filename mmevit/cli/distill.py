"""Pretrain a backbone on pictures without labels, by distilling a foundation model."""

from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from mmengine.dist import is_main_process

from ..api.distill import CPU, GPU, distill
from ..engine.preview_hook import PREVIEW
from .options import add_bit_depth, add_cfg_options, add_launcher, add_variant, positive
from .summary import print_run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'inputs',
        nargs='+',
        metavar='IMAGES',
        help="folder of pictures, COCO file, or a split's list",
    )
    parser.add_argument('--out', required=True, metavar='FILE.pth', help='weights to write')
    add_variant(parser, default='tiny')
    parser.add_argument(
        '--teacher',
        metavar='NAME',
        help=f'Hugging Face name or folder (default: {CPU.teacher}; on a GPU {GPU.teacher})',
    )
    parser.add_argument(
        '--size', type=positive, help=f'side of a view (default: {CPU.size}; on a GPU {GPU.size})'
    )
    parser.add_argument(
        '--samples', type=positive, help='views in all (default: suited to the device and the data)'
    )
    parser.add_argument('--images', metavar='DIR', help="folder of a COCO file's pictures")
    parser.add_argument('--work-dir', help='folder for the logs (default: work_dirs/FILE)')
    parser.add_argument('--resume', action='store_true', help='continue an interrupted run')
    parser.add_argument(
        '--amp', action=BooleanOptionalAction, help='mixed precision (default: where it is quicker)'
    )
    add_bit_depth(parser)
    add_cfg_options(parser)
    add_launcher(parser)


def run(**options: Any) -> None:
    finished = distill(**options)
    print_run(finished)
    if is_main_process():
        print(f'Compare the features of teacher and student in {finished.work_dir / PREVIEW}.')
