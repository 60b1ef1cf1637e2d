"""Write a config for your own COCO-format data."""

import os
import shlex
from argparse import ArgumentParser, Namespace

from ..data.child_config import Split, child_config
from ..data.coco.file import size_of
from ..data.coco.image_files import (
    fill_sizes,
    image_problems,
    locate_images,
    reader_for,
    refuse_images,
)
from ..data.coco.reader import read_coco
from ..errors import InputError
from ..models.variants import VARIANTS
from ..output import write_text
from .options import add_image_options, image_options, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--train', required=True, metavar='ANN', help='training annotations')
    parser.add_argument('--val', required=True, metavar='ANN', help='validation annotations')
    parser.add_argument('--images', required=True, metavar='DIR', help='folder of the images')
    parser.add_argument('--val-images', metavar='DIR', help='if validation has its own folder')
    parser.add_argument('--out', required=True, metavar='FILE.py', help='config to write')
    parser.add_argument('--detector', choices=['retinanet', 'mask_rcnn'], default='retinanet')
    parser.add_argument('--variant', choices=list(VARIANTS['EViT']), default='tiny')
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


def run(args: Namespace) -> None:
    if not args.out.endswith('.py'):
        raise InputError(f'A config is a Python file, so {args.out} must end in .py.')
    if os.path.exists(args.out) and not args.force:
        raise InputError(f'{args.out} exists. Choose another name, or pass --force.')
    text = child_config(
        _split(args.train, args.images, args),
        _split(args.val, args.val_images or args.images, args),
        detector=args.detector,
        variant=args.variant,
        size=args.size,
        epochs=args.epochs,
        light=args.light,
        image_options=image_options(args),
    )
    write_text(args.out, text)
    print(f'Wrote {args.out}. Train it with: mmevit train {shlex.quote(args.out)}')


def _split(path: str, folder: str, args: Namespace) -> Split:
    coco = read_coco(path)
    coco.report()
    locate_images(coco, folder)
    reader = reader_for(coco, **image_options(args))
    fill_sizes(coco, folder, reader)
    problems = image_problems(
        list(coco.images.values()),
        lambda image: reader.probe(os.path.join(folder, image['file_name']), size_of(image)),
        'Checking images',
    )
    refuse_images(path, problems)
    return Split(coco, folder)
