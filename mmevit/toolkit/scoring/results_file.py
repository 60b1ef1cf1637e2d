"""Read COCO results, against the annotations that they answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...coco.annotations import Annotations, Record, match_names, size_of
from ...coco.image_index import ImageIndex
from ...coco.images import Size
from ...coco.masks import box_of, parse_segmentation, to_rle
from ...coco.records import each_record
from ...coco.values import BadRecord, Id, id_key, number, numbers
from ...utils.console import inform, warn
from ...utils.errors import InputError, first_few

SAME_IDS = 'Run `mmevit predict` with --annotations to get the same ids'


def parse_results(content: Any, name: str, labels: Annotations) -> list[Record]:
    """New records, each with its keys, its score, a box, and an RLE if it has a mask."""
    if type(content) is not list:
        raise InputError(
            f'{name} is not a COCO results file: a list of objects with image_id, category_id, '
            'score, and bbox or segmentation. The annotations come first on the command line.'
        )
    parser = _Parser(labels)
    each_record(name, 'results', content, parser.add)
    if others := sorted(parser.others):
        if not parser.results:
            raise InputError(
                f'None of the classes in {name} ({first_few(others)}) is in {labels.path}. '
                'Score the results against the file that they were made for.'
            )
        inform(f'Left out the results for {len(others)} other classes: {first_few(others)}.')
    return parser.results


class _Parser:
    def __init__(self, labels: Annotations) -> None:
        self.labels = labels
        self.pictures = ImageIndex(labels.images)
        self.sizes: dict[Id, Size | None] = {k: size_of(i) for k, i in labels.images.items()}
        self.results: list[Record] = []
        self.others: set[str] = set()

    def add(self, given: Record) -> None:
        image = self.key(given, 'image_id', self.labels.images)
        if self.is_of_another_class(given):
            return
        category = self.key(given, 'category_id', self.labels.categories)
        self.check_names(given, image, category)
        result: Record = dict(
            image_id=image, category_id=category, score=number(given.get('score'), 'score')
        )
        box = given.get('bbox')
        if given.get('segmentation'):
            mask = result['segmentation'] = self.mask(given['segmentation'], image)
            box = box_of(mask) if box is None or not np.size(box) else box
        box = [number(value, 'bbox') for value in numbers(box, 'bbox')]
        if len(box) != 4 or min(box[2:]) < 0:
            raise BadRecord(f'has the bbox {box}. Write [x, y, width, height]')
        self.results.append(result | {'bbox': box})

    def is_of_another_class(self, given: Record) -> bool:
        """Named as a class that the labels lack, under an id that they do not use either."""
        name, key = given.get('category_name'), given.get('category_id')
        if name is None or key is None or id_key(key) in self.labels.categories:
            return False
        if match_names([str(name)], [c['name'] for c in self.labels.categories.values()]) != [None]:
            return False
        self.others.add(str(name))
        return True

    def key(self, given: Record, field: str, table: dict[Id, Record]) -> Id:
        if given.get(field) is None or id_key(given[field]) not in table:
            raise BadRecord(
                f'has {field} {given.get(field)!r}, which is not in {self.labels.path}. '
                'Score the results against the file that they were made for'
            )
        return id_key(given[field])

    def check_names(self, given: Record, image: Id, category: Id) -> None:
        """`mmevit predict` adds names to its ids, which shows when they are another file's."""
        if 'file_name' in given and not self.pictures.can_be(str(given['file_name']), image):
            raise BadRecord(
                f'is for {given["file_name"]}, but its image_id is that of '
                f'{self.labels.images[image]["file_name"]}. {SAME_IDS}'
            )
        expected = self.labels.categories[category]['name']
        name = str(given.get('category_name', expected))
        if name != expected and match_names([name], [expected]) == [None]:
            raise BadRecord(f'is a {name!r}, but its category_id is {expected!r}. {SAME_IDS}')

    def mask(self, given: object, image: Id) -> Record:
        mask = parse_segmentation(given, self.sizes[image])
        if isinstance(mask, dict):
            self.sizes[image] = (mask['size'][1], mask['size'][0])
        if not (size := self.sizes[image]):
            name = self.labels.images[image]['file_name']
            raise BadRecord(f'has a polygon, but {name} has no size. Write an RLE')
        return to_rle(mask, size)


def kinds_to_score(labels: Annotations, results: Sequence[Record], name: str) -> list[str]:
    with_masks = sum('segmentation' in result for result in results)
    if not all(annotation['segmentation'] for annotation in labels.annotations):
        if with_masks:
            warn(f'Scoring boxes only: not every annotation in {labels.path} has a mask.')
        return ['bbox']
    if 0 < with_masks < len(results):
        raise InputError(
            f'{name} has a segmentation for {with_masks} of its {len(results)} results. '
            'Give every result one, or none.'
        )
    return ['bbox', 'segm'] if with_masks == len(results) else ['bbox']
