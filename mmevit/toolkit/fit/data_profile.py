"""What a config has to know of the data: its classes, its sizes and its crowding."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ...coco.annotations import Annotations
from ...coco.images import Size
from ...coco.values import Id
from ...utils.console import warn
from ...utils.errors import InputError

LARGEST_SIZE = (1333, 800)
STOCK_ANCHOR = 4.0  # RetinaNet's smallest, in strides
LARGEST_ANCHOR = 128 * 2 ** (2 / 3)  # RetinaNet's, for each unit of octave_base_scale
PLACEHOLDER = 2  # pixels: a box with a side this short is a stray click, or stands for "nothing"
CLEAR = 40  # pixels in the network's input: a larger object gains little
MODEST_SIDE = 256
TINY = 6  # pixels in the network's input: smaller objects match no anchor


def typical_size(labels: Annotations) -> Size:
    long, short = np.median(list(_sides(labels).values()), axis=0)
    shrink = min(1, LARGEST_SIZE[0] / long, LARGEST_SIZE[1] / short)
    return round(long * shrink), round(short * shrink)


def size_for_objects(labels: Annotations) -> Size:
    """The images' own size, or less if even the small objects stay clear at that.

    Each class weighs the same in the AP, so a rare class of small objects counts in full.
    """
    long, short = typical_size(labels)
    sides = _object_sides(labels, (long, short))
    by_class = defaultdict(list)
    for annotation, side in zip(_real_objects(labels), sides, strict=True):
        by_class[annotation['category_id']].append(side)
    small = min(np.percentile(sides, 10), *map(np.median, by_class.values()))
    shrink = min(max(CLEAR / small, MODEST_SIDE / long), 1)
    return round(long * shrink), max(round(short * shrink), 1)


def least_size(labels: Annotations) -> Size:
    """The smallest at which nine objects in ten can still be found."""
    long, short = typical_size(labels)
    zoom = 1.02 * TINY / np.percentile(_object_sides(labels, (long, short)), 10, method='lower')
    size = math.ceil(long * zoom), math.ceil(short * zoom)
    if size[0] > 2 * LARGEST_SIZE[0]:
        raise InputError(
            f'The objects in {labels.path} are so small that finding them takes a size of '
            f'{size[0]}x{size[1]}. Cut the images up, or give that --size if the memory allows.'
        )
    return size


def check_not_too_thin(labels: Annotations, size: Size) -> None:
    for key, (long, short) in _sides(labels).items():
        if short * min(size[0] / long, size[1] / short) < 0.5:
            raise InputError(
                f'{labels.images[key]["file_name"]} in {labels.path} is {long}x{short}, and would '
                f'shrink to nothing at {size[0]}x{size[1]}. Cut it into pieces, or remove it.'
            )


def anchor_scale(labels: Annotations, size: Size) -> float:
    """RetinaNet's smallest anchor in strides of 8: at most mmdet's 4, and fit for small objects."""
    small, large = np.percentile(_object_sides(labels, size), [2, 98])
    # An anchor still matches a box 1.4 times its side.
    scale = max(math.floor(small / 8 * 2) / 2, math.ceil(large / 1.4 / LARGEST_ANCHOR * 2) / 2)
    # Below 2, each level's anchors are hardly wider than their spacing, and match few objects.
    return min(max(scale, 2.0), STOCK_ANCHOR)


def warn_of_tiny_objects(labels: Annotations, size: Size) -> None:
    sides = _object_sides(labels, size)
    if (tiny := int((sides < TINY).sum())) > 0.1 * len(sides):
        warn(
            f'At {size[0]}x{size[1]}, {tiny} of the {len(sides)} objects in {labels.path} shrink '
            f'to under {TINY} pixels, too small to be found. Raise --size, or cut the images up.'
        )


def _sides(labels: Annotations) -> dict[Id, list[int]]:
    """Each image's longer and shorter side."""
    return {k: sorted((i['width'], i['height']), reverse=True) for k, i in labels.images.items()}


def _object_sides(labels: Annotations, size: Size) -> np.ndarray:
    """The root of each real object's area, once its image is fitted into `size`."""
    zoom = {k: min(size[0] / long, size[1] / short) for k, (long, short) in _sides(labels).items()}
    real = _real_objects(labels)
    return np.array([math.sqrt(a['bbox'][2] * a['bbox'][3]) * zoom[a['image_id']] for a in real])


def _real_objects(labels: Annotations) -> list[dict[str, Any]]:
    single = [a for a in labels.annotations if not a['iscrowd']]
    return [a for a in single if min(a['bbox'][2:]) > PLACEHOLDER] or single
