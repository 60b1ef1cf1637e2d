"""Check COCO's records. What has only one meaning is repaired, and the rest is refused."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..utils.console import progress
from ..utils.errors import InputError
from .annotations import Annotations, Record, normalize_name, size_of
from .files import no_garbage_collection, read_json
from .limits import IMAGE_SIZE
from .masks import area_of, box_of, parse_segmentation
from .notes import OddBox, Repair
from .values import BadRecord, Id, flag, id_key, number, numbers, rotated_box

MAX_LISTED = 10


def read_coco(path: str | os.PathLike) -> Annotations:
    with no_garbage_collection():
        return replace(parse_coco(read_json(path), str(path)), is_whole_file=True)


def parse_coco(content: Any, name: str) -> Annotations:
    """Check and repair a COCO file's content. Every other format is put into this form first."""
    return _Reader(name).read(content)


def each_record(path: str, section: str, records: list, parse: Callable[[Record], None]) -> None:
    """Parse the records of a section, and report the bad ones together."""
    problems = []
    shown = progress(records, f'Reading {section}') if len(records) > 100_000 else records
    for position, record in enumerate(shown):
        try:
            if type(record) is not dict:
                raise BadRecord('is not a JSON object. Export the file again')
            parse(record)
        except BadRecord as error:
            own_id = f' (id {record["id"]!r})' if type(record) is dict and 'id' in record else ''
            problems.append(f'\n  {section}[{position}]{own_id} {error}.')
    if problems:
        listed = ''.join(problems[:MAX_LISTED])
        raise InputError(f'{path} has {len(problems)} bad record(s):{listed}')


