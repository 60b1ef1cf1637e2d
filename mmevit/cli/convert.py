"""Write COCO, VOC, YOLO, labelme or PNG mask labels as a clean COCO file."""

from argparse import ArgumentParser
from typing import Any

from ..api.convert import convert
from ..data.labels.formats import FORMATS
from .options import LABELS, add_image_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('labels', help=LABELS)
    parser.add_argument('--images', metavar='DIR', help='folder of the pictures')
    parser.add_argument('--out', required=True, metavar='FILE.json', help='file to write')
    parser.add_argument('--format', choices=FORMATS, help='for a folder that holds several')
    parser.add_argument('--force', action='store_true', help='overwrite FILE.json')
    add_image_options(parser)


def run(out: str, **options: Any) -> None:
    labels, folder = convert(out=out, **options)
    print(
        f'Wrote {out}: {len(labels.images)} images and {len(labels.annotations)} annotations. '
        f'Its file names start from {folder}.'
    )
