"""Types for the parameters of the workflows. Each says how the command line reads its value."""

from argparse import REMAINDER, ArgumentTypeError
from collections.abc import Sequence
from typing import Annotated, Any

from .files import FilePath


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


_SIZES = ('tiny', 'small', 'base', 'large')
VARIANT_NAMES = (*_SIZES, *(f'evit2024-{size}' for size in _SIZES))

Positive = Annotated[int, Flag(type=positive, metavar='N')]
Fraction = Annotated[float, Flag(type=fraction)]
Size = Annotated[tuple[Positive, Positive], Flag(metavar=('LONG', 'SHORT'))]
Shape = Annotated[tuple[Positive, Positive], Flag(metavar=('HEIGHT', 'WIDTH'))]
File = Annotated[FilePath, Flag(metavar='FILE')]
Folder = Annotated[FilePath, Flag(metavar='DIR')]
Existing = Annotated[FilePath, Flag(metavar='PATH', must_exist=True)]  # or a URL
Exif = Annotated[str, Flag(choices=('apply', 'ignore'))]
Launcher = Annotated[str, Flag(choices=('none', 'pytorch', 'slurm', 'mpi'))]
LabelFormat = Annotated[str, Flag(choices=('coco', 'voc', 'yolo', 'labelme', 'masks'))]
DetectorName = Annotated[str, Flag(choices=('gfl', 'retinanet', 'mask_rcnn'))]
VariantName = Annotated[str, Flag(type=str.lower, choices=VARIANT_NAMES, metavar='NAME')]
Remainder = Annotated[Sequence[str], Flag(nargs=REMAINDER)]  # all that follows, flags too
