"""The sizes of a dataset's images and objects, and the input sizes and anchors that suit them."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ...coco.annotations import Annotations
from ...coco.images import Size
from ...coco.values import Id
from ...utils.console import warn
from ...utils.errors import InputError
from .scale_jitter import PAD_DIVISOR, canvas_size

MAX_SIZE = (1333, 800)
MIN_SIDE = 192  # the input's longer side, when time is short
MODEST_SIDE = 256  # large objects alone do not shrink the longer side below this
STOCK_ANCHOR = 4.0  # RetinaNet's smallest, in strides
LARGEST_ANCHOR = 128 * 2 ** (2 / 3)  # RetinaNet's, for each unit of octave_base_scale
PLACEHOLDER = 2  # pixels: a box with a side this short is a stray click, or stands for "nothing"
LARGE_OBJECT = 40  # pixels in the network's input: more gain little
TINY_OBJECT = 6  # pixels in the network's input: smaller objects are not detected


def typical_size(labels: Annotations) -> Size:
    """The median image size, up to MAX_SIZE."""
    long, short = np.median(list(_image_sides(labels).values()), axis=0)
    shrink = min(1, MAX_SIZE[0] / long, MAX_SIZE[1] / short)
    return round(long * shrink), round(short * shrink)


def small_object_side(labels: Annotations, size: Size) -> float:
    """The side of a small object at this input size: the 10th percentile, or a class's median.

    Each class weighs the same in the AP, so a rare class of small objects counts in full.
    """
    sides, by_class = _object_sides(labels, size), defaultdict(list)
    for annotation, side in zip(_real_objects(labels), sides, strict=True):
        by_class[annotation['category_id']].append(side)
    return min(np.percentile(sides, 10), *map(np.median, by_class.values()))


def candidate_sizes(labels: Annotations) -> list[Size]:
    """The input sizes worth training at on a CPU, in increasing order.

    The largest is the images' own size, or less if even the small objects stay large at that.
    """
    long, short = typical_size(labels)
    shrink = max(LARGE_OBJECT / small_object_side(labels, (long, short)), MODEST_SIDE / long)
    largest, least = round(long * min(shrink, 1)), min_size(labels)
    squarest = max(sides[1] / sides[0] for sides in _image_sides(labels).values())
    sizes = []
    for side in (*range(MIN_SIDE, largest, PAD_DIVISOR), largest):
        # Images that are squarer than most may use the padding, which costs time in any case.
        _, padded = canvas_size((side, max(round(short * side / long), 1)))
        sizes.append((side, min(padded, max(round(side * squarest), 1))))
    return [size for size in sizes if size >= least] or [least]


def min_size(labels: Annotations) -> Size:
    """The smallest input size at which nine objects in ten can still be detected."""
    long, short = typical_size(labels)
    small = np.percentile(_object_sides(labels, (long, short)), 10, method='lower')
    zoom = 1.02 * TINY_OBJECT / small
    size = math.ceil(long * zoom), math.ceil(short * zoom)
    if size[0] > 2 * MAX_SIZE[0]:
        raise InputError(
            f'The objects in {labels.path} are so small that detecting them takes a size of '
            f'{size[0]}x{size[1]}. Cut the images into tiles, or give that --size if memory allows.'
        )
    return size


def check_not_too_thin(labels: Annotations, size: Size) -> None:
    for key, (long, short) in _image_sides(labels).items():
        if short * min(size[0] / long, size[1] / short) < 0.5:
            raise InputError(
                f'{labels.images[key]["file_name"]} in {labels.path} is {long}x{short}, and would '
                f'shrink to nothing at {size[0]}x{size[1]}. Cut it into tiles, or remove it.'
            )


def anchor_scale(labels: Annotations, size: Size) -> float:
    """RetinaNet's smallest anchor in strides of 8: mmdet's 4, or less for small objects."""
    small, large = np.percentile(_object_sides(labels, size), [2, 98])
    # An anchor still matches a box 1.4 times its side.
    scale = max(math.floor(small / 8 * 2) / 2, math.ceil(large / 1.4 / LARGEST_ANCHOR * 2) / 2)
    # Below 2, each level's anchors are hardly wider than their spacing, and match few objects.
    return min(max(scale, 2.0), STOCK_ANCHOR)


def warn_of_tiny_objects(labels: Annotations, size: Size) -> None:
    sides = _object_sides(labels, size)
    if (tiny := int((sides < TINY_OBJECT).sum())) > 0.1 * len(sides):
        warn(
            f'At {size[0]}x{size[1]}, {tiny} of the {len(sides)} objects in {labels.path} shrink '
            f'to under {TINY_OBJECT} pixels, which is too small to detect. Raise --size, or cut '
            'the images into tiles.'
        )


def _image_sides(labels: Annotations) -> dict[Id, list[int]]:
    """Each image's longer and shorter side."""
    return {k: sorted((i['width'], i['height']), reverse=True) for k, i in labels.images.items()}


def _object_sides(labels: Annotations, size: Size) -> np.ndarray:
    """The square root of each real object's area, once its image is resized to `size`."""
    sides = _image_sides(labels).items()
    zoom = {key: min(size[0] / long, size[1] / short) for key, (long, short) in sides}
    real = _real_objects(labels)
    return np.array([math.sqrt(a['bbox'][2] * a['bbox'][3]) * zoom[a['image_id']] for a in real])


def _real_objects(labels: Annotations) -> list[dict[str, Any]]:
    """The annotations that are neither crowds nor placeholders."""
    single = [a for a in labels.annotations if not a['iscrowd']]
    return [a for a in single if min(a['bbox'][2:]) > PLACEHOLDER] or single
