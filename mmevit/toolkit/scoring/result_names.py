"""Match results by file name and class name, for label formats that have no ids."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...coco.annotations import Annotations
from ...coco.metainfo import match_names
from ...coco.values import Id
from ...utils.console import inform
from ...utils.errors import InputError, first_few
from ..datasets.name_index import ImageIndex
from .results_file import unused_category_id

NAMES = ('file_name', 'category_name')


def renumbered(
    content: Any,
    name: str,
    labels: Annotations,
    paths: Mapping[Id, str],
    others: Collection[str],
    is_yolo: bool = False,
) -> Any:
    """Return the results with the ids of `labels`, without those for other images.

    Args:
        content: The content of the results file `name`.
        paths: The path of each image of `labels`.
        others: The images of the other splits, which may have the same names.
        is_yolo: Whether the classes have an order, by which Ultralytics numbers them from 1.
    """
    if type(content) is not list or not content or any(type(r) is not dict for r in content):
        return content  # for the parser to refuse, if need be
    if is_yolo and all('category_name' not in result for result in content):
        names = {key: category['name'] for key, category in labels.categories.items()}
        if all(result.get('category_id') in list(names) for result in content):
            content = [r | {'category_name': names[r['category_id']]} for r in content]
    if not all(field in result for result in content for field in NAMES):
        raise InputError(
            f'{labels.path} has no ids of its own, so each result in {name} needs a file_name '
            'and a category_name. Add them, or score against the COCO file that the results were '
            'made for, such as one from `mmevit convert`.'
        )
    files, classes = (list(dict.fromkeys(str(r[field]) for r in content)) for field in NAMES)
    image_ids = _image_ids(files, name, paths, others)
    if not image_ids:
        raise InputError(
            f'None of the images in {name} ({first_few(files)}) is among those scored in '
            f'{labels.path}. Check the labels and --split.'
        )
    if unknown := [file for file in files if file not in image_ids]:
        inform(f'Skipped the results for {len(unknown)} other images: {first_few(unknown)}.')
    ids = {category['name']: category['id'] for category in labels.categories.values()}
    category_ids = {
        given: unused_category_id(labels) if own is None else ids[own]
        for given, own in zip(classes, match_names(classes, list(ids)), strict=True)
    }
    return [
        {field: value for field, value in result.items() if field != 'file_name'}
        | dict(image_id=image_ids[file], category_id=category_ids[str(result['category_name'])])
        for result in content
        if (file := str(result['file_name'])) in image_ids
    ]


def _image_ids(
    files: Sequence[str], name: str, paths: Mapping[Id, str], others: Collection[str]
) -> dict[str, Id]:
    """Return the image id of each file name: that of the image whose path ends most like it."""
    keys = {os.path.abspath(path): key for key, path in paths.items()}
    every = {*keys, *map(os.path.abspath, others)}
    index = ImageIndex({path: {'file_name': path} for path in every})
    claims: dict[Id, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        found, depth = index.closest(here if (here := os.path.abspath(file)) in every else file)
        if own := [keys[str(path)] for path in found if path in keys]:
            if len(found) > 1:
                raise _ambiguous(name, file, found)
            claims[own[0]][depth].append(file)
    nearest = {key: by_depth[max(by_depth)] for key, by_depth in claims.items()}
    for key, rivals in nearest.items():
        if len(rivals) > 1:
            raise _ambiguous(name, paths[key], rivals)
    return {rivals[0]: key for key, rivals in nearest.items()}


def _ambiguous(name: str, image: str, candidates: Collection[Id]) -> InputError:
    return InputError(
        f'{name}: {image} could be any of {first_few(sorted(map(str, candidates)))}. '
        "Run `mmevit predict` on the dataset's own images."
    )
