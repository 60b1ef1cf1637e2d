"""Hand a COCO file to pycocotools in the one form that it scores correctly."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from mmdet.datasets.api_wrappers import COCO, COCOeval

from ...errors import InputError
from .file import CocoFile, Record, size_of
from .masks import to_rle
from .values import Id

COLUMNS = ('mAP', 'mAP_50', 'mAP_75', 'mAP_s', 'mAP_m', 'mAP_l')


def image_numbers(coco: CocoFile) -> dict[Id, int]:
    """Number the images from 1 in the order of their ids, by which pycocotools breaks ties."""
    keys = sorted(coco.images, key=lambda key: (isinstance(key, str), key))
    return {key: number for number, key in enumerate(keys, start=1)}


def check_labelled(coco: CocoFile, labels: Mapping[Id, int], masks: bool) -> None:
    scored = [a for a in coco.annotations if a['category_id'] in labels]
    if not scored:
        raise InputError(
            f'{coco.path} has no labels to score against. '
            'To write results without scoring, run tools/test.py with --coco-results PREFIX.'
        )
    if masks and (bare := [a for a in scored if not a['segmentation']]):
        raise InputError(
            f'{coco.path} has {len(bare)} annotation(s) with no segmentation, the first in '
            f'{coco.images[bare[0]["image_id"]]["file_name"]}. Add masks, or score boxes only.'
        )


def ground_truth(coco: CocoFile, classes: Sequence[str], masks: bool) -> COCO:
    """The labels with every id a number from 1. A category's is its position in `classes`."""
    labels, numbers = coco.labels(classes), image_numbers(coco)
    annotations = []
    for record in coco.annotations:
        if (label := labels.get(record['category_id'])) is None:
            continue
        annotation = dict(record, image_id=numbers[record['image_id']], category_id=label + 1)
        # Where no size is known, no mask was predicted either.
        if masks and (size := size_of(coco.images[record['image_id']])):
            annotation['segmentation'] = to_rle(record['segmentation'], size)
        elif masks:
            annotation['segmentation'] = to_rle([], (1, 1))
        annotations.append(annotation)
    images = [coco.images[key] | {'id': number} for key, number in numbers.items()]
    categories = [{'id': i, 'name': name} for i, name in enumerate(classes, start=1)]
    return _indexed(images, categories, annotations)


def _indexed(images: list[Record], categories: list[Record], annotations: list[Record]) -> COCO:
    api = COCO()
    numbered = [annotation | {'id': i} for i, annotation in enumerate(annotations, start=1)]
    api.dataset = dict(info={}, images=images, categories=categories, annotations=numbered)
    with redirect_stdout(io.StringIO()):
        api.createIndex()
    return api


def score(coco: CocoFile, results: list[Record], kind: str) -> dict[str, Any]:
    """COCO's 'bbox' or 'segm' AP of parsed results, overall and by class. None: no such object."""
    classes = list(coco.class_counts())
    labels, numbers = coco.labels(classes), image_numbers(coco)
    check_labelled(coco, labels, masks=kind == 'segm')
    truth = ground_truth(coco, classes, masks=kind == 'segm')
    field = 'bbox' if kind == 'bbox' else 'segmentation'
    found = [
        {
            'image_id': numbers[result['image_id']],
            'category_id': labels[result['category_id']] + 1,
            'score': result['score'],
            field: result[field],  # alone, or masks would be sorted into sizes by their boxes
        }
        for result in results
    ]
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, truth.loadRes(found) if found else COCO(), kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    # (IoU thresholds, recall steps, classes), for all sizes and 100 detections an image
    precision = evaluation.eval['precision'][..., 0, -1]
    return {
        **{f'{kind}_{c}': _defined(v) for c, v in zip(COLUMNS, evaluation.stats, strict=False)},
        f'{kind}_mAP_per_class': {
            name: _defined(precision[..., i].mean()) for i, name in enumerate(classes)
        },
    }


def _defined(value: np.floating) -> float | None:
    return None if value < 0 else round(float(value), 12)  # pycocotools divides by n + 2e-16
