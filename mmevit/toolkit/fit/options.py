"""What a user asks of `fit`."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Annotated

from ...coco.options import ImageOptions
from ...models.variants import VariantName
from ...utils.errors import InputError, check_choice, check_positive, positive_ints
from ...utils.parameters import File, Flag, Folder, LabelFormat, Positive, Sides

DETECTORS = {'gfl': 'GFL', 'retinanet': 'RetinaNet', 'mask_rcnn': 'MaskRCNN'}  # and mmdet's types
DetectorName = Annotated[str, Flag(choices=tuple(DETECTORS))]


@dataclass(frozen=True)
class FitOptions:
    """None leaves a choice to `fit`.

    Attributes:
        images: The folder of the images, if it is not found.
        split: The split to train on. By default train.
        format: Which labels to read, where the folder holds several kinds.
        time: The minutes that training may take. By default 30 on a CPU, and no limit on a GPU.
        size: The sides to fit the images into. By default their own, or what the time allows.
        light: Freeze the first stage, and make a new head narrow. By default when time is short.
        epochs: How long to train. By default suited to the number of images and the time.
        batch_size: The images in a step. By default 4, and 2 at a large size.
        seed: For the fresh weights, the order and the augmentation. By default 0.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        backbone: One of timm's models in place of EViT, to compare the two.
        detector: GFL or RetinaNet for boxes, or Mask R-CNN for masks too. By default the GFL
            that comes with mmevit, or that of `pretrained`; on a bare backbone RetinaNet.
        pretrained: An earlier model to go on from, or weights for the backbone. By default
            evit-tiny-coco, which comes with mmevit.
        from_scratch: Start from random weights.
        distill: First distil the backbone further, on the training images.
        device: Such as cpu or cuda:1. By default the best one.
        amp: Use mixed precision. By default where the device gains by it.
    """

    images: Folder | None = None
    split: str | None = None
    format: LabelFormat | None = None
    time: Annotated[float, Flag(type=float, metavar='MINUTES')] | None = None
    size: Sides | None = None
    light: bool | None = None
    epochs: Positive | None = None
    batch_size: Positive | None = None
    seed: int | None = None
    variant: VariantName | None = None
    backbone: Annotated[str, Flag(metavar='timm/NAME')] | None = None
    detector: DetectorName | None = None
    pretrained: File | None = None
    from_scratch: bool = False
    distill: bool = False
    device: str | None = None
    amp: bool | None = None
    pictures: ImageOptions = field(default_factory=ImageOptions)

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

    @property
    def sides(self) -> tuple[int, int] | None:
        """`size`, with the longer side first."""
        return longer_first(self.size)


def longer_first(size: tuple[int, int] | None) -> tuple[int, int] | None:
    return (max(size), min(size)) if size else None


def _check_minutes(minutes: object) -> None:
    if not isinstance(minutes, Real) or not 0 < float(minutes) < math.inf:
        raise InputError(f'time must be a number of minutes above 0, not {minutes!r}.')
