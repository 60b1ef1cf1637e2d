"""labelme: a JSON file for each picture, with shapes of several kinds."""

import base64
import io
from collections import defaultdict
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from ...utils.errors import InputError
from ..decoding import open_image
from ..files import read_json
from ..images import Size
from ..limits import IMAGE_SIZE
from .label_file import LabelFile
from .label_set import Record
from .masks import as_text, parse_segmentation, to_rle
from .notes import Skip
from .values import BadRecord, number, numbers

WITHOUT_AREA = ('point', 'points', 'line', 'linestrip')
NOT_OBJECTS = ('__ignore__', '_background_')
CIRCLE = np.linspace(0, 2 * np.pi, 32, endpoint=False)


def read_labelme(file: str) -> LabelFile:
    content = _content(file)
    shapes = content.get('shapes')
    if type(shapes) is not list or not all(type(shape) is dict for shape in shapes):
        raise BadRecord('has no list of shapes. Save it again with labelme')
    width, height = (int(number(content.get(k) or 0, k)) for k in ('imageWidth', 'imageHeight'))
    labels = LabelFile((width, height), has_only_boxes=True)

    objects = defaultdict(list)  # the shapes of one label and group are one object
    for position, shape in enumerate(shapes):
        label, group = str(shape.get('label') or ''), shape.get('group_id')
        if _kind(shape) in WITHOUT_AREA:
            labels.notes[Skip.NO_AREA] += 1
        elif label in NOT_OBJECTS:
            labels.notes[Skip.NOT_AN_OBJECT] += 1
        else:
            objects[label, position if group is None else str(group)].append(shape)
    for (label, _), parts in objects.items():
        kinds = set(map(_kind, parts))
        if 'mask' in kinds:
            rles = [_rle(part, (width, height)) for part in parts]
            labels.add(label, segmentation=as_text(coco_mask.merge(rles)))
        else:
            labels.add_polygons(label, [_polygon(part) for part in parts])
        labels.has_only_boxes &= kinds == {'rectangle'}
    return labels


def image_path(file: str) -> str:
    return str(_content(file).get('imagePath') or '')


def image_data(file: str) -> bytes:
    """The picture's file, if it is embedded."""
    try:
        return base64.b64decode(_content(file).get('imageData') or '')
    except (TypeError, ValueError):
        raise InputError(f'{file} has damaged imageData. Put its picture beside it.') from None


def _content(file: str) -> Record:
    content = read_json(file)
    return content if type(content) is dict else {}


def _kind(shape: Record) -> str:
    return str(shape.get('shape_type') or 'polygon').lower()  # early versions had no others


def _points(shape: Record) -> np.ndarray:
    given: Any = shape.get('points')
    points = [numbers(point, 'points') for point in given] if type(given) is list else []
    if not points or any(len(point) != 2 for point in points):
        raise BadRecord(f'has a {_kind(shape)} whose points are not x, y pairs. Draw it again')
    return np.array(points, float)


def _polygon(shape: Record) -> list[float]:
    points, kind = _points(shape), _kind(shape)
    if kind == 'rectangle':
        (x1, y1), (x2, y2) = points.min(0), points.max(0)
        points = np.array([x1, y1, x2, y1, x2, y2, x1, y2])
    elif kind == 'circle':
        radius = np.linalg.norm(points[-1] - points[0])
        points = points[0] + radius * np.stack([np.cos(CIRCLE), np.sin(CIRCLE)], axis=1)
    elif kind not in ('polygon', 'rotation', 'oriented_rectangle'):
        raise BadRecord(f'has a shape of the unknown kind {kind!r}. Draw it as a polygon')
    return points.ravel().tolist()


def _rle(shape: Record, size: Size) -> Record:
    if min(size) < 1:
        raise BadRecord('has a mask but no imageWidth and imageHeight. Save it again with labelme')
    IMAGE_SIZE.check('Its picture', size[0] * size[1] / 1e6)
    if _kind(shape) != 'mask':
        return to_rle(parse_segmentation([_polygon(shape)], size), size)
    try:
        patch = open_image(io.BytesIO(base64.b64decode(shape['mask'])), 'Its mask')
        IMAGE_SIZE.check('Its mask', patch.width * patch.height / 1e6)
        whole = Image.new('L', size)
        whole.paste(patch.convert('L'), tuple(_points(shape).min(0).astype(int).tolist()))
    except (KeyError, OSError, TypeError, ValueError):
        raise BadRecord('has a mask that cannot be read. Draw it again') from None
    return coco_mask.encode(np.asfortranarray(np.asarray(whole) > 0, np.uint8))
