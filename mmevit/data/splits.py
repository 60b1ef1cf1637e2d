"""A labelled folder's own training, validation and test split, or else a seeded one."""

import os
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from ..utils.errors import InputError, first_few
from .files import digest, read_rows
from .labelled_images import Split, read_split
from .labels.folder import files_below, stem_of, with_suffix
from .labels.formats import detect_format
from .labels.values import Id
from .picture_index import PictureIndex

NAMES = {'train': 'train(ing)?', 'val': 'val(id(ation)?)?', 'test': 'test(ing)?'}
VAL_SHARE, SEED = 0.2, 0


class Splits(NamedTuple):
    parts: dict[str, Split]  # 'train', 'val' and perhaps 'test'
    notes: list[str]  # where they came from, and what was repaired


def find_splits(data: str, images: str | None = None, **image_options: Any) -> Splits:
    root = Path(data).absolute()
    format, files = detect_format(root) if root.is_dir() else (None, [])
    if format == 'coco' and len(files) > 1:
        named = _coco_files_by_split(files, root)
        parts = {name: read_split(str(f), images, **image_options) for name, f in named.items()}
        notes = [f'{name}: {line}.' for name, s in parts.items() for line in s.labels.summary()]
    else:
        whole = read_split(data, images, **image_options)
        parts = _own_split(whole, root if root.is_dir() else root.parent)
        notes = [f'{line}.' for line in whole.labels.summary()]
        if left := len(whole.labels.images) - sum(len(p.labels.images) for p in parts.values()):
            notes.append(f'{left} pictures are in none of its splits, and are left out.')
    if 'val' in parts:
        return Splits(parts, ["The split is the set's own.", *notes])
    held_out = choose_validation(parts['train'])
    parts['val'] = _subset(parts['train'], held_out)
    parts['train'] = _subset(parts['train'], parts['train'].labels.images.keys() - held_out)
    note = f'The set has no validation split, so {len(held_out)} pictures were drawn for one.'
    return Splits({name: parts[name] for name in NAMES if name in parts}, [note, *notes])


def _split_named_in(parts: Collection[str]) -> str | None:
    """By the first of a path's parts that has such a word, as in instances_val2017.json."""
    for part in parts:
        for name, pattern in NAMES.items():
            if re.search(rf'(?<![a-z]){pattern}(?![a-z])', part.lower()):
                return name
    return None


def _coco_files_by_split(files: list[Path], root: Path) -> dict[str, Path]:
    found = defaultdict(list)
    for file in files:
        found[_split_named_in(file.relative_to(root).parts)].append(file)
    if 'train' not in found or any(len(found.get(name, ())) > 1 for name in NAMES):
        raise InputError(
            f'{root} holds several COCO files, and their names do not show one for training: '
            f'{first_few(files)}. Name them train.json, val.json and test.json, or give one file.'
        )
    return {name: found[name][0] for name in NAMES if name in found}


def _own_split(whole: Split, root: Path) -> dict[str, Split]:
    """From lists such as train.txt, or else from folders such as train/."""
    images = whole.labels.images
    keys = _listed_keys(whole, root)
    if 'train' not in keys:
        keys = defaultdict(set)
        for key, image in images.items():
            keys[_split_named_in(PurePath(image['file_name']).parent.parts)].add(key)
    if 'train' not in keys:
        return {'train': whole}
    return {name: _subset(whole, keys[name]) for name in NAMES if keys.get(name)}


def _listed_keys(whole: Split, root: Path) -> dict[Any, set[Id]]:
    index, by_stem = PictureIndex(whole.labels.images), defaultdict(list)
    for key, image in whole.labels.images.items():
        by_stem[stem_of(image['file_name'])].append(key)
    lists: dict[Any, list[set[Id]]] = defaultdict(list)
    for file in with_suffix(files_below(root), '.txt'):
        for name, pattern in NAMES.items():
            if re.fullmatch(pattern, file.stem.lower()):
                rows = read_rows(file)
                lists[name].append(
                    {k for r in rows for k in index.closest(r)[0] or by_stem[stem_of(r)]}
                )
    # VOC has lists for each of its tasks. That for the labels at hand names the most of them.
    keys = {name: most for name, sets in lists.items() if (most := max(sets, key=len))}
    if keys.get('val') == keys.get('train'):  # as in Darknet's examples
        keys.pop('val', None)
    return keys


def _subset(split: Split, keys: Collection[Id]) -> Split:
    labels = split.labels
    images = {key: image for key, image in labels.images.items() if key in keys}
    annotations = [a for a in labels.annotations if a['image_id'] in images]
    return Split(replace(labels, images=images, annotations=annotations), split.images)


def choose_validation(split: Split) -> set[Id]:
    """About a fifth of the pictures. Copies stay together, and every class stays in training."""
    groups = _groups_of_copies(split)
    random.Random(SEED).shuffle(groups)
    classes_of = defaultdict(set)
    for annotation in split.labels.annotations:
        if not annotation['iscrowd']:
            name = split.labels.categories[annotation['category_id']]['name']
            classes_of[annotation['image_id']].add(name)
    classes = [set().union(*(classes_of[key] for key in group)) for group in groups]
    in_training = Counter(name for names in classes for name in names)
    chosen: set[int] = set()

    def hold_out(index: int) -> bool:
        if index in chosen or any(in_training[name] < 2 for name in classes[index]):
            return False
        chosen.add(index)
        in_training.subtract(classes[index])
        return True

    for name in sorted(in_training, key=lambda name: (in_training[name], name)):  # rarest first
        if not any(name in classes[index] for index in chosen):
            any(hold_out(index) for index, names in enumerate(classes) if name in names)
    for index in range(len(groups)):
        if len(chosen) < VAL_SHARE * len(groups):
            hold_out(index)
    if not any(classes[index] for index in chosen):
        raise InputError(
            f'{split.labels.path} has too few labelled pictures to hold any out for validation. '
            'Label more: dozens for each class.'
        )
    return {key for index in chosen for key in groups[index]}


def _groups_of_copies(split: Split) -> list[list[Id]]:
    """Equal files, and Roboflow's variants of one picture, which are named NAME.rf.HASH."""
    groups: dict[object, list[Id]] = defaultdict(list)
    for key, image in sorted(split.labels.images.items(), key=lambda item: item[1]['file_name']):
        source, is_variant, _ = PurePath(image['file_name']).name.partition('.rf.')
        path = os.path.join(split.images, image['file_name'])
        groups[source if is_variant else digest(path)].append(key)
    return list(groups.values())
