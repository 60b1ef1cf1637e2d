"""What checking the records can find that is reported, but is no reason to refuse them."""

from enum import Enum


class Note(str, Enum):
    """The base of all kinds. A member's name goes into report.json, and its value is printed."""

    def heading(self) -> str:
        return 'Note'

    def describe(self, count: int) -> str:
        return f'{self.heading()}: {self.value} ({count})'


class Repair(Note):
    """Faults that have only one meaning, and were corrected."""

    BACKSLASHES = 'backslash paths'
    TEXT_NUMBERS = 'numbers written as text'
    NO_SIZE = 'missing image sizes'
    NO_IMAGE_ID = 'missing image ids, replaced by the file name'
    REPEATED_IMAGE = 'repeated images'
    NO_CATEGORY_ID = 'missing category ids, replaced by the name'
    REPEATED_CATEGORY = 'repeated categories'
    ONLY_CATEGORY = 'missing category_id, with one category'
    ANNOTATION_ID = 'annotation ids that are 0, repeated, missing or text'
    CROWD_FLAG = 'missing or non-standard iscrowd'
    SEGMENTATION = 'flat or non-standard segmentations'
    MIXED_IDS = 'ids written as text in one place and numbers in another'
    NO_BOX = 'missing boxes'
    BACKWARDS = 'boxes drawn backwards'
    NO_AREA = 'missing areas'
    ROTATED = 'rotated boxes, replaced by the axis-aligned box around them'
    BINARY_MASK = 'binary masks, in which each separate piece is one object'
    BACKGROUND = 'masks with no black, whose background is the color along the edge'
    EMBEDDED = "images that are only in labelme's imageData, unpacked to the cache"

    def heading(self) -> str:
        return 'Repaired'


class OddBox(Note):
    TINY_BOX = 'boxes under one pixel, which training skips'
    PAST_EDGE = "boxes past the image's edge, which training clips"
