"""What a model finds in a picture, as plain arrays."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from ..visualize.detections import draw_captions, draw_objects, draw_regions

Self = TypeVar('Self', bound='Prediction')


@dataclass(frozen=True, eq=False)
class Prediction:
    """A classifier's top classes, by falling score.

    Attributes:
        picture: The pixels that the model was given: (H, W, 3), RGB, upright.
        scores: (N,), from 0 to 1.
        labels: (N,), positions in the model's `classes`.
        names: (N,), the names at those positions.
    """

    picture: np.ndarray = field(repr=False)
    scores: np.ndarray
    labels: np.ndarray
    names: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def draw(self, scale: float = 1.0) -> Image.Image:
        """The picture with the results on it, at `scale` times its size."""
        return draw_captions(self.picture, self.labels.tolist(), self._captions(), scale)

    def _captions(self) -> list[str]:
        return [f'{name} {score:.2f}' for name, score in zip(self.names, self.scores, strict=True)]

    def above(self: Self, score_thr: float) -> Self:
        """The results with at least this score."""
        count = int((self.scores >= score_thr).sum())
        return replace(self, **{name: rows[:count] for name, rows in self._rows().items()})

    def _rows(self) -> dict[str, Any]:
        return {'scores': self.scores, 'labels': self.labels, 'names': self.names}

    def coco_fields(self, index: int) -> dict[str, Any]:
        """A result's fields in a COCO results file, beside its class and its score."""
        return {}


@dataclass(frozen=True, eq=False)
class Detections(Prediction):
    """The objects in a picture, by falling score.

    Attributes:
        boxes: (N, 4), as x1, y1, x2, y2 in the picture's pixels.
        rles: Each mask as COCO's run-length encoding, or None from a model without masks.
    """

    boxes: np.ndarray
    rles: list[dict[str, Any]] | None = field(repr=False)

    @cached_property
    def masks(self) -> np.ndarray | None:
        """(N, H, W) of bool, or None. They are made when asked for, as they can be large."""
        if self.rles is None:
            return None
        masks = np.empty((len(self), *self.picture.shape[:2]), bool)
        for mask, rle in zip(masks, self.rles, strict=True):
            mask[:] = coco_mask.decode(rle)
        return masks

    def draw(self, scale: float = 1.0) -> Image.Image:
        labels = self.labels.tolist()
        return draw_objects(self.picture, self.boxes, labels, self._captions(), self.rles, scale)

    def _rows(self) -> dict[str, Any]:
        masks = {} if self.rles is None else {'rles': self.rles}
        return {**super()._rows(), 'boxes': self.boxes, **masks}

    def coco_fields(self, index: int) -> dict[str, Any]:
        x1, y1, x2, y2 = self.boxes[index].tolist()
        mask = {} if self.rles is None else {'segmentation': self.rles[index]}
        return {'bbox': [x1, y1, x2 - x1, y2 - y1], **mask}


@dataclass(frozen=True, eq=False)
class Segmentation(Prediction):
    """The classes in a picture, by falling score. A score is the mean over the class's pixels.

    Attributes:
        label_map: (H, W), each pixel's position in the model's `classes`. No threshold changes it.
        rles: Each class's pixels as COCO's run-length encoding.
    """

    label_map: np.ndarray = field(repr=False)
    rles: list[dict[str, Any]] = field(repr=False)

    def draw(self, scale: float = 1.0) -> Image.Image:
        labels = self.labels.tolist()
        return draw_regions(self.picture, self.label_map, labels, self._captions(), scale)

    def _rows(self) -> dict[str, Any]:
        return {**super()._rows(), 'rles': self.rles}

    def coco_fields(self, index: int) -> dict[str, Any]:
        return {'segmentation': self.rles[index]}
