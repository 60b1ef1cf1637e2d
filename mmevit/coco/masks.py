"""Segmentations: a list of polygons, or a run-length encoding (RLE)."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from .images import Size
from .limits import IMAGE_SIZE
from .values import BadRecord, number, numbers

Segmentation = list[list[float]] | dict[str, Any]
FARTHEST = 100_000  # pixels outside: pycocotools walks every edge, and crashes on a long one


def parse_segmentation(value: Any, size: Size | None) -> Segmentation:
    """Check a segmentation that is not empty, and return it in COCO's form."""
    if type(value) is dict:
        return _parse_rle(value, size)
    if type(value) is not list:
        raise BadRecord(f'has the segmentation {value!r:.40}. Write polygons or an RLE')
    if type(value[0]) is not list:
        value = [value]
    elif len(value[0]) == 2 and all(type(p) is list and len(p) == 2 for p in value):
        value = [[coordinate for point in value for coordinate in point]]
    polygons = [numbers(polygon, 'segmentation') for polygon in value if polygon]
    if any(len(polygon) % 2 for polygon in polygons):
        raise BadRecord('has a polygon with an odd count of numbers. Write x, y pairs')
    reach = FARTHEST + max(size or (0,))
    if any(max(polygon) > reach or min(polygon) < -FARTHEST for polygon in polygons):
        raise BadRecord('has a polygon vertex far outside its image. Write it in pixels')
    return polygons


def _parse_rle(rle: dict[str, Any], size: Size | None) -> dict[str, Any]:
    shape = [int(side) for side in numbers(rle.get('size'), 'RLE size')]
    if len(shape) != 2 or min(shape) < 1 or (size and shape != [size[1], size[0]]):
        raise BadRecord(f"has an RLE of size {shape}. Write the image's [height, width]")
    IMAGE_SIZE.check('An RLE mask', shape[0] * shape[1] / 1e6)
    counts = rle.get('counts')
    if type(counts) is bytes:  # as pycocotools encodes it
        counts = counts.decode('latin1')
    if type(counts) is list:
        counts = [int(number(count, 'RLE counts')) for count in counts]
    runs = _runs(counts) if type(counts) is str else counts
    # pycocotools trusts the runs, and reads past its buffer if they are wrong.
    if type(runs) is not list or sum(runs) != shape[0] * shape[1] or min(runs) < 0:
        raise BadRecord('has RLE counts that do not add up to its size. Export it again')
    return {'size': shape, 'counts': counts}


def _runs(text: str) -> list[int] | None:
    """Return the run lengths of a compressed RLE, or None if the text is not one.

    Each is a signed number in 5-bit digits, lowest first, and from the fourth on a difference
    from the run two places back.
    """
    digits = np.frombuffer(text.encode(errors='replace'), np.uint8).astype(np.int64) - 48
    if not len(digits) or digits.min() < 0 or digits.max() > 63 or digits[-1] & 32:
        return None
    ends = np.flatnonzero(digits & 32 == 0)
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths = ends - starts + 1
    places = np.arange(len(digits)) - starts.repeat(lengths)
    runs = np.add.reduceat((digits & 31) << 5 * places, starts)
    runs -= (digits[ends] >> 4 & 1) << 5 * lengths
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs.tolist()


def to_rle(segmentation: Segmentation, size: Size) -> dict[str, Any]:
    """Return the compressed RLE that pycocotools computes with."""
    if isinstance(segmentation, dict):
        compressed = not isinstance(segmentation['counts'], list)
        return (
            segmentation
            if compressed
            else coco_mask.frPyObjects(segmentation, *segmentation['size'])
        )
    width, height = size
    # pycocotools would take a two-point polygon for a box.
    if polygons := [polygon for polygon in segmentation if len(polygon) >= 6]:
        return coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    return to_rle({'size': [height, width], 'counts': [height * width]}, size)


def area_of(segmentation: Segmentation) -> float:
    if isinstance(segmentation, dict):
        return float(coco_mask.area(to_rle(segmentation, segmentation['size'][::-1])))
    corners = (np.reshape(polygon, (-1, 2)).T.astype(float) for polygon in segmentation)
    return float(sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in corners))


def box_of(segmentation: Segmentation) -> list[float]:
    if isinstance(segmentation, dict):
        return coco_mask.toBbox(to_rle(segmentation, segmentation['size'][::-1])).tolist()
    points = np.concatenate(segmentation).reshape(-1, 2)
    return [*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()]


def as_text(rle: dict[str, Any]) -> dict[str, Any]:
    """Return a compressed RLE with its counts as text, which JSON can hold."""
    counts = rle['counts']
    return {'size': list(rle['size']), 'counts': counts if type(counts) is str else counts.decode()}
