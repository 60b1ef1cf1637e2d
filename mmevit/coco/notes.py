"""What reading a dataset can find that is reported, but is no reason to refuse it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum

from ..utils.errors import first_few


class Repair(str, Enum):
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
    ROTATED = 'rotated boxes, replaced by the upright box around them'
    BINARY_MASK = 'binary masks, in which each separate piece is one object'
    BACKGROUND = 'masks with no black, whose background is the color along the edge'
    EMBEDDED = "images that are only in labelme's imageData, unpacked to the cache"


class Skip(str, Enum):
    NO_AREA = 'shapes with no area'
    NOT_AN_OBJECT = 'shapes labelled __ignore__ or _background_'
    REPEATED = 'repeated objects'
    KEY_POINTS = 'the key points of objects, whose boxes are kept'
    CROWD = 'crowds, which the format cannot mark'
    MASK = 'the masks of objects, whose boxes are kept'


class Caution(str, Enum):
    TINY_BOX = 'boxes under one pixel, which training skips'
    PAST_EDGE = "boxes past the image's edge, which training clips"
    NO_LABEL_FILE = 'images with no label file, taken as background'
    REPEATED = 'repeated objects, which count twice'
    LIKE_KEY_POINTS = (
        'polygons that also fit a box with key points; if they are, add kpt_shape to data.yaml'
    )
    IN_PIECES = (
        'mask values in separate pieces, each read as one object; if the values are classes, '
        'export instance masks'
    )
    ALONG_EDGE = 'mask objects that run along the whole edge; if they are background, make it black'
    OTHER_CLASSES = 'class lists that disagree with the declared one, and are not used'
    OTHER_IMAGE = 'label files whose imagePath names another image than their own name does'
    ABSENT = 'declared paths that do not exist'
    WHICH_FOLDER = 'folders that could each hold the images; choose one with --images'
    NOT_THERE = 'listed images that do not exist'
    UNREADABLE = 'folders that cannot be read'
    TWO_SPLITS = 'images that are in more than one split'
    HELD_OUT = 'held-out images that are also training images, and are not trained on'
    NOT_HELD_OUT = 'held-out images that are also training images, and are not scored'
    VALIDATED = 'test images that are also validation images, and are only validated on'
    DUPLICATES = 'training images that are duplicates of held-out ones, and are not trained on'
    TRAINED_ON = 'held-out images that the pretrained model was trained on, and are not scored'
    NO_TEST_LABELS = 'test images that are not scored, as none has a label'
    UNTRAINED = 'test classes that have no training labels, and so score 0'


Note = Repair | Skip | Caution
HEADINGS = {Repair: 'Repaired', Skip: 'Skipped', Caution: 'Note'}


@dataclass(frozen=True)
class Remark:
    note: Note
    count: int
    examples: tuple[str, ...] = ()

    @classmethod
    def naming(cls, note: Note, names: Iterable[str]) -> list['Remark']:
        """Return one remark, or none if there are no names."""
        names = tuple(names)
        return [cls(note, len(names), names)] if names else []

    @classmethod
    def counted(cls, counts: Mapping[Note, int]) -> list['Remark']:
        return [cls(note, count) for note, count in counts.items() if count]

    def __str__(self) -> str:
        examples = f': {first_few(self.examples)}' if self.examples else ''
        return f'{HEADINGS[type(self.note)]}: {self.note.value} ({self.count}){examples}.'
