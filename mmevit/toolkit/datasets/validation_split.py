"""Draw a validation split from a dataset that declares none."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from ...coco.values import Id
from ...utils.errors import InputError
from .duplicates import find_duplicates, find_trained_on
from .hashes import TrainingImages, hash_images
from .similarity import group_similar
from .split import Split

VAL_FRACTION = 0.2


def draw_validation(split: Split, trained_on: TrainingImages) -> set[Id]:
    """Return the keys of about a fifth of the images, none of them in `trained_on`.

    Similar images stay on one side. Of a group that is too large to hold out, such as a single
    video, the last fifth in file order is held out.
    """
    unsorted = zip(split.labels.images, split.paths(), strict=True)
    paths = dict(sorted(unsorted, key=lambda item: _file_order(item[1])))
    files = list(paths.values())
    numbers, resembling = group_similar(files, trained_on)
    trained = find_trained_on(files, trained_on)
    groups = defaultdict(list)
    for key, number in zip(paths, numbers, strict=True):
        groups[number].append(key)

    validation, eligible, wanted = _Validation(split), [], 0.0
    for number, keys in groups.items():
        unseen = [key for key in keys if paths[key] not in trained]
        if len(keys) > max(2 * VAL_FRACTION * len(paths), 1):
            validation.add_end_of(unseen, round(VAL_FRACTION * len(keys)))
            continue
        wanted += VAL_FRACTION * len(keys)
        if unseen == keys and number not in resembling:
            eligible.append(keys)
    # Ordered by content, so that renaming or adding images moves few others.
    digests = {key: each.digest for key, each in zip(paths, hash_images(files), strict=True)}
    validation.add_groups(
        sorted(eligible, key=lambda keys: min(map(digests.__getitem__, keys))), wanted
    )

    # A large group may have a duplicate on each side of its cut.
    rest = [path for key, path in paths.items() if key not in validation.keys]
    duplicates = find_duplicates(rest, [paths[key] for key in paths if key in validation.keys])
    chosen = validation.keys | {key for key, path in paths.items() if path in duplicates}
    if len(chosen) < len(paths) and any(validation.classes[key] for key in chosen):
        return chosen
    if trained or resembling.intersection(groups):
        raise InputError(
            f'The pretrained model was trained on the images of {split.labels.path}, or on '
            'similar ones, so none is left to validate on. Add new labelled images, declare a '
            'validation split, or drop --pretrained.'
        )
    raise InputError(
        f'{split.labels.path} has too few labelled images to hold any out for validation, if '
        'duplicates count as one. Label more: dozens for each class.'
    )


def _file_order(path: str) -> list[str | int]:
    """Puts frame_9 before frame_10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r'(\d+)', path))]


class _Validation:
    """The images chosen so far. At least half of each class's images stay in training."""

    def __init__(self, split: Split) -> None:
        labels = split.labels
        self.classes: Mapping[Id, set[str]] = {
            key: {labels.class_of(a) for a in annotations if not a['iscrowd']}
            for key, annotations in labels.by_image().items()
        }
        self.totals = self._count(labels.images)
        self.counts: Counter[str] = Counter()
        self.keys: set[Id] = set()

    def _count(self, keys: Collection[Id]) -> Counter[str]:
        return Counter(name for key in keys for name in self.classes[key])

    def _try_to_add(self, keys: Sequence[Id]) -> bool:
        counts = self._count(keys)
        is_too_many = any(2 * (self.counts[c] + n) > self.totals[c] for c, n in counts.items())
        if is_too_many or keys[0] in self.keys:
            return False
        self.keys.update(keys)
        self.counts.update(counts)
        return True

    def add_groups(self, groups: Sequence[Sequence[Id]], wanted: float) -> None:
        """Add whole groups: one for each class, the rarest first, then up to `wanted` images."""
        wanted += len(self.keys)
        by_class = defaultdict(list)
        for keys in groups:
            for name in self._count(keys):
                by_class[name].append(keys)
        for name in sorted(by_class, key=lambda name: (self.totals[name], name)):
            for keys in by_class[name]:
                if self.counts[name] or self._try_to_add(keys):
                    break
        for keys in groups:
            if len(self.keys) < wanted:
                self._try_to_add(keys)

    def add_end_of(self, keys: Sequence[Id], count: int) -> None:
        """Add the last `count` images of a sequence.

        Files may be sorted by class, so a class that is missing there gives its own last fifth.
        """
        for key in keys[::-1][: max(count, 1)]:
            self._try_to_add([key])
        for name, total in sorted(self._count(keys).items()):
            if not self.counts[name]:
                own = [key for key in reversed(keys) if name in self.classes[key]]
                for key in own[: round(VAL_FRACTION * total)]:
                    self._try_to_add([key])
