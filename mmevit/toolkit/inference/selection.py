"""The options that decide which detections a detector reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from ...utils.errors import InputError, check_choice, check_positive, first_few, positive_ints


@dataclass(frozen=True)
class Selection:
    """The detector arguments of `Predictor.__call__`. None keeps the model's own setting."""

    agnostic_nms: bool | None = None
    iou_thr: float | None = None
    classes: Sequence[str] | None = None
    max_dets: int | None = None
    size: tuple[int, int] | None = None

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
        """Return those that are set, as keyword arguments."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def updated(self, **choices: Any) -> 'Selection':
        return replace(self, **{key: x for key, x in choices.items() if x is not None})

    def labels_among(self, names: Sequence[str]) -> list[int]:
        """Return the positions of the chosen classes in a model's `names`."""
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
