"""The choices from which a config is written, and their defaults."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from mmdet.datasets import CocoDataset

from ...coco.annotations import Annotations
from ...coco.images import Size
from ...coco.metainfo import match_names
from ...coco.options import AS_LABELLED, ImageOptions
from ...models.variants import BY_NAME, Variant
from ..datasets.disjoint_splits import trained_classes

ITERATIONS = 3000  # of a default schedule
MIN_EPOCHS = 12
MAX_EPOCHS_PRETRAINED_HEAD, MAX_EPOCHS_NEW_HEAD = 60, 300
LARGE_INPUT = 640 * 640  # pixels, above which the default batch is smaller


@dataclass(frozen=True)
class Recipe:
    """None leaves a choice open, for `plan` to make."""

    detector: str
    variant: Variant = BY_NAME['tiny']
    weights: str | None = None  # that training starts from
    size: Size | None = None
    epochs: int | None = None
    light: bool | None = None
    image_options: ImageOptions = AS_LABELLED
    batch_size: int | None = None
    flip: bool | None = None
    masks: bool = False
    seed: int | None = None
    backbone: str | None = None  # timm/NAME, in place of the variant
    # These follow from the weights, the backbone or the machine.
    whole_model: dict[str, Any] | None = field(default=None, compare=False)  # the weights' config
    channels: list[int] | None = field(default=None, compare=False)
    workers: int | None = field(default=None, compare=False)

    @property
    def sides(self) -> Size:
        """`size`, once it is chosen."""
        assert self.size
        return self.size

    def with_defaults(self, train: Annotations, size: Size) -> 'Recipe':
        """The recipe at this input size, with the default batch size, epochs and flip."""
        batch_size = self.batch_size or (4 if math.prod(size) <= LARGE_INPUT else 2)
        steps = math.ceil(len(train.images) / batch_size)
        most = MAX_EPOCHS_NEW_HEAD if self.whole_model is None else MAX_EPOCHS_PRETRAINED_HEAD
        epochs = self.epochs or min(max(round(ITERATIONS / steps), MIN_EPOCHS), most)
        flip = is_flip_safe(trained_classes(train)) if self.flip is None else self.flip
        return replace(self, size=size, epochs=epochs, batch_size=batch_size, flip=flip)


def is_flip_safe(classes: tuple[str, ...]) -> bool:
    """Whether a mirrored object is known to keep its class, as it is for COCO's classes."""
    return all(match_names(classes, CocoDataset.METAINFO['classes']))
