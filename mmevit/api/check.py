"""Look through a label file and its pictures."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..data.labelled_images import image_problems, locate_images, reader_for
from ..data.labels.formats import read_labels
from ..data.labels.label_set import LabelSet, Record, size_of
from ..data.labels.masks import to_rle
from ..utils.boxes import from_xywh
from ..utils.errors import InputError
from ..utils.files import make_folder
from ..visualize.detections import draw_objects, legible_scale, picture_names, save_picture


class Findings(NamedTuple):
    labels: LabelSet
    has_pictures: bool
    problems: list[str]  # a message for each picture that cannot be used


def check(
    annotations: str, *, images: str | None = None, draw: str | None = None, **image_options: Any
) -> Findings:
    """Decode every picture that is at hand. With `draw`, save each there with its labels."""
    labels, images = read_labels(annotations, images)
    if draw and not images:
        raise InputError('--draw needs the images. Add --images DIR.')
    if not images:
        return Findings(labels, False, [])
    if draw:
        make_folder(draw)
    locate_images(labels, images)
    reader = reader_for(labels, **image_options)
    by_image = defaultdict(list)
    for annotation in labels.annotations:
        by_image[annotation['image_id']].append(annotation)
    files = [image['file_name'] for image in labels.images.values()]
    names = dict(zip(labels.images, picture_names(files), strict=True))
    positions = {name: position for position, name in enumerate(labels.class_counts())}

    def decode(key: Any) -> None:
        image = labels.images[key]
        bgr = reader.read(os.path.join(images, image['file_name']), size_of(image), strict=True)
        if draw:
            classes = [labels.categories[a['category_id']]['name'] for a in by_image[key]]
            picture = _drawn(bgr, by_image[key], classes, [positions[name] for name in classes])
            save_picture(Path(draw, names[key]), picture)

    return Findings(labels, True, image_problems(list(labels.images), decode, 'Decoding'))


def _drawn(
    bgr: np.ndarray, annotations: list[Record], names: list[str], positions: list[int]
) -> Image.Image:
    boxes = from_xywh([annotation['bbox'] for annotation in annotations])
    size = (bgr.shape[1], bgr.shape[0])
    masks = [to_rle(a['segmentation'], size) if a['segmentation'] else None for a in annotations]
    return draw_objects(bgr[..., ::-1], boxes, positions, names, masks, legible_scale(bgr))
