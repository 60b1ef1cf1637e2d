"""Predictions as the records of a COCO results file."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...coco.annotations import Record, size_of
from ...coco.labelled_images import reader_for
from ...utils.console import progress
from ..datasets.split import Split
from ..scoring.results_file import category_ids_for
from .predictor import Predictor
from .results import Prediction


def coco_records(found: Prediction, category_ids: Sequence[Any], **fields: Any) -> list[Record]:
    """Return the COCO results of one image. A class whose id is None is left out."""
    return [
        fields
        | dict(score=float(found.scores[i]), **found.coco_fields(i))
        | dict(category_id=category_ids[label], category_name=str(found.names[i]))
        for i, label in enumerate(found.labels)
        if category_ids[label] is not None
    ]


class Predicted(NamedTuple):
    records: list[Record]
    seconds: float  # per image, including its decoding


def records_for(model: Predictor, split: Split, category_ids: Sequence[Any] = ()) -> Predicted:
    """Predict on a split's images, and return COCO results with the split's ids."""
    labels, records, start = split.labels, [], time.perf_counter()
    reader = reader_for(labels, model.image_options)
    category_ids = category_ids or category_ids_for(labels, model.classes)
    for image in progress(list(labels.images.values()), 'Predicting'):
        path = split.path_of(image)
        (found,) = model.run([model.prepare(model.read(path, reader, size_of(image)), path)])
        records += coco_records(found, category_ids, image_id=image['id'])
    return Predicted(records, (time.perf_counter() - start) / len(labels.images))
