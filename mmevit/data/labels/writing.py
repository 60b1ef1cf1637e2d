"""A `LabelSet` as COCO that stock pycocotools reads and scores correctly."""

import json

from ...utils.files import FilePath, write_text
from ...version import __version__
from .label_set import LabelSet, Record
from .values import Id, id_key


def write_coco(labels: LabelSet, path: FilePath) -> None:
    write_text(path, json.dumps({'mmevit': __version__, **as_coco(labels)}))  # who wrote it


def as_coco(labels: LabelSet) -> Record:
    """Ids stay if all are positive integers, and are else numbered from 1."""
    image_ids = _integer_ids(labels.images)
    category_ids = _integer_ids(labels.categories)
    categories = {category_ids[key]: record for key, record in labels.categories.items()}
    annotations = []
    for number, record in enumerate(labels.annotations, start=1):
        ids = dict(
            image_id=image_ids[record['image_id']], category_id=category_ids[record['category_id']]
        )
        annotation = record | ids | {'id': number}
        if isinstance(polygons := record['segmentation'], list):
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
