"""Instance masks as PNG files, in which each value or colour but black is one object."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from ..decoding import open_image
from ..files import read_bytes, read_rows
from ..limits import IMAGE_SIZE
from .builder import LabelSetBuilder
from .label_set import LabelSet
from .masks import as_text
from .values import BadRecord
from .voc import parse_voc

VOID_INDEX, VOID_COLOUR = 255, 0xE0E0C0  # VOC's outlines
MOST_OBJECTS = 10_000


def read_png_masks(
    builder: LabelSetBuilder, files: Sequence[Path], others: Sequence[Path]
) -> LabelSet:
    """`others` may name the classes: class masks with labelmap.txt, or VOC's XML files."""
    beside = {(file.parent.name.lower(), file.stem): file for file in others}
    labelmap = next((file for file in others if file.name.lower() == 'labelmap.txt'), None)
    for file in files:
        with builder.reading(file):
            objects, void = _values(file, as_colours=False)
            height, width = objects.shape
            stated = file.stem.lower().removesuffix('_mask')
            name = builder.picture_of(file, f'{stated}.png' if builder.pictures.paths else '')
            builder.add_image(file, name, width, height)
            values = [v for v in np.unique(objects).tolist() if v not in (0, void)]
            if len(values) > MOST_OBJECTS:
                raise BadRecord(
                    f'has {len(values)} colours. Give each object one, with no blending'
                )
            class_mask = beside.get(('segmentationclass', file.stem))
            if class_mask and labelmap:
                names = _names_by_class_mask(objects, values, class_mask, labelmap)
            elif xml := beside.get(('annotations', file.stem)):
                names = _names_by_order(values, xml)
            elif class_mask:
                raise BadRecord('has a class mask, but nothing names its colours. Add labelmap.txt')
            else:
                names = ['object'] * len(values)
            for value, label in zip(values, names, strict=True):
                rle = coco_mask.encode(np.asfortranarray(objects == value, np.uint8))
                builder.add_object(label, segmentation=as_text(rle))
    return builder.finish()


def _values(file: Path, as_colours: bool) -> tuple[np.ndarray, int | None]:
    """One number for each pixel, and the number that marks an outline."""
    image = open_image(io.BytesIO(read_bytes(file)), str(file))
    IMAGE_SIZE.check(file, image.width * image.height / 1e6)
    try:
        if image.mode in ('RGB', 'RGBA') or (as_colours and image.mode == 'P'):
            rgb = np.asarray(image.convert('RGB'))
            return rgb @ np.array([65536, 256, 1], np.int32), VOID_COLOUR
        values = np.asarray(image.getchannel(0) if image.mode == 'LA' else image)
        return values, VOID_INDEX if image.mode == 'P' else None
    except (OSError, SyntaxError) as error:
        raise BadRecord(f'is damaged ({error}). Export it again') from None


def _names_by_class_mask(
    objects: np.ndarray, values: list[int], class_mask: Path, labelmap: Path
) -> list[str]:
    classes, void = _values(class_mask, as_colours=True)
    if classes.shape != objects.shape:
        raise BadRecord(f'has another size than {class_mask}. Export both again')
    names = {}
    for index, row in enumerate(read_rows(labelmap)):
        try:
            name, colour, *_ = row.split(':')
            red, green, blue = map(int, colour.split(','))
        except ValueError:
            raise BadRecord(f'needs {labelmap}, whose row {row!r} is not NAME:R,G,B') from None
        names[red * 65536 + green * 256 + blue if void == VOID_COLOUR else index] = name
    found = []
    for value in values:
        kinds, counts = np.unique(classes[objects == value], return_counts=True)
        if (kind := int(kinds[counts.argmax()])) not in names:
            raise BadRecord(f'has an object whose class {labelmap} does not list. Add it')
        found.append(names[kind])
    return found


def _names_by_order(values: list[int], xml: Path) -> list[str]:
    """VOC numbers the masks in the order of its XML file's objects."""
    objects = parse_voc(xml).objects
    if max(values, default=0) > len(objects):
        raise BadRecord(f'has objects that {xml} does not list. Add class masks and labelmap.txt')
    return [objects[value - 1].name for value in values]
