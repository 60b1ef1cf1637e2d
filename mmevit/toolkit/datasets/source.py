"""The file or folder that a user gives as a dataset."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...coco.images import EXTENSIONS
from ...coco.notes import Note
from .files import FileIndex, common_folder, with_suffix
from .notes import Remark
from .summary import Reason

VOC_MASK_FOLDERS = ('segmentationclass', 'segmentationobject')
LEVELS = 2  # of folders above the labels, in which their images and class names may lie


class Pair(NamedTuple):
    """An image and its label file."""

    image: str  # '' if the images were not found
    label_file: str  # '' for a background


@dataclass
class Source:
    """Where a dataset is read from, and what has been found there so far. Paths are absolute."""

    name: str  # as the user gave it, for messages
    root: str
    images: str | None = None  # the folder of the images, if the user gave it
    exif: str | None = None
    index: FileIndex = field(default_factory=FileIndex)

    class_file: str = ''  # the file that names YOLO's classes, if the dataset declares one
    label_files: list[str] = field(default_factory=list)  # of its format, in a split or not
    seen: list[str] = field(default_factory=list)  # the files that the summary accounts for
    reasons: dict[str, Reason] = field(default_factory=dict)  # why some of those are in no split
    remarks: list[Remark] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        return self.index.below(self.root)

    def images_below(self, folder: str) -> list[str]:
        images = with_suffix(self.index.below(folder), *EXTENSIONS)
        return [image for image in images if not is_voc_mask(image)]

    def folders_above(self) -> list[str]:
        """Return the nearest folders above the root, short of the home folder or the top."""
        folders = [self.root]
        for _ in range(LEVELS):
            folders.append(os.path.dirname(folders[-1]))
            if folders[-1] in (os.path.expanduser('~'), os.path.dirname(folders[-1])):
                return folders[1:-1]
        return folders[1:]

    def file_near_labels(self, name: str) -> str | None:
        """Find a file of this name in the folder of the label files, or in the one above."""
        folder = common_folder(self.label_files)
        places = (os.path.join(start, name) for start in (folder, os.path.dirname(folder)))
        return next(filter(None, map(self.index.locate, places)), None)

    def note(self, note: Note, names: Iterable[str]) -> None:
        self.remarks += Remark.naming(note, names)


def is_voc_mask(path: str) -> bool:
    return any(f'{os.sep}{name}{os.sep}' in path.lower() for name in VOC_MASK_FOLDERS)
