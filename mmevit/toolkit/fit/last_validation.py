"""Reuse the detections of training's last validation, so that the report needs no second pass."""

from itertools import islice
from pathlib import Path

import numpy as np

from ...coco.annotations import Record
from ...coco.files import read_json
from ...coco.records import read_coco
from ..datasets.split import Split
from ..inference.detector import Detector
from ..inference.records import Predicted, records_for
from ..scoring.results_file import category_ids_for
from .folder import FitFolder

SAMPLE = 6  # images that the model predicts again, to time it and to check the saved detections


def last_validation(folder: FitFolder, model: Detector, val: Split) -> Predicted | None:
    """The saved detections under the split's own ids, or None if the model would give others."""
    files = [Path(f'{folder.detections}.{kind}.json') for kind in ('segm', 'bbox')]
    if not (file := next(filter(Path.exists, files), None)):
        return None
    saved = read_coco(folder.ann_file('val'))  # which may number the images and classes anew
    categories = category_ids_for(saved, model.classes)
    if not saved.categories.keys() >= set(categories):  # the metric drops such a class's results
        return None
    images = dict(zip(saved.images, val.labels.images.values(), strict=True))
    classes = dict(zip(categories, category_ids_for(val.labels, model.classes), strict=True))
    records = [
        each
        | dict(image_id=images[each['image_id']]['id'], category_id=classes[each['category_id']])
        for each in read_json(file)
    ]

    sample = val.subset(list(islice(val.labels.images, SAMPLE)))
    again = records_for(model, sample)
    ids = {image['id'] for image in sample.labels.images.values()}
    if not _are_same(again.records, [each for each in records if each['image_id'] in ids]):
        return None
    return again._replace(records=records)


def _are_same(first: list[Record], second: list[Record]) -> bool:
    """False for no detections, which prove nothing."""
    if not first or len(first) != len(second):
        return False
    ours, theirs = (
        sorted([each['score'], *each['bbox']] for each in side) for side in (first, second)
    )
    return np.allclose(ours, theirs)
