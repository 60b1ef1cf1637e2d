"""Read a COCO results file, against the annotations that it answers."""

import os

from ...errors import InputError
from ..files import read_json
from .file import CocoFile, Record, match_names, size_of
from .masks import box_of, parse_segmentation, to_rle
from .reader import each_record
from .values import BadRecord, id_key, number, numbers


def read_results(path: str, coco: CocoFile) -> list[Record]:
    """Each result with its keys, its score, a box, and an RLE if it has a mask."""
    results = read_json(path)
    if type(results) is not list:
        raise InputError(
            f'{path} is not a COCO results file: a list of objects with image_id, category_id, '
            'score, and bbox or segmentation. The annotations come first on the command line.'
        )

    def parse(result: Record) -> None:
        for field, table in (('image_id', coco.images), ('category_id', coco.categories)):
            if result.get(field) is None or id_key(result[field]) not in table:
                raise BadRecord(
                    f'has {field} {result.get(field)!r}, which is not in {coco.path}. '
                    'Score the results against the file that they were made for'
                )
            result[field] = id_key(result[field])
        image = coco.images[result['image_id']]
        _check_names(result, image, coco.categories[result['category_id']])
        result['score'] = number(result.get('score'), 'score')
        if given := result.pop('segmentation', None):
            result['segmentation'] = _mask(given, image)
        if not result.get('bbox') and given:
            result['bbox'] = box_of(result['segmentation'])
        result['bbox'] = numbers(result.get('bbox'), 'bbox')
        if len(result['bbox']) != 4 or min(result['bbox'][2:]) < 0:
            raise BadRecord(f'has the bbox {result["bbox"]}. Write [x, y, width, height]')

    each_record(path, 'results', results, parse)
    return results


def _check_names(result: Record, image: Record, category: Record) -> None:
    """`mmevit predict` adds names to its ids, which shows when they are another file's."""
    remedy = 'Run `mmevit predict` with --annotations to get the same ids'
    file = str(result.get('file_name', image['file_name'])).replace('\\', '/')
    if os.path.basename(file) != os.path.basename(image['file_name']):
        raise BadRecord(
            f'is for {file}, but its image_id is that of {image["file_name"]}. {remedy}'
        )
    name = str(result.get('category_name', category['name']))
    if name != category['name'] and match_names([name], [category['name']]) == [None]:
        raise BadRecord(f'is a {name!r}, but its category_id is {category["name"]!r}. {remedy}')


def _mask(given: object, image: Record) -> Record:
    mask = parse_segmentation(given, size_of(image))
    if isinstance(mask, dict):
        image['height'], image['width'] = mask['size']
    if not (size := size_of(image)):
        raise BadRecord(f'has a polygon, but {image["file_name"]} has no size. Write an RLE')
    return to_rle(mask, size)
