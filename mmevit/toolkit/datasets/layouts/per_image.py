"""Join the label files of single images into one `Dataset`."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....coco.annotations import Annotations, Record, normalize_name
from ....coco.notes import Note, Repair
from ....coco.paths import is_within, name_from
from ....coco.records import parse_coco
from ....utils.errors import InputError
from ..dataset import Dataset
from ..files import common_folder, suffix_of, without_suffix
from ..formats import FORMATS
from ..formats.label_file import LabelFile
from ..notes import Caution, Remark
from ..source import Pair, Source
from ..split import Split
from ..summary import Layout


def read_pairs(
    source: Source, layout: Layout, splits: Mapping[str, list[Pair]], folder: str
) -> Dataset:
    """Have the format parse every pair. The images' names start from `folder` if all lie in it."""
    parser = FORMATS[layout.format]  # a module, such as formats/yolo.py
    pairs = sorted({pair for own in splits.values() for pair in own}, key=_order)
    parsed, classes = parser.read(source, pairs)

    images = [pair.image for pair in pairs if pair.image]
    if not all(is_within(image, folder) for image in images):
        folder = common_folder(images)
    names = []
    for image, label_file in pairs:
        if image:
            names.append(name_from(folder, image))
        else:
            stem = without_suffix(without_suffix(os.path.basename(label_file)))  # as of a.jpg.xml
            names.append(stem + suffix_of(parser.stated_image(label_file)))
    whole = Split(_as_annotations(source.name, names, parsed, classes), folder if images else '')

    keys = {pair: key for key, pair in enumerate(pairs, start=1)}
    subsets = {name: whole.subset([keys[pair] for pair in own]) for name, own in splits.items()}
    label_files: dict[str, list[str]] = defaultdict(list)
    for pair, file, path in zip(pairs, parsed, whole.paths(), strict=True):
        label_files[path] += filter(None, [pair.label_file, *file.other_files])
    remarks = Remark.counted(whole.labels.notes)
    return Dataset(source.name, layout, subsets, whole, dict(label_files), remarks)


def _order(pair: Pair) -> tuple:
    """Sort by the label files' paths, with the backgrounds last."""
    return not pair.label_file, (pair.label_file or pair.image).split(os.sep), pair


def _as_annotations(
    name: str, image_names: Sequence[str], files: Sequence[LabelFile], declared: Sequence[str]
) -> Annotations:
    """Put the labels in COCO's form. Undeclared classes follow the declared, alphabetically."""
    used = sorted({each['name'] for file in files for each in file.objects})
    classes = dict.fromkeys([*map(normalize_name, declared), *used])
    ids = {label: number for number, label in enumerate(classes, start=1)}
    if not ids:
        raise InputError(f'{name} has no object with an area. Label boxes or polygons.')
    images: list[Record] = []
    annotations: list[Record] = []
    notes: Counter[Note] = Counter()
    for number, (image, file) in enumerate(zip(image_names, files, strict=True), start=1):
        images.append(dict(id=number, file_name=image, width=file.size[0], height=file.size[1]))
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
