"""COCO: one JSON file for many images. The plugin's `coco.records` parses it."""

import json
import re
from dataclasses import replace

from ....coco.annotations import Annotations, Record
from ....coco.files import read_json
from ....coco.records import read_coco
from ....coco.values import Id, id_key
from ....utils.errors import InputError
from ....utils.files import FilePath, write_text
from ....version import __version__
from ..files import read_start
from ..notes import Caution
from .dataset_writer import DatasetWriter


def detect(file: str) -> bool:
    start = read_start(file)
    if not start.lstrip().startswith('{'):
        return False
    if re.search(r'"images"\s*:\s*\[\s*{', start) and re.search('"(file_name|coco_url)"', start):
        return True  # without parsing what may be a gigabyte
    try:
        content = read_json(file)
    except InputError:
        return bool(re.search(r'"(images|annotations|categories)"\s*:\s*\[', start))
    return 'images' in content and bool(content.keys() & {'annotations', 'categories'})


def read(file: str) -> Annotations:
    """Read a file as the plugin does, and count the objects that it lists twice."""
    labels = read_coco(file)
    objects = {
        (a['image_id'], labels.class_of(a), *a['bbox'], a['area']) for a in labels.annotations
    }
    labels.notes[Caution.REPEATED] += len(labels.annotations) - len(objects)
    return labels


def write(writer: DatasetWriter) -> None:
    for name, split in writer.splits.items():
        records = [image.record for image in writer.copy(name, f'images/{name}')]
        images = dict(zip(split.labels.images, records, strict=True))
        file = writer.folder / f'annotations/instances_{name}.json'
        write_coco(replace(split.labels, images=images), file)


def write_coco(labels: Annotations, path: FilePath) -> None:
    write_text(path, json.dumps({'mmevit': __version__, **as_coco(labels)}))


def as_coco(labels: Annotations) -> Record:
    """Return a COCO file's content. Ids are renumbered unless all are positive integers."""
    image_ids = _integer_ids(labels.images)
    category_ids = _integer_ids(labels.categories)
    categories = {category_ids[key]: record for key, record in labels.categories.items()}
    annotations = []
    for position, record in enumerate(labels.annotations, start=1):
        ids = dict(
            image_id=image_ids[record['image_id']], category_id=category_ids[record['category_id']]
        )
        annotation = record | ids | {'id': position}
        polygons = record['segmentation']
        if isinstance(polygons, list):
            # pycocotools would take a two-point polygon for a box.
            annotation['segmentation'] = [polygon for polygon in polygons if len(polygon) >= 6]
        annotations.append(annotation)
    return {
        'info': {},
        **labels.credits,
        'images': [record | {'id': image_ids[key]} for key, record in labels.images.items()],
        'categories': [record | {'id': number} for number, record in categories.items()],
        'annotations': annotations,
    }


def _integer_ids(table: dict[Id, Record]) -> dict[Id, int]:
    own = {key: id_key(record['id']) for key, record in table.items()}  # merged keys share one
    distinct = list(dict.fromkeys(own.values()))
    if all(isinstance(value, int) and value > 0 for value in distinct):
        return {key: int(value) for key, value in own.items()}
    numbers = {value: number for number, value in enumerate(distinct, start=1)}
    return {key: numbers[value] for key, value in own.items()}
