"""Report the classes, counts and problems of a COCO annotation file."""

import os
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path

from ..data.coco.file import CocoFile, Record, size_of
from ..data.coco.image_files import image_problems, locate_images, reader_for
from ..data.coco.masks import to_rle
from ..data.coco.reader import read_coco
from ..data.drawing import Mark, picture_names, save_picture
from ..errors import InputError
from .options import add_image_options, image_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('annotations', help='COCO annotation file')
    parser.add_argument('--images', metavar='DIR', help='decode every image in this folder too')
    parser.add_argument('--draw', metavar='DIR', help='save the images with their labels here')
    add_image_options(parser)


def run(args: Namespace) -> None:
    if args.draw and not args.images:
        raise InputError('--draw needs the images. Add --images DIR.')
    coco = read_coco(args.annotations)
    labelled = len({annotation['image_id'] for annotation in coco.annotations})
    masks = sum(bool(annotation['segmentation']) for annotation in coco.annotations)
    print(f'{len(coco.images)} images ({len(coco.images) - labelled} without labels)')
    print(f'{len(coco.annotations)} annotations ({masks} with masks)')
    for name, count in coco.class_counts().items():
        print(f'{count:9}  {name}')
    for line in coco.summary():
        print(line)
    if not args.images:
        print('The file can be used. Add --images DIR to check its images too.')
    elif problems := _decode_images(coco, args):
        listed = ''.join(f'\n  {problem}' for problem in problems)
        raise InputError(f'{len(problems)} image(s) cannot be used:{listed}')
    else:
        print('The file and all its images can be used.')


def _decode_images(coco: CocoFile, args: Namespace) -> list[str]:
    if not os.path.isdir(args.images):
        raise InputError(f'{args.images} is not a folder. Give --images the folder of the images.')
    locate_images(coco, args.images)
    reader = reader_for(coco, **image_options(args))
    labels = {name: label for label, name in enumerate(coco.class_counts())}
    names = picture_names([image['file_name'] for image in coco.images.values()])
    by_image = defaultdict(list)
    for annotation in coco.annotations:
        by_image[annotation['image_id']].append(annotation)

    def mark(annotation: Record, size: tuple[int, int]) -> Mark:
        name = coco.categories[annotation['category_id']]['name']
        mask = to_rle(annotation['segmentation'], size) if annotation['segmentation'] else None
        return Mark(annotation['bbox'], labels[name], name, mask)

    def decode(item: tuple) -> None:
        (key, image), name = item
        pixels = reader.read(os.path.join(args.images, image['file_name']), size_of(image))
        if args.draw:
            marks = [mark(a, (pixels.shape[1], pixels.shape[0])) for a in by_image[key]]
            save_picture(Path(args.draw, name), pixels, marks)

    return image_problems(list(zip(coco.images.items(), names, strict=True)), decode, 'Decoding')
