"""Which images and label files form each split."""

import os
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ....coco.images import EXTENSIONS
from ....coco.index import FileIndex, with_suffix
from ....coco.notes import Remark

FORMAT_TITLES = dict(
    coco='COCO', voc='Pascal VOC', yolo='YOLO', labelme='labelme', masks='PNG mask'
)
MASK_FOLDERS = ('segmentationclass', 'segmentationobject')
LEVELS = 2  # of folders above the labels, in which their images and class names may lie


class SplitSource(str, Enum):
    DECLARED = 'declared by'
    LISTS = 'split by the lists in'
    NAMES = 'split by the names of its folders or files'
    WHOLE = 'with no split of its own'


class Reason(str, Enum):
    """Why a file is set aside."""

    NOT_NAMED = 'not named by the layout'
    NOT_LISTED = 'in no COCO file'
    NO_LABEL_FILE = 'with no label file'
    NO_IMAGE = 'with no image'
    OTHER_FORMAT = 'of another format, or not labels'
    LINKED = 'linked to a file that is used'
    LEFT_OUT = 'that no chosen split has'


class Item(NamedTuple):
    picture: str  # '' where none is at hand, and for a COCO file, which names its own
    label_file: str  # '' for a background


@dataclass
class Search:
    """Where to look for a layout."""

    root: str
    images: str | None  # the folder of the images, if the user gave it
    index: FileIndex = field(default_factory=FileIndex)

    @property
    def files(self) -> list[str]:
        return self.index.below(self.root)

    def images_below(self, folder: str) -> list[str]:
        pictures = with_suffix(self.index.below(folder), *EXTENSIONS)
        return [picture for picture in pictures if not is_voc_mask(picture)]

    def folders_above(self) -> list[str]:
        folders = [self.root]
        for _ in range(LEVELS):
            folders.append(os.path.dirname(folders[-1]))
            if folders[-1] in (os.path.expanduser('~'), os.path.dirname(folders[-1])):
                return folders[1:-1]
        return folders[1:]


@dataclass
class Layout:
    format: str
    kind: SplitSource
    splits: dict[str, list[Item]]
    folder: str  # from which the images' names start, if they all lie in it
    declared_by: str = ''
    files: list[str] = field(default_factory=list)  # all that were found
    label_files: list[str] = field(default_factory=list)  # of this format, in a split or not
    reasons: dict[str, Reason] = field(default_factory=dict)  # for files that are in no split
    remarks: list[Remark] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)  # the declared place of a missing split
    classes: 'ClassList | None' = None  # YOLO's, if they are declared

    def origin(self) -> 'Origin':
        return Origin(self.format, self.kind, self.declared_by or None)


def is_voc_mask(path: str) -> bool:
    return any(f'{os.sep}{name}{os.sep}' in path.lower() for name in MASK_FOLDERS)


@dataclass(frozen=True)
class Origin:
    format: str
    kind: SplitSource
    declared_by: str | None

    def __str__(self) -> str:
        return f'{FORMAT_TITLES[self.format]}, {self.kind.value} {self.declared_by or ""}'.strip()


class ClassList(NamedTuple):
    file: str
    names: tuple[str, ...]
    key_point_values: int = 0  # after each box, if the dataset declares poses
