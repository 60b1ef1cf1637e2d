"""Make a set's splits fit to train on: apart from each other, and with one for validation."""

import os
import random
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import PurePath

from ..utils.errors import InputError, first_few
from .files import digest
from .index import real_paths
from .labelled_images import Split
from .labels.label_set import LabelSet, match_names
from .labels.notes import Caution, Remark
from .labels.values import Id

VAL_SHARE, SEED = 0.2, 0


def without_shared_pictures(splits: Mapping[str, Split]) -> tuple[dict[str, Split], list[Remark]]:
    """A picture stays held out. Only if that left none to train on does the other split lose it."""
    paths = {
        name: dict(zip(split.labels.images, real_paths(split.paths()), strict=True))
        for name, split in splits.items()
    }
    remarks = []
    for first, second in (('train', 'val'), ('train', 'test'), ('val', 'test')):
        own = set(paths.get(first, {}).values())
        if not (shared := own & set(paths.get(second, {}).values())):
            continue
        if first == 'val':
            loser, note = second, Caution.VALIDATED
        elif shared == own:
            loser, note = second, Caution.NOT_HELD_OUT
        else:
            loser, note = first, Caution.HELD_OUT
        paths[loser] = {key: path for key, path in paths[loser].items() if path not in shared}
        remarks += Remark.naming(note, sorted(shared))
    return {name: splits[name].subset(keys) for name, keys in paths.items() if keys}, remarks


def copies_of_training(train: Split, held_out: Split) -> list[str]:
    """The same file, or a copy under another name."""
    by_length = defaultdict(list)
    for path in train.paths():
        by_length[os.path.getsize(path)].append(path)
    digests = cache(lambda length: set(map(digest, by_length[length])))
    return [
        path
        for path in held_out.paths()
        if (length := os.path.getsize(path)) in by_length and digest(path) in digests(length)
    ]


def trained_classes(train: LabelSet) -> tuple[str, ...]:
    return tuple(name for name, count in train.class_counts().items() if count)


def check_classes(splits: Mapping[str, Split]) -> list[Remark]:
    """Refuse now what training or scoring would refuse later."""
    for name in ('train', 'val'):
        labels = splits[name].labels
        if not labels.annotations:
            raise InputError(
                f'The {name} split of {labels.path} has only backgrounds. '
                'Label its objects, or move labelled pictures into it.'
            )
        if all(annotation['iscrowd'] for annotation in labels.annotations):
            raise InputError(
                f'Every label in the {name} split of {labels.path} is a crowd or difficult, which '
                'is neither learnt nor scored. Clear that mark on single objects.'
            )
    trained, remarks = trained_classes(splits['train'].labels), []
    for name in ('val', 'test')[: len(splits) - 1]:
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
                'pictures to training.'
            )
        remarks += Remark.naming(Caution.UNTRAINED, untrained)
        if not labels.annotations:
            remarks.append(Remark(Caution.NO_TEST_LABELS, len(labels.images)))
    return remarks


def choose_validation(split: Split) -> set[Id]:
    """About a fifth of the pictures. Copies stay together, and every class stays in training."""
    groups = _groups_of_copies(split)
    random.Random(SEED).shuffle(groups)
    classes_of = defaultdict(set)
    for annotation in split.labels.annotations:
        if not annotation['iscrowd']:
            classes_of[annotation['image_id']].add(split.labels.class_of(annotation))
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
        groups[source if is_variant else digest(split.path_of(image))].append(key)
    return list(groups.values())
