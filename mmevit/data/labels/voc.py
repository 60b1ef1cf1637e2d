"""Pascal VOC: an XML file for each picture."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..files import read_bytes
from .builder import NO_AREA, LabelSetBuilder
from .label_set import LabelSet
from .values import BadRecord, flag, number


class VocObject(NamedTuple):
    name: str
    corners: list[float]  # x1, y1, x2, y2
    is_difficult: int


class VocFile(NamedTuple):
    picture: str
    size: tuple[float, float]  # 0 where it is not given
    objects: list[VocObject]


def read_voc(builder: LabelSetBuilder, files: Sequence[Path], wanted: Collection[Path]) -> LabelSet:
    """All of `files` decide how corners count, so that the splits of a set agree."""
    parsed = {}
    for file in files:
        with builder.reading(file):
            parsed[file] = parse_voc(file)
    corners = [value for voc in parsed.values() for o in voc.objects for value in o.corners]
    first_pixel = int(all(value >= 1 and value % 1 == 0 for value in corners))

    for file, voc in parsed.items():
        if file not in wanted:
            continue
        with builder.reading(file):
            builder.add_image(file, builder.picture_of(file, voc.picture), *voc.size)
            for name, (x1, y1, x2, y2), is_difficult in voc.objects:
                if x1 == x2 or y1 == y2:
                    builder.skipped[NO_AREA] += 1
                    continue
                left, top = min(x1, x2) - first_pixel, min(y1, y2) - first_pixel
                box = [left, top, max(x1, x2) - left, max(y1, y2) - top]
                # VOC neither rewards nor punishes finding a difficult object, as COCO a crowd.
                builder.add_object(name, bbox=box, iscrowd=is_difficult)
    return builder.finish(sorted({o.name for voc in parsed.values() for o in voc.objects} - {''}))


def parse_voc(file: Path) -> VocFile:
    content = read_bytes(file)
    try:
        root = ElementTree.fromstring(content.lstrip())  # it fetches no entity
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise BadRecord(f'is not XML that can be read ({error}). Save it again, as UTF-8') from None
    for element in root.iter():
        element.tag = element.tag.lower()
    if root.tag != 'annotation':
        raise BadRecord(f'is not Pascal VOC: it starts with <{root.tag}>. Export it as VOC')

    def text(parent: ElementTree.Element, path: str) -> str:
        return parent.findtext(path, '').strip()

    objects = [
        VocObject(
            text(each, 'name'),
            [number(text(each, f'bndbox/{tag}'), tag) for tag in ('xmin', 'ymin', 'xmax', 'ymax')],
            flag(text(each, 'difficult').lower().removeprefix('unspecified'), 'difficult'),
        )
        for each in root.findall('object')
    ]
    width, height = (number(text(root, f'size/{tag}') or 0, tag) for tag in ('width', 'height'))
    return VocFile(text(root, 'filename'), (width, height), objects)
