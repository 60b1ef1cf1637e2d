"""The summary of a dataset: what is in each split, and what became of every file."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum

from ...coco.annotations import Annotations
from ...utils.console import table
from ...utils.errors import first_few
from ...utils.files import without_local_folders
from .notes import Remark

IMAGES, LABEL_FILES = 'pictures', 'label files'  # the kinds of files, as report.json names them
KIND_TITLES = {IMAGES: 'images', LABEL_FILES: 'label files'}
FORMAT_TITLES = dict(
    coco='COCO', voc='Pascal VOC', yolo='YOLO', labelme='labelme', masks='PNG mask'
)


class SplitSource(str, Enum):
    """What decided the splits."""

    DECLARED = 'declared by'
    LISTS = 'split by the lists in'
    NAMES = 'split by the names of its folders or files'
    WHOLE = 'with no split of its own'


class Reason(str, Enum):
    """Why a file is skipped."""

    NOT_NAMED = 'not named by the layout'
    NOT_LISTED = 'in no COCO file'
    NO_LABEL_FILE = 'with no label file'
    NO_IMAGE = 'with no image'
    OTHER_FORMAT = 'of another format, or not labels'
    LINKED = 'linked to a file that is used'
    LEFT_OUT = 'in none of the chosen splits'


@dataclass(frozen=True)
class Layout:
    """The format of a dataset's labels, and where its splits come from."""

    format: str
    kind: SplitSource
    declared_by: str | None = None

    def __str__(self) -> str:
        return f'{FORMAT_TITLES[self.format]}, {self.kind.value} {self.declared_by or ""}'.strip()


@dataclass(frozen=True)
class SplitCounts:
    images: int
    backgrounds: int  # the images with no object
    objects: int
    masks: int
    classes: dict[str, int]

    @classmethod
    def of(cls, labels: Annotations) -> 'SplitCounts':
        annotations, images = labels.annotations, len(labels.images)
        labelled = len({annotation['image_id'] for annotation in annotations})
        masks = sum(bool(annotation['segmentation']) for annotation in annotations)
        return cls(images, images - labelled, len(annotations), masks, labels.class_counts())


@dataclass(frozen=True)
class FileCounts:
    kind: str  # IMAGES or LABEL_FILES
    found: int
    used: int
    skipped: int

    def __str__(self) -> str:
        title = KIND_TITLES[self.kind]
        return f'{self.found} {title} found: {self.used} used, {self.skipped} skipped.'


@dataclass(frozen=True)
class SkippedFiles:
    kind: str
    reason: Reason
    files: tuple[str, ...]

    def __str__(self) -> str:
        count, examples = len(self.files), first_few(self.files)
        return f'Skipped: {KIND_TITLES[self.kind]} {self.reason.value} ({count}): {examples}.'


@dataclass(frozen=True)
class Summary:
    layout: Layout
    splits: dict[str, SplitCounts]
    files: list[FileCounts]
    skipped: list[SkippedFiles]
    remarks: list[Remark]
    drawn: int  # the validation images that were drawn, as the dataset has none of its own
    undeclared_test: str | None = None  # a labelled folder for which data.yaml has no line

    @property
    def test_advice(self) -> str:
        file = os.path.basename(self.layout.declared_by or '')
        return (
            f'{file} has no `test:` line, so {self.undeclared_test} is skipped. To have it '
            f'scored, add the line `test: {self.undeclared_test}`.'
        )

    def for_sharing(self) -> 'Summary':
        """Return it without the folders of this machine."""

        def short(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(map(without_local_folders, paths))

        declared_by = self.layout.declared_by and without_local_folders(self.layout.declared_by)
        return replace(
            self,
            layout=replace(self.layout, declared_by=declared_by),
            skipped=[replace(each, files=short(each.files)) for each in self.skipped],
            remarks=[replace(each, examples=short(each.examples)) for each in self.remarks],
        )

    def __str__(self) -> str:
        counts = self.splits.values()
        totals = ['images', 'backgrounds', 'objects']
        if any(each.masks for each in counts):
            totals.append('masks')
        rows = [
            [
                total.title(),
                *(getattr(each, total) for each in counts),
            ]
            for total in totals
        ]
        for name in dict.fromkeys(name for each in counts for name in each.classes):
            rows.append([f'  {name}', *(Counter(each.classes)[name] for each in counts)])
        lines: list[object] = []
        if self.drawn:
            lines.append(
                f'The dataset has no validation split, so {self.drawn} images were drawn for one.'
            )
        lines += [*self.files, *self.skipped, *self.remarks]
        if self.undeclared_test:
            lines.append(self.test_advice)
        parts = (
            f'Labels: {self.layout}',
            table(['', *self.splits], rows),
            '\n'.join(map(str, lines)),
        )
        return '\n\n'.join(parts)
