"""labelme: a JSON file for each image, with shapes of several kinds."""

import base64
import hashlib
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from ....coco.annotations import Record
from ....coco.decoding import open_image
from ....coco.files import read_json
from ....coco.images import EXTENSIONS, Size
from ....coco.limits import IMAGE_SIZE
from ....coco.masks import as_text, parse_segmentation, to_rle
from ....coco.values import BadRecord, number, numbers
from ....utils.errors import InputError
from ....utils.files import atomic
from ..files import read_rows, read_start, suffix_of, without_suffix
from ..notes import Skip
from ..source import Pair, Source
from .dataset_writer import DatasetWriter, corners_of
from .label_file import LabelFile, read_each

WITHOUT_AREA = ('point', 'points', 'line', 'linestrip')
NOT_OBJECTS = ('__ignore__', '_background_')
CIRCLE = np.linspace(0, 2 * np.pi, 32, endpoint=False)
LABELME_VERSION = '5.4.0'  # the first with mask shapes


def detect(file: str) -> bool:
    start = read_start(file)
    if not start.lstrip().startswith('{') or '"file_name"' in start:  # which is COCO's key
        return False
    if re.search(r'"shapes"\s*:\s*\[', start):
        return True
    try:  # an embedded image may come before the shapes
        return '"annotations"' not in start and 'shapes' in read_json(file)
    except InputError:
        return False


def read(source: Source, pairs: Sequence[Pair]) -> tuple[list[LabelFile], list[str]]:
    files = read_each(source.name, pairs, lambda pair: _read_file(pair.label_file))
    class_file = source.file_near_labels('labels.txt')
    if not class_file or not read_start(class_file, 20).lstrip().startswith(NOT_OBJECTS):
        return files, []  # labelme's own list starts with those
    return files, [name for name in read_rows(class_file) if name not in NOT_OBJECTS]


def write(writer: DatasetWriter) -> None:
    for split in writer.splits:
        for image in writer.copy(split, split):
            shapes = []
            for group, each in enumerate(writer.without_crowds(image.objects)):
                shapes += _shapes(each, group, image.size)
            content = dict(
                version=LABELME_VERSION,
                flags={},
                shapes=shapes,
                imagePath=image.record['file_name'],
                imageData=None,
                imageHeight=image.record['height'],
                imageWidth=image.record['width'],
            )
            writer.text(f'{split}/{image.stem}.json', [json.dumps(content, indent=2)])
    writer.text('labels.txt', [*NOT_OBJECTS, *filter(str.isprintable, writer.classes)])


def _read_file(file: str) -> LabelFile:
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


def stated_image(file: str) -> str:
    try:
        return str(_content(file).get('imagePath') or '')
    except InputError:  # reading refuses the file, if it is used
        return ''


def _image_data(file: str) -> bytes:
    """Return the bytes of the image's file, if it is embedded."""
    try:
        return base64.b64decode(_content(file).get('imageData') or '')
    except (TypeError, ValueError):
        raise InputError(f'{file} has damaged imageData. Put its image beside it.') from None


def _content(file: str) -> Record:
    content = read_json(file)
    return content if type(content) is dict else {}


def _kind(shape: Record) -> str:
    return str(shape.get('shape_type') or 'polygon').lower()  # early versions had no others


def _points(shape: Record) -> np.ndarray:
    given = shape.get('points')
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
    IMAGE_SIZE.check('Its image', size[0] * size[1] / 1e6)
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


def unpack_images(root: str, files: Sequence[str]) -> dict[str, str]:
    """Save the embedded images in the cache, since training reads files. Return their paths."""
    cache = os.environ.get('XDG_CACHE_HOME') or os.path.expanduser('~/.cache')
    folder = Path(cache, 'mmevit', 'pictures', hashlib.sha256(os.fsencode(root)).hexdigest()[:16])
    images = {}
    for file in files:
        if data := _image_data(file):
            suffix = suffix_of(stated_image(file))
            suffix = suffix if suffix in EXTENSIONS else '.png'
            path = folder.absolute() / (without_suffix(os.path.relpath(file, root)) + suffix)
            if not path.exists() or path.read_bytes() != data:
                with atomic(path) as partial:
                    partial.write_bytes(data)
            images[file] = str(path)
    return images


def _shapes(each: Record, group: int, size: Size) -> list[Record]:
    def shape(kind: str, points: np.ndarray, **more: Any) -> Record:
        fields = dict(label=each['name'], points=points.tolist(), group_id=None, shape_type=kind)
        return fields | dict(flags={}) | more

    mask = each['segmentation']
    rle = to_rle(mask, size) if isinstance(mask, dict) else None
    if rle and coco_mask.area(rle):
        x, y, w, h = coco_mask.toBbox(rle).astype(int)
        patch = io.BytesIO()
        Image.fromarray(coco_mask.decode(rle)[y : y + h, x : x + w]).save(patch, 'PNG')
        corners = np.array([[x, y], [x + w - 1, y + h - 1]], float)
        return [shape('mask', corners, mask=base64.b64encode(patch.getvalue()).decode())]
    polygons = [np.reshape(p, (-1, 2)) for p in mask if isinstance(p, list) and len(p) >= 6]
    if not polygons:
        return [shape('rectangle', corners_of(each))]
    return [shape('polygon', p, group_id=group if len(polygons) > 1 else None) for p in polygons]
