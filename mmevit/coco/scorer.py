"""COCO's average precision and recall. The metric, the API and `mmevit eval` all score here."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from pycocotools import mask as coco_mask

from ..utils.console import warn
from ..utils.errors import InputError
from .annotations import Annotations, Record, size_of
from .images import Size
from .masks import to_rle
from .values import Id

MAX_DETS = 100  # COCO's limit on the results of one class in one image
NO_LIMIT = 10**6
IOU_THRS = tuple(np.linspace(0.5, 0.95, 10))
RECALL_STEPS = 101
SIZES = ('all', 's', 'm', 'l')
# mmdet's name for each metric, with its IoU threshold and its size of object.
COLUMNS = {
    'mAP': (None, 'all'),
    'mAP_50': (0.5, 'all'),
    'mAP_75': (0.75, 'all'),
    'mAP_s': (None, 's'),
    'mAP_m': (None, 'm'),
    'mAP_l': (None, 'l'),
}
COLUMN_TITLES = ('AP', 'AP50', 'AP75', 'APS', 'APM', 'APL')


@dataclass(frozen=True)
class Rules:
    max_dets: int = MAX_DETS
    recall_at: Sequence[int] = ()  # further limits, for average recall
    iou_thrs: Sequence[float] = IOU_THRS

    @property
    def limits(self) -> list[int]:
        return sorted({self.max_dets, *self.recall_at})


COCO_RULES = Rules()


@dataclass(frozen=True)
class Scores:
    """Each metric is from 0 to 1, or None where there is no such object."""

    precision: np.ndarray  # (IoU thresholds, recall steps, classes, sizes, limits)
    recall: np.ndarray  # (IoU thresholds, classes, sizes, limits)
    rules: Rules

    def ap(self, column: str = 'mAP', label: int | None = None) -> float | None:
        iou, size = COLUMNS[column]
        limit = self.rules.limits.index(self.rules.max_dets)
        values = self.precision[..., SIZES.index(size), limit]
        if iou is not None:
            values = values[np.isclose(self.rules.iou_thrs, iou)]
        return _mean(values if label is None else values[..., label])

    def ar(self, limit: int, size: str = 'all') -> float | None:
        return _mean(self.recall[..., SIZES.index(size), self.rules.limits.index(limit)])


def _mean(values: np.ndarray) -> float | None:
    defined = values[values >= 0]
    return round(float(defined.mean()), 12) if defined.size else None  # COCO divides by n + 2e-16


def score(
    labels: Annotations,
    results: Sequence[Record],
    kind: str,
    classes: Sequence[str],
    rules: Rules = COCO_RULES,
    images: Collection[Id] | None = None,
) -> Scores:
    """Score results against labels, without changing either.

    Args:
        results: Each with the keys `image_id` and `category_id`, a `score`, and a `bbox` or an
            RLE `segmentation`.
        kind: 'bbox', 'segm', or 'proposal' for boxes of any class.
        classes: The classes to score, in the order in which `Scores` holds them.
        images: The keys of the images to score, if not all.
    """
    positions = labels.cat2label(classes)
    check_labelled(labels, positions, masks=kind == 'segm')
    # Numbered from 1 in the order of their ids, by which COCO breaks ties.
    keys = sorted(set(images or labels.images), key=lambda key: (isinstance(key, str), key))
    numbers = {key: number for number, key in enumerate(keys, start=1)}
    sizes = _image_sizes(labels, results)

    def renumbered(records: Sequence[Record], are_results: bool) -> list[Record]:
        return [
            _shape(record, kind, sizes[record['image_id']], are_results)
            | dict(image_id=numbers[record['image_id']], category_id=label + 1)
            for record in records
            if record['image_id'] in numbers
            and (label := positions.get(record['category_id'])) is not None
        ]

    truth, found = renumbered(labels.annotations, False), renumbered(results, True)
    _warn_of_a_chosen_limit(labels, truth, rules.max_dets)
    image_records = {
        numbers[key]: dict(id=numbers[key], width=sizes[key][0], height=sizes[key][1])
        for key in keys
    }
    truth_by_label, found_by_label = _by_label(truth, kind), _by_label(found, kind)

    # A class at a time, on the images that have it: the library keeps a cell for every pair.
    shape = (1 if kind == 'proposal' else len(classes), len(SIZES), len(rules.limits))
    precision = np.full((len(rules.iou_thrs), RECALL_STEPS, *shape), -1.0)
    recall = np.full((len(rules.iou_thrs), *shape), -1.0)
    for label, own_truth in truth_by_label.items():
        curves = _evaluate(own_truth, found_by_label[label], image_records, kind, rules)
        precision[:, :, label] = curves['precision'][:, :, 0]
        recall[:, label] = curves['recall'][:, 0]
    return Scores(precision, recall, rules)


def _by_label(records: Sequence[Record], kind: str) -> dict[int, list[Record]]:
    """Group the records by class. Proposals are all of one class."""
    groups = defaultdict(list)
    for record in records:
        groups[0 if kind == 'proposal' else record['category_id'] - 1].append(record)
    return groups


def _evaluate(
    truth: list[Record],
    found: list[Record],
    images: Mapping[int, Record],
    kind: str,
    rules: Rules,
) -> dict[str, np.ndarray]:
    used = {
        key: sorted({record[key] for record in truth + found})
        for key in ('image_id', 'category_id')
    }
    common = dict(
        images=[images[number] for number in used['image_id']],
        categories=[dict(id=number, name=str(number)) for number in used['category_id']],
    )
    evaluation = COCOeval_faster(
        _indexed(common, truth), _indexed(common, found), 'segm' if kind == 'segm' else 'bbox'
    )
    evaluation.params.maxDets = rules.limits
    evaluation.params.iouThrs = np.array(rules.iou_thrs)
    evaluation.params.useCats = int(kind != 'proposal')
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval


def results_that_count(labels: Annotations) -> int:
    """Return COCO's limit, or no limit if even perfect results would exceed it."""
    return MAX_DETS if _most_of_one_class(labels.annotations) <= MAX_DETS else NO_LIMIT


