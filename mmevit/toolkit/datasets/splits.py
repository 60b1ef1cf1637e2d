"""Make a dataset's splits fit to train on: apart from each other, and with one for validation."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...coco.annotations import Annotations, match_names
from ...coco.index import real_paths
from ...coco.labelled_images import Split
from ...coco.notes import Caution, Note, Remark
from ...coco.values import Id
from ...utils.errors import InputError, first_few
from .duplicates import groups_of
from .hashes import Fingerprint, fingerprints_of

VAL_SHARE = 0.2


class KeptApart(NamedTuple):
    splits: dict[str, Split]
    remarks: list[Remark]
    drawn: int  # validation images


class _Member(NamedTuple):
    """An image of a split."""

    path: str
    group: int  # which its copies share
    digest: bytes


def kept_apart(
    splits: Mapping[str, Split], trained_on: Sequence[Fingerprint] = (), draws: bool = True
) -> KeptApart:
    """Train, val and perhaps test, with no held-out image that is or was trained on.

    `trained_on` is the record of the weights that training will start from.
    """
    members, learnt = _members(splits, trained_on)
    remarks = []
    for name in sorted(members.keys() - {'train'}):
        known = [member.path for member in members[name].values() if member.group in learnt]
        remarks += Remark.naming(Caution.LEARNT, known)
        members[name] = {k: m for k, m in members[name].items() if m.group not in learnt}
    for first, second in (('train', 'val'), ('train', 'test'), ('val', 'test')):
        if members.get(first) and members.get(second):
            remarks += _separate(members, first, second)
    paths_by_note: dict[Note, list[str]] = defaultdict(list)
    for remark in remarks:
        paths_by_note[remark.note] += remark.examples
    remarks = [Remark(note, len(paths), tuple(paths)) for note, paths in paths_by_note.items()]
    kept = {name: splits[name].subset(keys) for name, keys in members.items() if keys}
    if 'val' in kept or not draws:
        return KeptApart(kept, remarks, 0)
    both = kept['train']
    drawn = _choose_validation(both, members['train'], learnt)
    kept |= dict(train=both.subset(both.labels.images.keys() - drawn), val=both.subset(drawn))
    return KeptApart(kept, remarks, len(drawn))


def _members(
    splits: Mapping[str, Split], trained_on: Sequence[Fingerprint]
) -> tuple[dict[str, dict[Id, _Member]], set[int]]:
    """Each split's images, and the groups that are in `trained_on`."""
    fingerprints = [each for split in splits.values() for each in fingerprints_of(split)]
    paths = [path for split in splits.values() for path in split.paths()]
    groups = groups_of([*fingerprints, *trained_on], paths, known=len(trained_on))
    every = map(_Member, real_paths(paths), groups, (each.digest for each in fingerprints))
    members = {name: {k: next(every) for k in s.labels.images} for name, s in splits.items()}
    return members, set(groups[len(paths) :])


def _separate(members: dict[str, dict[Id, _Member]], first: str, second: str) -> list[Remark]:
    """Take the images that two splits share out of one of them.

    Training loses them, unless it would be left with none. Test loses those that val has.
    """
    own, other = ({m.group for m in members[name].values()} for name in (first, second))
    shared = own & other
    loser = second if first == 'val' or shared == own else first
    lost = sorted(m.path for m in members[loser].values() if m.group in shared)
    members[loser] = {k: m for k, m in members[loser].items() if m.group not in shared}
    if loser == second:
        return Remark.naming(Caution.VALIDATED if first == 'val' else Caution.NOT_HELD_OUT, lost)
    held_out = {member.path for member in members[second].values()}
    return [
        *Remark.naming(Caution.HELD_OUT, [path for path in lost if path in held_out]),
        *Remark.naming(Caution.COPIES, [path for path in lost if path not in held_out]),
    ]


def trained_classes(train: Annotations) -> tuple[str, ...]:
    return tuple(name for name, count in train.class_counts().items() if count)


def check_classes(splits: Mapping[str, Split]) -> list[Remark]:
    """Refuse now what training or scoring would refuse later."""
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
                'is neither learnt nor scored. Clear that mark on single objects.'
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


def _choose_validation(
    split: Split, members: Mapping[Id, _Member], learnt: Collection[int]
) -> set[Id]:
    """About a fifth of the groups of copies. Every class stays in training."""
    by_group = defaultdict(list)
    for key, member in members.items():
        by_group[member.group].append(key)
    # By content, so that renaming or adding images moves few others.
    groups = sorted(by_group.values(), key=lambda keys: min(members[key].digest for key in keys))
    classes_of = defaultdict(set)
    for annotation in split.labels.annotations:
        if not annotation['iscrowd']:
            classes_of[annotation['image_id']].add(split.labels.class_of(annotation))
    classes = [set().union(*(classes_of[key] for key in group)) for group in groups]
    in_training = Counter(name for names in classes for name in names)
    chosen: set[int] = set()

    def hold_out(index: int) -> bool:
        is_learnt = members[groups[index][0]].group in learnt
        if is_learnt or index in chosen or any(in_training[name] < 2 for name in classes[index]):
            return False
        chosen.add(index)
        in_training.subtract(classes[index])
        return True

    for name in sorted(in_training, key=lambda name: (in_training[name], name)):  # rarest first
        if not any(name in classes[index] for index in chosen):
            for index, names in enumerate(classes):
                if name in names and hold_out(index):
                    break
    for index in range(len(groups)):
        if len(chosen) < VAL_SHARE * len(groups):
            hold_out(index)
    if not any(classes[index] for index in chosen):
        if any(member.group in learnt for member in members.values()):
            raise InputError(
                f'The starting weights have learnt the images of {split.labels.path}, so none is '
                'left to validate on. Add labelled images that are new to them, or drop '
                '--pretrained.'
            )
        raise InputError(
            f'{split.labels.path} has too few labelled images to hold any out for validation: '
            f'{len(groups)}, if copies count as one. Label more: dozens for each class.'
        )
    return {key for index in chosen for key in groups[index]}
