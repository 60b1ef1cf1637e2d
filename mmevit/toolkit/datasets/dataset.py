"""A labelled dataset, whatever its layout and format, and the splits that commands take of it."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...coco.labelled_images import check_images, reader_for
from ...coco.options import ImageOptions
from ...coco.paths import parts_of
from ...coco.values import Id
from ...utils.console import inform, warn
from ...utils.errors import InputError, first_few
from .disjoint_splits import check_classes, keys_of, make_disjoint
from .duplicates import find_trained_on
from .files import real_paths, suffix_of
from .hashes import NO_IMAGES, TrainingImages
from .notes import Caution, Remark
from .split import Split, joined
from .split_names import STANDARD, WHOLE, split_called, split_in
from .summary import (
    IMAGES,
    LABEL_FILES,
    FileCounts,
    Layout,
    Reason,
    SkippedFiles,
    SplitCounts,
    SplitSource,
    Summary,
)


class AllTrainedOn(InputError):
    """No labelled image is left to score."""


class Scored(NamedTuple):
    """The images to score, and how many of the split's images the model was trained on."""

    name: str
    split: Split
    left_out: int = 0  # that the model was trained on
    trained_on: int = 0  # that it was trained on, and that were asked for

    def __str__(self) -> str:
        where = 'the dataset' if self.name == WHOLE else self.name
        text = f'Scored {len(self.split.labels.images)} images of {where}.'
        if self.left_out:
            return f'{text} Left out {self.left_out} that the model was trained on.'
        if self.trained_on:
            return f'{text} The model was trained on {self.trained_on} of them.'
        return text


