"""Make a dataset's splits fit to train on: disjoint, and with one for validation."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...coco.annotations import Annotations
from ...coco.metainfo import match_names
from ...coco.notes import Note
from ...coco.values import Id
from ...utils.errors import InputError, first_few
from .duplicates import find_duplicates, find_trained_on
from .hashes import NO_IMAGES, TrainingImages
from .notes import Caution, Remark
from .split import Split
from .validation_split import draw_validation


class DisjointSplits(NamedTuple):
    splits: dict[str, Split]
    remarks: list[Remark]
    drawn: int  # the number of validation images, if that split was drawn


def make_disjoint(
    splits: Mapping[str, Split], trained_on: TrainingImages = NO_IMAGES, draws: bool = True
) -> DisjointSplits:
    """Return train, val and perhaps test, with no held-out image that is or was trained on.

    An image leaves a declared split only as a duplicate, and never for being similar.
    `trained_on` is the record of the weights that training will start from.
    """
    paths = {name: split.paths() for name, split in splits.items()}
    removed: dict[Note, list[str]] = defaultdict(list)

    def remove(name: str, files: Collection[str], note: Caution) -> None:
        removed[note] += sorted(files)
        paths[name] = [path for path in paths[name] if path not in files]

    every = [path for own in paths.values() for path in own]
    for name in sorted(paths.keys() - {'train'}):
        remove(name, find_trained_on(paths[name], trained_on, every), Caution.TRAINED_ON)
    for name in ('val', 'test'):
        held_out = paths.get(name, [])
        duplicates = find_duplicates(paths['train'], held_out)
        if duplicates.issuperset(paths['train']):  # nothing would be left to train on
            remove(name, find_duplicates(held_out, paths['train']), Caution.NOT_HELD_OUT)
        else:
            listed = {os.path.realpath(path) for path in held_out} if duplicates else set()
            same_files = {path for path in duplicates if os.path.realpath(path) in listed}
            remove('train', same_files, Caution.HELD_OUT)
            remove('train', duplicates - same_files, Caution.DUPLICATES)
    if 'test' in paths:
        remove('test', find_duplicates(paths['test'], paths.get('val', [])), Caution.VALIDATED)

    remarks = [remark for note, files in removed.items() for remark in Remark.naming(note, files)]
    kept = {
        name: splits[name].subset(keys_of(splits[name], own)) for name, own in paths.items() if own
    }
    if 'val' in kept or not draws:
        return DisjointSplits(kept, remarks, 0)
    both = kept['train']
    drawn = draw_validation(both, trained_on)
    kept |= dict(train=both.subset(both.labels.images.keys() - drawn), val=both.subset(drawn))
    return DisjointSplits(kept, remarks, len(drawn))


def keys_of(split: Split, paths: Collection[str]) -> set[Id]:
    """Return the keys of the split's images that lie at these paths."""
    wanted = set(paths)
    return {key for key, image in split.labels.images.items() if split.path_of(image) in wanted}


def trained_classes(train: Annotations) -> tuple[str, ...]:
    return tuple(name for name, count in train.class_counts().items() if count)


def check_classes(splits: Mapping[str, Split]) -> list[Remark]:
    """Refuse splits whose classes training or scoring would refuse later."""
    for name in ('train', 'val'):
        labels = splits[name].labels
        if not labels.annotations:
            raise InputError(
                f'The {name} split of {labels.path} has only backgrounds. '
                'Label its objects, or move labelled images into it.'
            )
        if all(annotation['iscrowd'] for annotation in labels.annotations):
            raise InputError(
                f'Every label in the {name} split of {labels.path} is a crowd or difficult, which '
                'is neither trained on nor scored. Clear that mark on single objects.'
            )
    trained, remarks = trained_classes(splits['train'].labels), []
    for name in ('val', 'test'):
        if name not in splits:
            continue
        labels = splits[name].labels
        matched = match_names(trained, list(labels.class_counts()))
        scored = {labels.class_of(a) for a in labels.annotations if not a['iscrowd']}
        untrained = sorted(scored - set(matched))
        # A test split may have a class to itself, unless it looks like a misspelt one.
        if None in matched:
            untrained = sorted(set(trained_classes(labels)) - set(matched))
        if (untrained and (name == 'val' or None in matched)) or not any(matched):
            raise InputError(
                f'The {name} split of {labels.path} has labels of '
                f'{first_few([repr(each) for each in untrained or labels.class_counts()])}, and '
                f'the train split has only {first_few([repr(each) for each in trained], 8)}. If '
                'these are other names for its classes, rename them; if not, move some of their '
                'images to training.'
            )
        remarks += Remark.naming(Caution.UNTRAINED, untrained)
        if not labels.annotations:
            remarks.append(Remark(Caution.NO_TEST_LABELS, len(labels.images)))
    return remarks