def _most_of_one_class(annotations: Sequence[Record]) -> int:
    """Return the highest number of objects of one class in any one image."""
    counts = Counter((a['image_id'], a['category_id']) for a in annotations if not a['iscrowd'])
    return max(counts.values(), default=0)


def check_labelled(labels: Annotations, positions: Mapping[Id, int], masks: bool) -> None:
    """Refuse labels against which the classes in `positions` cannot be scored."""
    if any('neg_category_ids' in image for image in labels.images.values()):
        raise InputError(
            f'{labels.path} is an LVIS file, whose images are not labelled for every class. '
            "COCO's rules would count those objects as false positives. Use mmdet's LVISMetric."
        )
    scored = [a for a in labels.annotations if a['category_id'] in positions]
    if not scored:
        raise InputError(
            f'{labels.path} has no labels to score against. '
            'To write results without scoring, run tools/test.py with --coco-results PREFIX.'
        )
    if all(annotation['iscrowd'] for annotation in scored):
        raise InputError(
            f'Every label in {labels.path} is a crowd, which is neither trained on nor scored. '
            'Set iscrowd to 0 on single objects.'
        )
    if masks and (bare := [a for a in scored if not a['segmentation']]):
        raise InputError(
            f'{labels.path} has {len(bare)} annotation(s) with no segmentation, the first in '
            f'{labels.images[bare[0]["image_id"]]["file_name"]}. Add masks, or score boxes only.'
        )


def _image_sizes(labels: Annotations, results: Sequence[Record]) -> dict[Id, Size]:
    """Return the stated sizes, or else those of the results' masks. Boxes need none."""
    shown = {r['image_id']: r['segmentation']['size'][::-1] for r in results if 'segmentation' in r}
    return {key: size_of(image) or shown.get(key, (1, 1)) for key, image in labels.images.items()}


def _shape(record: Record, kind: str, size: Size, is_result: bool) -> Record:
    shape: Record = {'bbox': list(record['bbox'])}
    if kind == 'segm':
        shape['segmentation'] = dict(to_rle(record['segmentation'], size))
    if not is_result:
        return shape | {'area': record['area'], 'iscrowd': record['iscrowd']}
    _, _, width, height = record['bbox']
    area = coco_mask.area(shape['segmentation']) if kind == 'segm' else width * height
    return shape | {'area': float(area), 'iscrowd': 0, 'score': float(record['score'])}


def _indexed(common: Record, annotations: list[Record]) -> COCO:
    numbered = [annotation | {'id': i} for i, annotation in enumerate(annotations, start=1)]
    return COCO(common | {'annotations': numbered})


def _warn_of_a_chosen_limit(labels: Annotations, truth: list[Record], max_dets: int) -> None:
    if (most := _most_of_one_class(truth)) > max_dets:
        warn(
            f'{labels.path} has up to {most} objects of one class in an image, but only the best '
            f'{max_dets} results count, so even perfect ones score low. Raise the limit: '
            f'--max-dets {most}, or max_dets={most} in the evaluator.'
        )
