"""The training options that `fit` and `new-config` share."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from ...coco.options import AS_LABELLED, ImageOptions
from ...utils.errors import InputError, check_choice, check_positive, positive_ints
from ...utils.files import FilePath
from ...utils.parameters import Flag

DETECTORS = {'gfl': 'GFL', 'retinanet': 'RetinaNet', 'mask_rcnn': 'MaskRCNN'}  # and mmdet's types
DetectorName = Annotated[str, Flag(choices=tuple(DETECTORS))]
Minutes = Annotated[float, Flag(type=float, metavar='MINUTES')]
TimmName = Annotated[str, Flag(metavar='timm/NAME')]


@dataclass(frozen=True)
class FitOptions:
    """The arguments of `fit` that decide the training, checked. None stands for the default."""

    time: float | None = None
    size: tuple[int, int] | None = None
    light: bool | None = None
    epochs: int | None = None
    batch_size: int | None = None
    flip: bool | None = None
    masks: bool | None = None
    seed: int | None = None
    variant: str | None = None
    backbone: str | None = None
    detector: str | None = None
    pretrained: FilePath | None = None
    from_scratch: bool = False
    distill: bool = False
    device: str | None = None
    amp: bool | None = None
    image_options: ImageOptions = AS_LABELLED

    def __post_init__(self) -> None:
        check_choice('detector', self.detector or 'gfl', DETECTORS)
        for name in ('epochs', 'batch_size'):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        if self.size is not None:
            positive_ints('size', self.size, 2)
        seed = self.seed
        if seed is not None and (type(seed) is not int or not 0 <= seed < 2**31):
            raise InputError(f'seed must be a whole number from 0 to 2147483647, not {seed!r}.')
        if self.time is not None:
            _check_minutes(self.time)
        if self.time and self.epochs:
            raise InputError('--time and --epochs both set the length of training. Drop one.')
        if self.distill and self.backbone:
            raise InputError('--distill works on EViT only. Drop it, or --backbone.')
        if self.pretrained and self.from_scratch:
            raise InputError('--pretrained and --from-scratch exclude each other. Drop one.')
        if self.masks and self.detector == 'retinanet':
            raise InputError('RetinaNet predicts no masks. Drop --masks, or --detector.')
        if self.masks is False and self.detector == 'mask_rcnn':
            raise InputError('Mask R-CNN always predicts masks. Drop --no-masks, or --detector.')

    @property
    def sides(self) -> tuple[int, int] | None:
        """`size`, with the longer side first."""
        return longer_first(self.size)


def longer_first(size: tuple[int, int] | None) -> tuple[int, int] | None:
    return (max(size), min(size)) if size else None


def _check_minutes(minutes: object) -> None:
    if not isinstance(minutes, Real) or not 0 < float(minutes) < math.inf:
        raise InputError(f'time must be a number of minutes above 0, not {minutes!r}.')
