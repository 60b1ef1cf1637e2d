"""Detect objects in pictures, and save the pictures and a COCO results file."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..config import load_config
from ..data.coco.image_files import reader_for
from ..data.coco.reader import read_coco
from ..data.drawing import Mark, picture_names, save_picture
from ..data.image_inputs import ImageInput, find_images, identify_images
from ..data.images import ImageReader
from ..engine.predictor import Predictor
from ..errors import InputError
from ..output import check_not_an_input, progress, write_text
from .options import add_device, add_image_options, fraction, image_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='checkpoint of a detector')
    parser.add_argument('inputs', nargs='+', metavar='input', help='image file or folder')
    parser.add_argument('--config', help='config to use in place of the stored one')
    parser.add_argument('--out', default='work_dirs/predict', help='folder (default: %(default)s)')
    parser.add_argument(
        '--annotations', metavar='FILE', help='run the images of this COCO file, under its ids'
    )
    parser.add_argument(
        '--score-thr',
        type=fraction,
        default=0.5,
        help='lowest score to draw (default: %(default)s); the results file keeps all',
    )
    add_image_options(parser)
    add_device(parser)


def run(args: Namespace) -> None:
    out = Path(args.out)
    paths = find_images(args.inputs)
    coco = read_coco(args.annotations) if args.annotations else None
    check_not_an_input(str(out / 'results.json'), args.annotations or '')
    images = identify_images(paths, coco)
    predictor = Predictor(
        args.checkpoint, load_config(args.config) if args.config else None, args.device
    )

    options: dict[str, Any] = {
        k: v for k, v in predictor.dataset.items() if k in ('exif', 'bit_depth')
    }
    options |= image_options(args)
    if coco:
        reader = reader_for(coco, **options)
        category_ids = [
            category and category['id'] for category in coco.match_classes(predictor.classes)
        ]
    else:
        if options.get('exif') != 'ignore':  # with no labels to follow, read photographs upright
            options['exif'] = 'apply'
        reader = ImageReader(**options)
        category_ids = list(predictor.category_ids)

    results, failures = [], 0
    names = picture_names([image.path for image in images])
    try:
        for image, name in progress(list(zip(images, names, strict=True)), 'Predicting'):
            try:
                pixels = reader.read(image.path, image.size)
            except InputError as error:
                print(error, file=sys.stderr)
                failures += 1
                continue
            found = predictor(pixels)
            for score, mark in found:
                if (category_id := category_ids[mark.label]) is not None:
                    category = dict(
                        category_id=category_id, category_name=predictor.classes[mark.label]
                    )
                    results.append(_result(image, score, mark) | category)
            # The surest come last, so that their captions lie on top.
            ranked = sorted(found, key=lambda detection: detection[0])
            shown = [mark for score, mark in ranked if score >= args.score_thr]
            save_picture(out / name, pixels, shown)
    finally:  # an interrupted run keeps what it has
        write_text(out / 'results.json', json.dumps(results))
    print(f'Saved {len(images) - failures} pictures and results.json in {out}.')
    if failures:
        raise InputError(f'{failures} of {len(images)} images could not be read; see above.')


def _result(image: ImageInput, score: float, mark: Mark) -> dict[str, Any]:
    result = dict(image_id=image.id, file_name=image.path, score=score)
    return {**result, 'bbox': mark.box, **({'segmentation': mark.mask} if mark.mask else {})}
