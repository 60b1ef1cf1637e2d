"""The scale augmentation of `fit`."""

import math
from typing import Any

import mmcv
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import Resize
from mmdet.structures.mask import BitmapMasks

from ...models.zoo import MEAN

PAD_DIVISOR = 32  # the data preprocessor pads to this anyway, so the canvas may as well use it
MIN_VISIBLE = 0.25  # of a box's area: a smaller part of an object rarely shows its class
INSTANCE_KEYS = ('gt_bboxes', 'gt_bboxes_labels', 'gt_ignore_flags', 'gt_masks')


class EViTScaleJitter(BaseTransform):
    """Zoom an image in or out at random, and put it at a random place on a gray canvas.

    The canvas has the size that `Resize` would give, so a training step costs what it would without
    the augmentation. An enlarged image is cropped around one of its objects.

    Args:
        scale: The long and the short side to fit the image into, as for `Resize`.
        ratio_range: The smallest and the largest zoom. It is drawn uniformly on a log scale.
    """

    def __init__(self, scale: tuple[int, int], ratio_range: tuple[float, float]) -> None:
        self.scale, self.ratio_range = tuple(scale), ratio_range

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        size = mmcv.rescale_size(results['img'].shape[1::-1], self.scale)
        ratio = np.exp(np.random.uniform(*np.log(self.ratio_range)))
        zoomed = tuple(max(round(side * ratio), 1) for side in size)
        results = Resize(scale=zoomed)(results)

        width, height = canvas_size(size)
        objects = results['gt_bboxes'].numpy()[~results['gt_ignore_flags']]
        # With no object, the whole image takes its place.
        x1, y1, x2, y2 = np.random.permutation(objects)[0] if len(objects) else (0, 0, *zoomed)
        x = _random_offset(zoomed[0], width, x1, x2)
        y = _random_offset(zoomed[1], height, y1, y2)
        return _place_on_canvas(results, x, y, width, height)


def canvas_size(size: tuple[int, int]) -> tuple[int, int]:
    """The size after padding."""
    width, height = (math.ceil(side / PAD_DIVISOR) * PAD_DIVISOR for side in size)
    return width, height


def _random_offset(length: int, canvas: int, start: float, end: float) -> int:
    """An image's offset along one axis that shows as much as possible of `start` to `end`."""
    lowest, highest = sorted((0, canvas - length))
    low, high = np.clip(sorted((-start, canvas - end)), lowest, highest)
    return round(np.random.uniform(low, high))


def _place_on_canvas(
    results: dict[str, Any], x: int, y: int, width: int, height: int
) -> dict[str, Any]:
    """Move the image's top left corner to (x, y), and drop the objects that leave the canvas."""
    image = results['img']
    source = (slice(max(-y, 0), height - y), slice(max(-x, 0), width - x))
    target = (slice(max(y, 0), y + image.shape[0]), slice(max(x, 0), x + image.shape[1]))
    results['img'] = np.full((height, width, 3), np.round(MEAN[::-1]), image.dtype)  # BGR
    results['img'][target] = image[source]
    results['img_shape'] = (height, width)
    if 'gt_masks' in results:
        masks = np.zeros((len(results['gt_masks']), height, width), np.uint8)
        masks[:, target[0], target[1]] = results['gt_masks'].to_ndarray()[:, source[0], source[1]]
        results['gt_masks'] = BitmapMasks(masks, height, width)

    boxes = results['gt_bboxes']
    areas = boxes.areas
    boxes.translate_((x, y))
    boxes.clip_((height, width))
    visible = np.flatnonzero(boxes.areas > MIN_VISIBLE * areas)
    return results | {key: results[key][visible] for key in INSTANCE_KEYS if key in results}