@dataclass(frozen=True)
class Dataset:
    """Named splits in COCO's form, and a record of the files that they were read from."""

    source: str  # the path that the user gave
    layout: Layout
    splits: dict[str, Split]
    whole: Split | None  # if the splits are parts of one, and share its ids
    label_files: dict[str, list[str]]  # by their image's path
    remarks: list[Remark]
    # By kind, each file with the reason that it is skipped for if no split uses it.
    found: dict[str, dict[str, Reason]] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)  # the declared place of a missing split
    image_options: ImageOptions | None = None  # None leaves the images unchecked
    drawn: int = 0  # the number of validation images, if that split was drawn

    @property
    def is_one_file(self) -> bool:
        """Whether the user gave a label file or a list, and not a whole dataset."""
        is_label_file = suffix_of(self.source) in ('.json', '.txt', '.xml')
        return is_label_file and not os.path.isdir(self.source)

    def split(self, name: str | None = None, flag: str | None = '--split') -> Split:
        """Return a split whose images are checked. `flag` is the option that gives `name`.

        By default that is all of a single label file or split, or else val, or else test.
        """
        if name is None and (self.is_one_file or len({*self.splits, *self.absent}) == 1):
            name = WHOLE
        elif name is None and (name := self._first_of(('val', 'test'))) and flag:
            inform(f'Taking the {name} split of {self.source}. {flag} chooses another.')
        name = name and (split_called(name) or name.casefold())
        if name == WHOLE:
            parts = [self.whole] if self.whole else self.splits.values()
            return joined([self._checked(part) for part in parts], self.source)
        self._refuse_absent(name)
        if name not in self.splits:
            choices = ', '.join(dict.fromkeys([*self.splits, WHOLE]))
            remedy = f'Give {flag} one of: {choices}.' if flag else 'Give the labels of one split.'
            raise InputError(f'{self.source} has no {name or "val or test"} split. {remedy}')
        return self._checked(self.splits[name])

    def name_of(self, split: Split) -> str:
        return next((name for name, each in self.splits.items() if each is split), WHOLE)

    def only(self, name: str) -> 'Dataset':
        """Return the dataset with this split alone."""
        split = replace(self, image_options=None).split(name)
        splits = {split_called(name) or name.casefold(): split}
        return replace(self, splits=splits, whole=None, absent={})

    def with_images(self) -> 'Dataset':
        """Return the dataset, unless the folder of its images was not found."""
        for split in self.splits.values():
            self._refuse_without_images(split)
        return self

    def named_splits(self) -> dict[str, Split]:
        """Return every split, with its images checked."""
        return {name: self._checked(split) for name, split in self._with_train_split().items()}

    def for_scoring(
        self, name: str | None, trained_on: TrainingImages, flag: str | None = '--split'
    ) -> 'Scored':
        """Return the split without a model's training images, unless `name` asks for them."""
        split = self.split(name, flag)
        others = [path for each in self.splits.values() for path in each.paths()]
        trained = find_trained_on(split.paths(), trained_on, others)
        return self.without(split, keys_of(split, trained), is_asked=bool(name))

    def without(self, split: Split, trained: Collection[Id], is_asked: bool) -> 'Scored':
        """As `for_scoring`, where the keys of those training images are known."""
        name, unseen = self.name_of(split), split.labels.images.keys() - set(trained)
        if is_asked and (name not in ('val', 'test') or not unseen):
            return Scored(name, split, trained_on=len(trained))
        if trained and not split.subset(unseen).labels.annotations:
            raise AllTrainedOn(
                f'The model was trained on the labelled images of {self.source}, so their score '
                f'would be too good. Give other images, or ask for these with --split {WHOLE}.'
            )
        return Scored(name, split.subset(unseen), left_out=len(trained))

    def with_validation(self, val: Split, train: str | None) -> 'Dataset':
        """Return the dataset with another val split, and with `train` or its own for training."""
        if train:
            chosen = self.split(train)
        else:
            own = self.standard_splits()
            self._checked(own['train'])
            chosen = make_disjoint(own, draws=False).splits['train']
        return replace(self, splits={'train': chosen, 'val': val}, whole=None, absent={})

    def training_split(self) -> Split:
        """Return what `fit` would train on, or the whole train split if that is too small."""
        splits = self.standard_splits()
        self._checked(splits['train'])
        try:
            return make_disjoint(splits).splits['train']
        except InputError:
            return splits['train']

    def for_training(
        self, train: str | None = None, trained_on: TrainingImages = NO_IMAGES
    ) -> 'Dataset':
        """Return the dataset with disjoint train, val and test splits, drawing val if need be."""
        self._refuse_absent('val')
        given = self.standard_splits(train)
        for split in given.values():
            self._refuse_without_images(self._checked(split))
        splits, remarks, drawn = make_disjoint(given, trained_on)
        splits = {name: splits[name] for name in STANDARD if name in splits}
        earlier = [each for each in self.remarks if each.note != Caution.TWO_SPLITS]
        remarks = earlier + remarks + check_classes(splits)
        return replace(self, splits=splits, whole=None, remarks=remarks, drawn=drawn)

    def files(self) -> list[str]:
        """Return every image and label file, used or not, and the file that declares them."""
        return [
            self.layout.declared_by or self.source,
            *self.found[IMAGES],
            *self.found[LABEL_FILES],
        ]

    def summary(self) -> Summary:
        images = {path for split in self.splits.values() for path in split.paths()}
        label_files = {file for path in images for file in self.label_files.get(path, ())}
        counts, skipped = [], []
        for kind, used in ((IMAGES, images), (LABEL_FILES, label_files)):
            found = self.found[kind]
            unused = [file for file in found if file not in used]
            in_use = set(real_paths(used)) if unused else set()
            groups = defaultdict(list)
            for file, real in zip(unused, real_paths(unused), strict=True):
                groups[Reason.LINKED if real in in_use else found[file]].append(self._short(file))
            skipped += [
                SkippedFiles(kind, reason, tuple(files)) for reason, files in groups.items()
            ]
            counts.append(FileCounts(kind, len(found), len(found) - len(unused), len(unused)))
        splits = {name: SplitCounts.of(split.labels) for name, split in self.splits.items()}
        remarks = [replace(r, examples=tuple(map(self._short, r.examples))) for r in self.remarks]
        test = None if 'test' in splits else self._undeclared_test(skipped)
        return Summary(self.layout, splits, counts, skipped, remarks, self.drawn, test)

    def _undeclared_test(self, skipped: Sequence[SkippedFiles]) -> str | None:
        """Return the folder of labelled test images that a data.yaml leaves out, if any."""
        if suffix_of(self.layout.declared_by or '') not in ('.yaml', '.yml'):
            return None
        folders = {
            group.kind: os.path.dirname(file)
            for group in skipped
            for file in reversed(group.files)
            if group.reason == Reason.NOT_NAMED and 'test' in map(split_in, parts_of(file)[:-1])
        }
        return folders.get(IMAGES) if LABEL_FILES in folders else None

    def report(self) -> None:
        """Warn of what was repaired, and of the files that a whole dataset leaves unused."""
        summary = self.summary()
        remarks = [each for each in summary.remarks if each.note != Caution.WHICH_FOLDER]
        skipped = [] if self.is_one_file else summary.skipped
        if lines := [*skipped, *remarks]:
            warn('\n  '.join([f'{self.source}:', *map(str, lines)]))

    def standard_splits(self, train: str | None = None) -> dict[str, Split]:
        """Return train, and val and test if they exist. `train` names the split to train on."""
        if train:
            ((name, chosen),) = self.only(train).splits.items()
            held_out = [each for each in STANDARD[1:] if each in self.splits and each != name]
            return {'train': chosen} | {each: self.splits[each] for each in held_out}
        self._refuse_absent('train')
        # Whoever gives only a validation file or folder means it. A data.yaml holds it out.
        is_declared = self.layout.format != 'coco' and self.layout.kind is SplitSource.DECLARED
        if len(self.splits) == 1 and (self.is_one_file or not is_declared):
            return {'train': next(iter(self.splits.values()))}
        splits = {name: each for name, each in self._with_train_split().items() if name in STANDARD}
        if 'train' not in splits:
            raise InputError(
                f'{self.source} has no train split, only {" and ".join(splits)}. Add one, or give '
                'the labels of the split to train on.'
            )
        return splits

    def _with_train_split(self) -> dict[str, Split]:
        """Return the splits. If none is called train, those that are not held out form it."""
        others = [split for name, split in self.splits.items() if name not in STANDARD]
        if 'train' in self.splits or not others:
            return self.splits
        held_out = {name: split for name, split in self.splits.items() if name in STANDARD}
        return {'train': joined(others, self.source), **held_out}

    def _checked(self, split: Split) -> Split:
        if self.image_options:
            self._refuse_without_images(split)
            labels, reader = split.labels, reader_for(split.labels, self.image_options)
            check_images(labels.path, list(labels.images.values()), split.images, reader.check)
        return split

    def _refuse_without_images(self, split: Split) -> None:
        if not split.images:
            tied = [r.examples for r in self.remarks if r.note == Caution.WHICH_FOLDER]
            cause = f'could be those in {first_few(tied[0])}' if tied else 'were not found'
            raise InputError(
                f'The images of {split.labels.path} {cause}. Name their folder with --images DIR.'
            )

    def _first_of(self, names: Sequence[str]) -> str | None:
        return next((name for name in names if name in self.splits or name in self.absent), None)

    def _refuse_absent(self, name: str | None) -> None:
        if name in self.absent:
            raise InputError(
                f'{self.layout.declared_by} declares {self.absent[name]} for {name}, which does '
                'not exist. Correct the path, or remove it.'
            )

    def _short(self, path: str) -> str:
        """Return the path within the dataset, printable even if it is not UTF-8."""
        source = os.path.abspath(self.source)
        folder = source if os.path.isdir(source) else os.path.dirname(source)
        inside = path.removeprefix(os.path.join(folder, ''))
        return inside.encode(errors='backslashreplace').decode()
