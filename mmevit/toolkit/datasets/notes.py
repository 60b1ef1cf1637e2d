"""What reading and splitting a dataset can find, beyond the notes on its COCO records."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...coco.notes import Note
from ...utils.errors import first_few


class Skip(Note):
    """Labels that were left out."""

    NO_AREA = 'shapes with no area'
    NOT_AN_OBJECT = 'shapes labelled __ignore__ or _background_'
    REPEATED = 'repeated objects'
    KEY_POINTS = 'the key points of objects, whose boxes are kept'
    CROWD = 'crowds, which the format cannot mark'
    MASK = 'the masks of objects, whose boxes are kept'

    def heading(self) -> str:
        return 'Skipped'


class Caution(Note):
    """What was read as it is, but may not be what the user meant."""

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


@dataclass(frozen=True)
class Remark:
    """A note in a dataset's summary, with how often it applies, and to which files."""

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
        return f'{self.note.describe(self.count)}{examples}.'
