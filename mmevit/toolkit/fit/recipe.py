"""The choices from which a config is written, and how those that are left open are made."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...checkpoints.pretrained import PREFIX, PRETRAINED_DETECTOR
from ...coco.annotations import Annotations
from ...coco.images import Size
from ...coco.options import AS_LABELLED, ImageOptions
from ...models.variants import BY_NAME, Variant
from .data_profile import least_size, size_for_objects, typical_size

ITERATIONS = 3000  # what a default schedule aims at
SMALLEST_SIDE = 192  # the longer one, when the size gives way


class Epochs(NamedTuple):
    enough: int  # with little time, the size gives way before the schedule falls below this
    fewest: int  # by default
    most: int


FROM_A_BACKBONE, FROM_A_DETECTOR = Epochs(16, 12, 300), Epochs(8, 12, 60)

# Work is counted in training passes of EViT-Tiny over an image of UNIT pixels.
UNIT = 50_000
ATTENTION_SHARE = 0.15  # of that, which grows with the square of the pixels
BOUNDED_FROM = 1.5  # units of pixels: from there on, 300 keys keep it linear
FROZEN_SHARE = 0.2  # of the backbone's work, which a frozen stem and first stage save
# By detector and `light`: the head's work for each UNIT of pixels, and for each image.
HEAD_WORK = {
    ('gfl', True): (0.3, 0.0),
    ('gfl', False): (0.3, 0.0),
    ('retinanet', True): (0.3, 0.0),
    ('retinanet', False): (2.0, 0.0),
    ('mask_rcnn', True): (0.5, 1.0),
    ('mask_rcnn', False): (2.0, 20.0),
}


@dataclass(frozen=True)
class Recipe:
    """None leaves a choice open, for `completed_for` to make."""

    detector: str
    variant: Variant = BY_NAME['tiny']
    weights: str | None = None  # that training starts from
    size: Size | None = None
    epochs: int | None = None
    light: bool | None = None
    pictures: ImageOptions = AS_LABELLED
    batch_size: int | None = None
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

    @property
    def is_own_model(self) -> bool:
        """Whether it goes on from a whole detector of the user's, and not from the ready one."""
        return bool(self.whole_model) and self.weights != PREFIX + PRETRAINED_DETECTOR

    @property
    def freezes_first_stage(self) -> bool:
        """When time is short: pretrained edges and colors serve as they are."""
        return bool(self.light and self.weights and not self.backbone)

    @property
    def usual_epochs(self) -> Epochs:
        return FROM_A_BACKBONE if self.whole_model is None else FROM_A_DETECTOR

    @property
    def bounds_keys(self) -> bool:
        """A user's own model keeps what it has."""
        if self.whole_model and self.is_own_model:
            return bool(self.whole_model['backbone'].get('max_keys'))
        return self.variant.network == 'EViT' and not self.backbone

    def completed_for(self, train: Annotations, work: float | None = None) -> 'Recipe':
        """With `work`, the size and the head leave room for enough epochs within it."""
        least = None if self.size else least_size(train)
        recipe = replace(self, size=self.size or max(typical_size(train), least or (0, 0)))
        if work is not None:
            if least:
                recipe = replace(recipe, size=max(size_for_objects(train), least))
            recipe = _shrunk_to_fit(recipe, work / len(train.images), least)
        long, short = recipe.sides
        batch_size = self.batch_size or (4 if long * short <= 640 * 640 else 2)
        steps = math.ceil(len(train.images) / batch_size)
        usual = self.usual_epochs
        epochs = self.epochs or min(max(round(ITERATIONS / steps), usual.fewest), usual.most)
        return replace(recipe, epochs=epochs, batch_size=batch_size, light=bool(recipe.light))

    def work(self) -> float:
        """Of training on one image."""
        area = math.prod(self.sides) / UNIT
        keys = min(area, BOUNDED_FROM) if self.bounds_keys else area
        backbone = area * (1 - ATTENTION_SHARE + ATTENTION_SHARE * keys)
        if self.freezes_first_stage:
            backbone *= 1 - FROZEN_SHARE
        by_area, by_image = HEAD_WORK[self.detector, bool(self.light)]
        return backbone * self.variant.relative_cost + by_area * area + by_image


def _shrunk_to_fit(recipe: Recipe, work_an_image: float, least: Size | None) -> Recipe:
    """With a light head and a smaller size, as far as needed. A `least` of None keeps the size."""
    allowed = work_an_image / recipe.usual_epochs.enough
    if recipe.light is None:  # a longer schedule gains more than a wider head
        recipe = replace(recipe, light=replace(recipe, light=False).work() > allowed / 4)
    if not least:
        return recipe
    long, short = recipe.sides
    for side in range(long // 32 * 32, max(SMALLEST_SIDE, least[0]) - 1, -32):
        if recipe.work() <= allowed:
            break
        recipe = replace(recipe, size=(side, max(round(short * side / long), 1)))
    return recipe
