"""Types for the parameters of the commands. Each says how the command line reads its value."""

from argparse import REMAINDER, ArgumentTypeError
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Union

from .files import FilePath

if TYPE_CHECKING:
    from mmengine.config import Config


class Flag:
    """Keywords for argparse's `add_argument`."""

    def __init__(self, **keywords: Any) -> None:
        self.keywords = keywords


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'must be a positive integer, not {text!r}')
    return int(text)


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f'must be from 0 to 1, not {text!r}')
    return float(text)


Positive = Annotated[int, Flag(type=positive, metavar='N')]
Fraction = Annotated[float, Flag(type=fraction)]
Sides = Annotated[tuple[Positive, Positive], Flag(metavar=('LONG', 'SHORT'))]
Shape = Annotated[tuple[Positive, Positive], Flag(metavar=('HEIGHT', 'WIDTH'))]
File = Annotated[FilePath, Flag(metavar='FILE')]
Folder = Annotated[FilePath, Flag(metavar='DIR')]
Existing = Annotated[FilePath, Flag(metavar='PATH', must_exist=True)]  # or a URL
Exif = Annotated[str, Flag(choices=('apply', 'ignore'))]
Launcher = Annotated[str, Flag(choices=('none', 'pytorch', 'slurm', 'mpi'))]
LabelFormat = Annotated[str, Flag(choices=('coco', 'voc', 'yolo', 'labelme', 'masks'))]
Remainder = Annotated[Sequence[str], Flag(nargs=REMAINDER)]  # all that follows, flags too
ConfigSource = Union[FilePath, 'Config']
