"""The choices that decide which objects a detector reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from ...utils.errors import InputError, check_choice, check_positive, first_few, positive_ints
from ...utils.parameters import Fraction, Positive, Sides


@dataclass(frozen=True)
class Selection:
    """None leaves a choice to the model.

    Attributes:
        agnostic_nms: Of overlapping boxes keep the best, even if their classes differ. By default
            as the model stores it.
        iou_thr: Boxes overlap if their IoU is above this. By default the model's own.
        classes: The names of the classes to report. By default all.
        max_dets: The most objects to report in an image. By default the model's own limit.
        size: The longer and the shorter side to fit images into. By default as in training.
    """

    agnostic_nms: bool | None = None
    iou_thr: Fraction | None = None
    classes: Sequence[str] | None = None
    max_dets: Positive | None = None
    size: Sides | None = None

    def __post_init__(self) -> None:
        check_choice('agnostic_nms', self.agnostic_nms, (None, False, True))
        iou_thr: object = self.iou_thr
        if iou_thr is not None and not (isinstance(iou_thr, Real) and 0 <= float(iou_thr) <= 1):
            raise InputError(f'iou_thr must be from 0 to 1, not {iou_thr!r}.')
        if self.max_dets is not None:
            check_positive('max_dets', self.max_dets)
        if self.size is not None:
            positive_ints('size', self.size, 2)

    def given(self) -> dict[str, Any]:
        """As the keywords of a model's call."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def updated(self, **choices: Any) -> 'Selection':
        return replace(self, **{key: x for key, x in choices.items() if x is not None})

    def labels_among(self, names: Sequence[str]) -> list[int]:
        """The positions of the chosen classes in a model's `names`."""
        if self.classes is None:
            return list(range(len(names)))
        chosen = [self.classes] if isinstance(self.classes, str) else list(self.classes)
        labels = []
        for wanted in chosen:
            exact = [i for i, name in enumerate(names) if name == wanted]
            alike = [i for i, name in enumerate(names) if name.casefold() == str(wanted).casefold()]
            if not alike:
                raise InputError(
                    f'The model has no class {wanted!r}. Choose from {first_few(names, 100)}.'
                )
            labels += exact or alike
        return labels
