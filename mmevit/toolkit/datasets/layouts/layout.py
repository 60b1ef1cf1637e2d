"""Which images and label files form each split."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from ....coco.images import EXTENSIONS
from ....coco.notes import Remark
from ..files import FileIndex, with_suffix
from ..summary import Origin, Reason, SplitSource

MASK_FOLDERS = ('segmentationclass', 'segmentationobject')
LEVELS = 2  # of folders above the labels, in which their images and class names may lie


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


class ClassList(NamedTuple):
    file: str
    names: tuple[str, ...]
    key_point_values: int = 0  # after each box, if the dataset declares poses
