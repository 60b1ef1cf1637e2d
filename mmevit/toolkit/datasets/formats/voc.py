"""Pascal VOC: an XML file for each image."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from ....coco.files import read_bytes
from ....coco.notes import Repair
from ....coco.values import BadRecord, flag, number, rotated_box
from ....utils.errors import InputError
from ..files import read_rows, read_start
from ..notes import Skip
from ..source import Pair, Source
from .dataset_writer import DatasetWriter, LabelledImage, corners_of
from .label_file import LabelFile, read_each

LABELMAP_ROW = re.compile(r'(.+?):\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(:[^:]*){0,2}')


class VocObject(NamedTuple):
    name: str
    corners: list[float]  # x1, y1, x2, y2
    degrees: float  # about its center
    is_difficult: int
    counts_pixels: bool = True  # or else the corners come from a center and sides


class VocFile(NamedTuple):
    image: str
    size: tuple[float, float]  # 0 where it is not given
    objects: list[VocObject]


def detect(file: str) -> bool:
    return bool(re.search(r'<annotation[\s>]', read_start(file), re.I))


def read(source: Source, pairs: Sequence[Pair]) -> tuple[list[LabelFile], list[str]]:
    # Files that are in no split count too, so that all splits agree on classes and coordinates.
    parsed = {}
    for file in source.label_files:
        with suppress(BadRecord, InputError):  # `read_file` refuses the file, if it is used
            parsed[file] = parse_voc(file)
    objects = [each for voc in parsed.values() for each in voc.objects]
    # VOC itself counts pixels from 1, and many tools from 0. It is 1 if every corner can be.
    first_pixel = int(all(v >= 1 and v % 1 == 0 for each in objects for v in each.corners))

    def read_file(pair: Pair) -> LabelFile:
        return _labels_of(parsed.get(pair.label_file) or parse_voc(pair.label_file), first_pixel)

    declared = []
    if labelmap := source.file_near_labels('labelmap.txt'):
        with suppress(BadRecord, InputError):  # the objects name their classes anyway
            declared = [name for name, color in read_labelmap(labelmap) if color]
    used = sorted({each.name for each in objects} - {''})
    return read_each(source.name, pairs, read_file), [*declared, *used]


def write(writer: DatasetWriter) -> None:
    writer.notes[Skip.MASK] += sum(bool(each['segmentation']) for each in writer.objects)
    for split in writer.splits:
        images = list(writer.copy(split, 'JPEGImages'))
        for image in images:
            writer.text(f'Annotations/{image.stem}.xml', [_voc_text(image)])
        writer.text(f'ImageSets/Main/{split}.txt', [image.stem for image in images])
    names = enumerate(['background', *filter(str.isprintable, writer.classes)])
    rows = [f'{name}:{n >> 16},{n >> 8 & 255},{n & 255}::' for n, name in names]
    writer.text('labelmap.txt', ['# label:color_rgb:parts:actions', *rows])


def stated_image(file: str) -> str:
    try:
        return parse_voc(file).image
    except (BadRecord, InputError):  # reading refuses the file, if it is used
        return ''


def _labels_of(voc: VocFile, first_pixel: int) -> LabelFile:
    labels = LabelFile(voc.size)
    for name, (x1, y1, x2, y2), degrees, is_difficult, counts_pixels in voc.objects:
        if x1 == x2 or y1 == y2:
            labels.notes[Skip.NO_AREA] += 1
            continue
        shift = first_pixel if counts_pixels else 0
        left, top = min(x1, x2) - shift, min(y1, y2) - shift
        box = [left, top, max(x1, x2) - left, max(y1, y2) - top]
        if degrees % 180:
            box = rotated_box(box, degrees)
            labels.notes[Repair.ROTATED] += 1
        # VOC neither rewards nor punishes finding a difficult object, as COCO a crowd.
        labels.add(name, bbox=box, iscrowd=is_difficult)
    return labels


def parse_voc(file: str) -> VocFile:
    content = read_bytes(file)
    try:
        root = ElementTree.fromstring(content.lstrip())  # it fetches no entity
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise BadRecord(f'is not XML that can be read ({error}). Save it again, as UTF-8') from None
    for element in root.iter():
        element.tag = element.tag.lower()
    if root.tag != 'annotation':
        raise BadRecord(f'is not Pascal VOC: it starts with <{root.tag}>. Export it as VOC')
    width, height = (number(_text(root, f'size/{tag}') or 0, tag) for tag in ('width', 'height'))
    objects = [_object(each) for each in root.findall('object')]
    return VocFile(_text(root, 'filename'), (width, height), objects)


def _object(element: ElementTree.Element) -> VocObject:
    def values(parent: str, *tags: str) -> list[float]:
        return [number(_text(element, f'{parent}/{tag}'), tag) for tag in tags]

    is_centered = element.find('robndbox/cx') is not None  # roLabelImg
    if is_centered:
        x, y, w, h, radians = values('robndbox', 'cx', 'cy', 'w', 'h', 'angle')
        corners, degrees = [x - w / 2, y - h / 2, x + w / 2, y + h / 2], math.degrees(radians)
    else:
        corners = values('bndbox', 'xmin', 'ymin', 'xmax', 'ymax')
        rotation = _text(element, "attributes/attribute[name='rotation']/value")  # CVAT
        degrees = number(rotation or 0, 'rotation')
    difficult = flag(_text(element, 'difficult').lower().removeprefix('unspecified'), 'difficult')
    return VocObject(_text(element, 'name'), corners, degrees, difficult, not is_centered)


def _text(parent: ElementTree.Element, path: str) -> str:
    return parent.findtext(path, '').strip()


def _voc_text(image: LabelledImage) -> str:
    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = str(value)

    root, size = ElementTree.Element('annotation'), image.size
    add(root, folder='JPEGImages', filename=image.record['file_name'])
    add(ElementTree.SubElement(root, 'size'), width=size[0], height=size[1], depth=3)
    add(root, segmented=0)
    for each in image.objects:
        # VOC gives the first and the last pixel, counted from 1, and the two must differ.
        start, end = corners_of(each).round().clip(0, size).astype(int)
        start = np.minimum(start + 1, np.maximum(np.array(size) - 1, 1))
        (xmin, ymin), (xmax, ymax) = start, np.maximum(end, start + 1)
        element = ElementTree.SubElement(root, 'object')
        add(element, name=each['name'], pose='Unspecified', truncated=0, difficult=each['iscrowd'])
        add(ElementTree.SubElement(element, 'bndbox'), xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding='unicode')


def read_labelmap(file: str) -> list[tuple[str, int]]:
    """Return CVAT's classes and their colors. A class may start with #, as a comment does."""
    classes = []
    for row in read_rows(file):
        if found := LABELMAP_ROW.fullmatch(row):
            red, green, blue = map(int, found.group(2, 3, 4))
            classes.append((found[1], red * 65536 + green * 256 + blue))
        elif not row.startswith('#'):
            raise BadRecord(f'needs {file}, whose row {row!r} is not NAME:R,G,B')
    return classes
