"""Read a COCO results file, and check it against the labels that it was made for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...coco.annotations import Annotations, Record, size_of
from ...coco.images import Size
from ...coco.masks import box_of, parse_segmentation, to_rle
from ...coco.metainfo import match_names
from ...coco.records import each_record
from ...coco.values import BadRecord, Id, id_key, number, numbers
from ...utils.console import warn
from ...utils.errors import InputError, first_few
from ..datasets.name_index import ImageIndex

SAME_IDS = 'Run `mmevit predict` with --annotations to get the same ids'


def parse_results(content: Any, name: str, labels: Annotations) -> list[Record]:
    """Check the content of the results file `name`, and return new records.

    Each has an image_id, a category_id, a score, a bbox, and an RLE if it has a mask. A result
    of a class that the labels do not list also keeps its category_name.
    """
    if type(content) is not list:
        raise InputError(
            f'{name} is not a COCO results file: a list of objects with image_id, category_id, '
            'score, and bbox or segmentation. The annotations come first on the command line.'
        )
    parser = _Parser(labels)
    each_record(name, 'results', content, parser.add)
    return parser.results


def category_ids_for(labels: Annotations, classes: Sequence[str]) -> list[Any]:
    """Return the category_id in `labels` of each of a model's classes, matched by name."""
    unused = unused_category_id(labels)
    try:
        categories = labels.match_classes(classes)
    except InputError:
        raise InputError(
            f'The model has the classes {first_few(classes, 8)}, and {labels.path} has '
            f'{first_few(labels.class_counts(), 8)}. Each has a name that the other lacks, which '
            "may be another spelling. Rename those labels, or list the model's classes in them too."
        ) from None
    return [category['id'] if category else unused for category in categories]


def unused_category_id(labels: Annotations) -> int:
    """Return the category_id for results of the classes that `labels` do not list."""
    return max((key for key in labels.categories if isinstance(key, int)), default=0) + 1


class _Parser:
    def __init__(self, labels: Annotations) -> None:
        self.labels = labels
        self.images = ImageIndex(labels.images)
        self.sizes: dict[Id, Size | None] = {k: size_of(i) for k, i in labels.images.items()}
        self.results: list[Record] = []

    def add(self, given: Record) -> None:
        image = self.image(given)
        result: Record = dict(image_id=image, **self.category(given))
        result['score'] = number(given.get('score'), 'score')
        box = given.get('bbox')
        if given.get('segmentation'):
            mask = result['segmentation'] = self.mask(given['segmentation'], image)
            box = box_of(mask) if box is None or not np.size(box) else box
        box = [number(value, 'bbox') for value in numbers(box, 'bbox')]
        if len(box) != 4 or min(box[2:]) < 0:
            raise BadRecord(f'has the bbox {box}. Write [x, y, width, height]')
        self.results.append(result | {'bbox': box})

    def image(self, given: Record) -> Id:
        """`mmevit predict` adds names to its ids, which show when the ids are another file's."""
        image = self.key(given, 'image_id', self.labels.images)
        if 'file_name' in given and not self.images.can_be(str(given['file_name']), image):
            raise BadRecord(
                f'is for {given["file_name"]}, but its image_id is that of '
                f'{self.labels.images[image]["file_name"]}. {SAME_IDS}'
            )
        return image

    def category(self, given: Record) -> Record:
        if self.is_unlisted(given):
            name = str(given['category_name'])
            return dict(category_id=f'unlisted: {name}', category_name=name)
        category = self.key(given, 'category_id', self.labels.categories)
        expected = self.labels.categories[category]['name']
        name = str(given.get('category_name', expected))
        if name != expected and match_names([name], [expected]) == [None]:
            raise BadRecord(f'is a {name!r}, but its category_id is {expected!r}. {SAME_IDS}')
        return dict(category_id=category)

    def is_unlisted(self, given: Record) -> bool:
        """Whether the labels have neither the result's class name nor its category_id."""
        name, key = given.get('category_name'), given.get('category_id')
        if name is None or key is None or id_key(key) in self.labels.categories:
            return False
        listed = [category['name'] for category in self.labels.categories.values()]
        if key == unused_category_id(self.labels):  # the model may have both 'cat' and 'Cat'
            return str(name) not in listed
        return match_names([str(name)], listed) == [None]

    def key(self, given: Record, field: str, table: dict[Id, Record]) -> Id:
        if given.get(field) is None or id_key(given[field]) not in table:
            raise BadRecord(
                f'has {field} {given.get(field)!r}, which is not in {self.labels.path}. '
                'Score the results against the file that they were made for'
            )
        return id_key(given[field])

    def mask(self, given: object, image: Id) -> Record:
        mask = parse_segmentation(given, self.sizes[image])
        if isinstance(mask, dict):
            self.sizes[image] = (mask['size'][1], mask['size'][0])
        if not (size := self.sizes[image]):
            name = self.labels.images[image]['file_name']
            raise BadRecord(f'has a polygon, but {name} has no size. Write an RLE')
        return to_rle(mask, size)


def kinds_to_score(labels: Annotations, results: Sequence[Record], name: str) -> list[str]:
    """Return 'bbox', and also 'segm' if all labels and all results have masks."""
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
