"""What the formats with a label file for each image share: joining the files into one set."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ....coco.annotations import Annotations, Record, normalize_name
from ....coco.notes import Caution, Note, Repair
from ....coco.paths import is_within, name_from
from ....coco.records import MAX_LISTED, parse_coco
from ....coco.values import BadRecord
from ....utils.console import progress
from ....utils.errors import InputError
from ..dataset import Dataset
from ..files import suffix_of, without_suffix
from ..layouts.layout import Item, Layout, Search
from ..split import Split
from .label_file import LabelFile


def read_files(
    layout: Layout,
    name: str,
    read_file: Callable[[Item], LabelFile],
    classes: Callable[[], Sequence[str]] = tuple,
    stated_image: Callable[[str], str] = str,
) -> Dataset:
    """Read the label files of every split. All the bad ones are reported together.

    Args:
        classes: Gives those that the dataset declares, whether it has objects of them or not.
        stated_picture: Gives the name that a label file has for an image that is not at hand.
    """
    items = sorted({item for items in layout.splits.values() for item in items}, key=_order)
    files, problems = [], []
    for item in progress(items, 'Reading labels'):
        try:
            files.append(read_file(item))
        except BadRecord as error:
            problems.append(f'{item.label_file} {error}.')
        except InputError as error:
            problems.append(str(error))
    if problems:
        listed = ''.join(f'\n  {problem}' for problem in problems[:MAX_LISTED])
        raise InputError(f'{name} has {len(problems)} bad file(s):{listed}')

    folder = _common_folder(layout.folder, [item.picture for item in items if item.picture])
    names = []
    for picture, label_file in items:
        if picture:
            names.append(name_from(folder, picture))
        else:
            stem = without_suffix(without_suffix(os.path.basename(label_file)))  # as of a.jpg.xml
            names.append(stem + suffix_of(stated_image(label_file)))
    whole = Split(_label_set(name, names, files, classes()), folder)

    keys = {item: key for key, item in enumerate(items, start=1)}
    splits = {
        split: whole.subset([keys[item] for item in members])
        for split, members in layout.splits.items()
    }
    label_files: dict[str, list[str]] = defaultdict(list)
    for item, file, path in zip(items, files, whole.paths(), strict=True):
        label_files[path] += filter(None, [item.label_file, *file.other_files])
    return Dataset(name, layout.origin(), splits, whole, dict(label_files), whole.labels.remarks())


def file_near_labels(search: Search, layout: Layout, name: str) -> str:
    """A file of this name in the folder of the labels, or in the one above; or else ''."""
    folder = os.path.commonpath(list(set(map(os.path.dirname, layout.label_files))))
    places = (os.path.join(start, name) for start in (folder, os.path.dirname(folder)))
    return next(filter(None, map(search.index.locate, places)), '')


def _order(item: Item) -> tuple:
    """By the label files' paths, and then the backgrounds."""
    return not item.label_file, (item.label_file or item.picture).split(os.sep), item


def _common_folder(usual: str, pictures: Sequence[str]) -> str:
    if all(is_within(picture, usual) for picture in pictures):
        return usual if pictures else ''
    return os.path.commonpath(list(set(map(os.path.dirname, pictures))))


def _label_set(
    name: str, pictures: Sequence[str], files: Sequence[LabelFile], declared: Sequence[str]
) -> Annotations:
    """The declared classes come first, and any others follow in alphabetical order."""
    for each in (each for file in files for each in file.objects):
        each['name'] = normalize_name(each['name'])
    declared = list(map(normalize_name, declared))
    used = sorted({each['name'] for file in files for each in file.objects})
    ids = {label: number for number, label in enumerate(dict.fromkeys([*declared, *used]), start=1)}
    if not ids:
        raise InputError(f'{name} has no object with an area. Label boxes or polygons.')
    images: list[Record] = []
    annotations: list[Record] = []
    notes: Counter[Note] = Counter()
    for number, (picture, file) in enumerate(zip(pictures, files, strict=True), start=1):
        images.append(dict(id=number, file_name=picture, width=file.size[0], height=file.size[1]))
        notes.update(file.notes)
        for each in file.objects:
            own = dict(id=len(annotations) + 1, image_id=number, category_id=ids[each.pop('name')])
            annotations.append(own | each)
    categories = [dict(id=number, name=label) for label, number in ids.items()]
    labels = parse_coco(dict(images=images, annotations=annotations, categories=categories), name)
    if all(file.has_only_boxes for file in files):  # nobody meant these as masks
        for annotation in annotations:
            annotation['segmentation'] = []
    if notes[Caution.LIKE_KEY_POINTS] < 0.9 * len(annotations):  # some polygons fit by chance
        del notes[Caution.LIKE_KEY_POINTS]
    for expected in (Repair.NO_AREA, Repair.NO_BOX):  # these formats have none to give
        del labels.notes[expected]
    return replace(labels, notes=labels.notes + notes, has_own_ids=False)
