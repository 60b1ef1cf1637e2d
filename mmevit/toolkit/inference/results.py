"""A model's predictions for one image, as plain arrays."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from ...utils.errors import InputError
from ..datasets.drawing import draw_captions, draw_objects, draw_regions, legible_scale
from ..datasets.polygons import outline

Self = TypeVar('Self', bound='Prediction')
SHOWN = 5  # classes in a repr


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """A classifier's top classes, highest score first.

    Attributes:
        picture: The pixels that the model was given: (H, W, 3), RGB, upright.
        scores: (N,), from 0 to 1.
        labels: (N,), positions in the model's `classes`.
        names: (N,), the names at those positions.
        path: The image's file, if it came from one.
    """

    picture: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    names: np.ndarray
    path: str | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self: Self, index: Any) -> Self:
        """Select results by a mask, a slice, or one or more positions."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        chosen: dict[str, Any] = {
            name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
            for name, column in self._columns().items()
        }
        return replace(self, **chosen)

    def __repr__(self) -> str:
        height, width = self.picture.shape[:2]
        parts = self._summary()
        if len(parts) > SHOWN:
            parts = [*parts[:SHOWN], '...']
        listed = ', '.join(parts) or 'nothing'
        return f'{type(self).__name__}({listed}, in {width}x{height})'

    def _summary(self) -> list[str]:
        return self._captions()

    def _repr_jpeg_(self) -> bytes:
        """Return the drawing that Jupyter displays."""
        file = BytesIO()
        self.draw(legible_scale(self.picture)).save(file, 'JPEG', quality=90)
        return file.getvalue()

    def counts(self) -> dict[str, int]:
        """Count the results of each class, the most common first."""
        return dict(Counter(self.names.tolist()).most_common())

    def to_dict(self) -> dict[str, list]:
        """Return plain lists with an entry for each result, for JSON or pandas."""
        return {
            k: list(x) if isinstance(x, list) else x.tolist() for k, x in self._columns().items()
        }

    def draw(self, scale: float = 1.0) -> Image.Image:
        """Return the image with the results drawn on it, at `scale` times its size."""
        return draw_captions(self.picture, self.labels.tolist(), self._captions(), scale)

    def _captions(self) -> list[str]:
        return [f'{name} {score:.2f}' for name, score in zip(self.names, self.scores, strict=True)]

    def above(self: Self, score_thr: float) -> Self:
        """Return the results with at least this score."""
        return self[self.scores >= score_thr]

    def _columns(self) -> dict[str, Any]:
        return {'scores': self.scores, 'labels': self.labels, 'names': self.names}

    def coco_fields(self, index: int) -> dict[str, Any]:
        """Return a result's fields in a COCO results file, other than its class and score."""
        return {}


@dataclass(frozen=True, eq=False, repr=False)
class Detections(Prediction):
    """The objects in an image, highest score first.

    Attributes:
        boxes: (N, 4), as x1, y1, x2, y2 in the image's pixels.
        rles: Each mask as COCO's run-length encoding, or None from a model without masks.
    """

    boxes: np.ndarray
    rles: list[dict[str, Any]] | None

    @cached_property
    def masks(self) -> np.ndarray | None:
        """(N, H, W) of bool, or None. They are decoded on first use, as they can be large."""
        if self.rles is None:
            return None
        masks = np.empty((len(self), *self.picture.shape[:2]), bool)
        for mask, rle in zip(masks, self.rles, strict=True):
            mask[:] = coco_mask.decode(rle)
        return masks

    @cached_property
    def polygons(self) -> list[np.ndarray] | None:
        """Each mask's outline as (points, 2) of x and y, or None."""
        return None if self.rles is None else [outline(rle) for rle in self.rles]

    def crops(self) -> list[Image.Image]:
        """Return the part of the image in each box."""
        image = Image.fromarray(self.picture)
        return [
            image.crop((math.floor(x1), math.floor(y1), math.ceil(x2), math.ceil(y2)))
            for x1, y1, x2, y2 in self.boxes.tolist()
        ]

    def to_supervision(self) -> Any:
        """Convert to `supervision.Detections`, for its trackers, zones and annotators."""
        try:
            import supervision
        except ImportError:
            raise InputError(
                'supervision is not installed. Run `pip install supervision`.'
            ) from None
        return supervision.Detections(
            xyxy=self.boxes,
            mask=self.masks,
            confidence=self.scores,
            class_id=self.labels,
            data={'class_name': self.names},
        )

    def draw(self, scale: float = 1.0) -> Image.Image:
        labels = self.labels.tolist()
        legend = dict(zip(labels, self.names.tolist(), strict=True))
        captions = self._captions()
        return draw_objects(self.picture, self.boxes, labels, captions, self.rles, scale, legend)

    def _summary(self) -> list[str]:
        return [f'{count} {name}' for name, count in self.counts().items()]

    def _columns(self) -> dict[str, Any]:
        masks = {} if self.rles is None else {'rles': self.rles}
        return {**super()._columns(), 'boxes': self.boxes, **masks}

    def coco_fields(self, index: int) -> dict[str, Any]:
        x1, y1, x2, y2 = self.boxes[index].tolist()
        mask = {} if self.rles is None else {'segmentation': self.rles[index]}
        return {'bbox': [x1, y1, x2 - x1, y2 - y1], **mask}


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Prediction):
    """The classes in an image, highest score first. A score is the mean over the class's pixels.

    Attributes:
        label_map: (H, W), each pixel's position in the model's `classes`. No threshold changes it.
        rles: Each class's pixels as COCO's run-length encoding.
    """

    label_map: np.ndarray
    rles: list[dict[str, Any]]

    def draw(self, scale: float = 1.0) -> Image.Image:
        labels = self.labels.tolist()
        return draw_regions(self.picture, self.label_map, labels, self._captions(), scale)

    def _columns(self) -> dict[str, Any]:
        return {**super()._columns(), 'rles': self.rles}

    def coco_fields(self, index: int) -> dict[str, Any]:
        return {'segmentation': self.rles[index]}
