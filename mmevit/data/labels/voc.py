"""Pascal VOC: an XML file for each picture."""

import math
from collections.abc import Iterable
from typing import NamedTuple
from xml.etree import ElementTree

from ..files import read_bytes
from .label_file import LabelFile
from .notes import Repair, Skip
from .values import BadRecord, flag, number, rotated_box


class VocObject(NamedTuple):
    name: str
    corners: list[float]  # x1, y1, x2, y2
    degrees: float  # about its centre
    is_difficult: int
    counts_pixels: bool = True  # or else the corners come from a centre and sides


class VocFile(NamedTuple):
    picture: str
    size: tuple[float, float]  # 0 where it is not given
    objects: list[VocObject]


def first_pixel(files: Iterable[VocFile]) -> int:
    """VOC itself counts from 1, and many tools from 0. It is 1 if every corner can be."""
    corners = (value for voc in files for each in voc.objects for value in each.corners)
    return int(all(value >= 1 and value % 1 == 0 for value in corners))


def read_voc(voc: VocFile, first_pixel: int) -> LabelFile:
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

    if is_centred := element.find('robndbox/cx') is not None:  # roLabelImg
        x, y, w, h, radians = values('robndbox', 'cx', 'cy', 'w', 'h', 'angle')
        corners, degrees = [x - w / 2, y - h / 2, x + w / 2, y + h / 2], math.degrees(radians)
    else:
        corners = values('bndbox', 'xmin', 'ymin', 'xmax', 'ymax')
        rotation = _text(element, "attributes/attribute[name='rotation']/value")  # CVAT
        degrees = number(rotation or 0, 'rotation')
    difficult = flag(_text(element, 'difficult').lower().removeprefix('unspecified'), 'difficult')
    return VocObject(_text(element, 'name'), corners, degrees, difficult, not is_centred)


def _text(parent: ElementTree.Element, path: str) -> str:
    return parent.findtext(path, '').strip()
