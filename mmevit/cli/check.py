"""Report the classes, counts and problems of some labels."""

from argparse import ArgumentParser
from typing import Any

from ..api.check import check
from ..utils.console import table
from ..utils.errors import InputError
from .options import LABELS, add_image_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('annotations', help=LABELS)
    parser.add_argument('--images', metavar='DIR', help='decode every image in this folder too')
    parser.add_argument('--draw', metavar='DIR', help='save the images with their labels here')
    add_image_options(parser)


def run(**options: Any) -> None:
    labels, has_pictures, problems = check(**options)
    labelled = len({annotation['image_id'] for annotation in labels.annotations})
    masks = sum(bool(annotation['segmentation']) for annotation in labels.annotations)
    print(f'{len(labels.images)} images ({len(labels.images) - labelled} without labels)')
    print(f'{len(labels.annotations)} annotations ({masks} with masks)\n')
    print(table(['Class', 'Annotations'], labels.class_counts().items()), end='\n\n')
    for line in labels.summary():
        print(line)
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems)
        raise InputError(f'{len(problems)} image(s) cannot be used:{listed}')
    if has_pictures:
        print('The file and all its images can be used.')
    else:
        print('The file can be used. Add --images DIR to check its images too.')