class _Reader:
    def __init__(self, path: str) -> None:
        self.coco = Annotations(path)
        self.notes = self.coco.notes
        self.annotation_ids: set[int] = set()

    def read(self, content: Any) -> Annotations:
        path = self.coco.path
        if type(content) is not dict:
            raise InputError(
                f"{path} is not a COCO annotation file: an object with 'images', 'annotations' "
                "and 'categories'. If it holds results, score it with `mmevit eval`."
            )
        for section, parse in (
            ('images', self.image),
            ('categories', self.category),
            ('annotations', self.annotation),
        ):
            records = content.get(section) or []
            if type(records) is not list or (not records and section != 'annotations'):
                raise InputError(
                    f"{path} has no list of '{section}'. Export it again in the COCO format, "
                    'with a class on every label.'
                )
            each_record(path, section, records, parse)
        self.coco.credits = {key: content[key] for key in ('info', 'licenses') if key in content}
        self.merge_categories()
        self.check_box_convention()
        return self.coco

    def image(self, record: Record) -> None:
        # LVIS gives only the address.
        name = record.get('file_name') or '/'.join(str(record.get('coco_url', '')).split('/')[-2:])
        if type(name) is not str or not name:
            raise BadRecord("has no file_name. Add the image's path")
        record['file_name'] = name.replace('\\', '/')
        self.notes[Repair.BACKSLASHES] += '\\' in name

        sides = [record.get('width') or 0, record.get('height') or 0]
        self.notes[Repair.TEXT_NUMBERS] += str in map(type, sides)
        width, height = (number(side, 'size') for side in sides)
        if min(width, height) < 0 or width % 1 or height % 1:
            raise BadRecord(f'has the size {width}x{height}. Write whole pixels, or leave it out')
        IMAGE_SIZE.check(f'{self.coco.path}: {name}', width * height / 1e6)
        record['width'], record['height'] = (int(width), int(height)) if width * height else (0, 0)
        self.notes[Repair.NO_SIZE] += not record['width']

        if record.get('id') is None:
            record['id'] = name
            self.notes[Repair.NO_IMAGE_ID] += 1
        first = self.coco.images.setdefault(id_key(record['id']), record)
        if (first['file_name'], size_of(first)) != (record['file_name'], size_of(record)):
            raise BadRecord(f'shares its id with {first["file_name"]}. Give each image its own')
        self.notes[Repair.REPEATED_IMAGE] += first is not record

    def category(self, record: Record) -> None:
        if type(record.get('name')) not in (str, int) or record['name'] == '':
            raise BadRecord('has no name. Add the name of the class')
        record['name'] = normalize_name(str(record['name']))
        if record.get('id') is None:
            record['id'] = record['name']
            self.notes[Repair.NO_CATEGORY_ID] += 1
        first = self.coco.categories.setdefault(id_key(record['id']), record)
        if first['name'] != record['name']:
            raise BadRecord(f'shares its id with {first["name"]!r}. Give each category its own')
        self.notes[Repair.REPEATED_CATEGORY] += first is not record

    def annotation(self, record: Record) -> None:
        coco = self.coco
        if record.get('category_id') is None and len(coco.categories) == 1:
            record['category_id'] = next(iter(coco.categories))
            self.notes[Repair.ONLY_CATEGORY] += 1
        image = self.look_up(record, 'image_id', coco.images)
        self.look_up(record, 'category_id', coco.categories)

        # pycocotools takes id 0 for "no match" and a repeated id for one object. Scoring
        # numbers the annotations anew, so here they are only counted.
        own_id = record.get('id')
        if type(own_id) is int and own_id > 0 and own_id not in self.annotation_ids:
            self.annotation_ids.add(own_id)
        else:
            self.notes[Repair.ANNOTATION_ID] += 1

        crowd = record.get('iscrowd')
        if type(crowd) is not int or crowd not in (0, 1):
            record['iscrowd'] = flag(crowd, 'iscrowd')
            self.notes[Repair.CROWD_FLAG] += 1
        if 'ignore' in record:
            record['ignore'] = flag(record['ignore'], 'ignore')

        if mask := record.get('segmentation'):
            record['segmentation'] = parse_segmentation(mask, size_of(image))
            if record['segmentation'] and record['segmentation'] != mask:
                self.notes[Repair.SEGMENTATION] += 1
        else:
            record['segmentation'] = []
        self.box(record, image)
        self.area(record)
        coco.annotations.append(record)

    def look_up(self, record: Record, field: str, table: dict[Id, Record]) -> Record:
        """Return the image or the category that an annotation's id refers to."""
        if (value := record.get(field)) is None:
            raise BadRecord(f'has no {field}. Add it, or remove the annotation')
        record[field] = key = id_key(value)
        if (target := table.get(key)) is None:
            kind = field.removesuffix('_id')
            raise BadRecord(
                f'has {field} {value!r}, which no {kind} has as its id. '
                f'Add that {kind}, or remove the annotation'
            )
        if target['id'] != value:
            self.notes[Repair.MIXED_IDS] += 1
        return target

    def box(self, record: Record, image: Record) -> None:
        if not (given := record.get('bbox')):
            if not record['segmentation']:
                raise BadRecord('has neither a bbox nor a segmentation. Add one, or remove it')
            given = box_of(record['segmentation'])
            self.notes[Repair.NO_BOX] += 1
        record['bbox'] = box = numbers(given, 'bbox')
        if box is not given:
            self.notes[Repair.TEXT_NUMBERS] += 1
        if len(box) != 4:
            raise BadRecord(f'has {len(box)} numbers in its bbox. Write [x, y, width, height]')
        x, y, w, h = box
        if w < 0 or h < 0:
            x, y, w, h = min(x, x + w), min(y, y + h), abs(w), abs(h)
            record['bbox'] = [x, y, w, h]
            self.notes[Repair.BACKWARDS] += 1
        if 'attributes' in record and not record['segmentation']:
            self.rotation(record)
        if w < 1 or h < 1:
            self.notes[OddBox.TINY_BOX] += 1
        elif _is_outside(record['bbox'], image):
            self.notes[OddBox.PAST_EDGE] += 1

    def rotation(self, record: Record) -> None:
        """CVAT gives a box as it was before its rotation."""
        attributes = record['attributes']
        given = attributes.get('rotation') if type(attributes) is dict else None
        if type(given) in (int, float) and number(given, 'rotation') % 180:
            record['bbox'] = rotated_box(record['bbox'], attributes.pop('rotation'))
            self.notes[Repair.ROTATED] += 1

    def area(self, record: Record) -> None:
        area = record.get('area')
        if type(area) is str and area:
            self.notes[Repair.TEXT_NUMBERS] += 1
        record['area'] = number(area or 0, 'area')
        if record['area'] <= 0:
            mask, (_, _, w, h) = record['segmentation'], record['bbox']
            record['area'] = area_of(mask) if mask else w * h
            self.notes[Repair.NO_AREA] += record['area'] != area

    def merge_categories(self) -> None:
        categories = self.coco.categories
        uses = Counter(annotation['category_id'] for annotation in self.coco.annotations)
        by_name: dict[str, Record] = {}
        for key in sorted(categories, key=lambda key: -uses[key]):
            categories[key] = by_name.setdefault(categories[key]['name'], categories[key])
        self.notes[Repair.REPEATED_CATEGORY] += len(categories) - len(by_name)

    def check_box_convention(self) -> None:
        """Refuse whole files of YOLO's fractions or Pascal VOC's corners."""
        annotations, images = self.coco.annotations, self.coco.images
        remedy = 'Export it again with each bbox as [x, y, width, height] in pixels.'
        if annotations and all(max(a['bbox']) <= 1 for a in annotations):
            raise InputError(f'{self.coco.path}: every bbox lies between 0 and 1. {remedy}')

        def fits_as_corners(annotation: Record) -> bool:
            x1, y1, x2, y2 = annotation['bbox']
            as_corners = [x1, y1, x2 - x1, y2 - y1]
            image = images[annotation['image_id']]
            return x1 < x2 and y1 < y2 and not _is_outside(as_corners, image)

        if len(annotations) >= 10 and all(map(fits_as_corners, annotations)):
            outside = sum(_is_outside(a['bbox'], images[a['image_id']]) for a in annotations)
            if outside > len(annotations) / 4:
                raise InputError(
                    f'{self.coco.path}: {outside} boxes leave their image, yet all would fit as '
                    f'[x1, y1, x2, y2]. {remedy}'
                )


def _is_outside(box: list[float], image: Record) -> bool:
    x, y, w, h = box
    beyond = x + w > image['width'] + 1 or y + h > image['height'] + 1  # a pixel of rounding
    return x < -1 or y < -1 or (beyond and image['width'] > 0)
