"""mmdet's CocoMetric, with checked and repaired annotations."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from mmdet.evaluation import CocoMetric, eval_recalls
from mmdet.registry import METRICS
from mmengine import fileio

from ..utils.console import inform, percent, table, warn
from ..utils.errors import InputError, check_choice, check_positive
from ..utils.files import write_text
from .annotations import Annotations, Record
from .masks import as_text
from .metainfo import classes_in
from .paths import fold, parts_of
from .records import read_coco
from .scorer import (
    COLUMN_TITLES,
    COLUMNS,
    MAX_DETS,
    Rules,
    Scores,
    check_labelled,
    results_that_count,
    score,
)
from .values import Id, id_key

# mmdet's names for average recall, with the place in `proposal_nums` and the size of each.
RECALLS = {
    'AR@100': (0, 'all'),
    'AR@300': (1, 'all'),
    'AR@1000': (-1, 'all'),
    'AR_s@1000': (-1, 's'),
    'AR_m@1000': (-1, 'm'),
    'AR_l@1000': (-1, 'l'),
}


@METRICS.register_module(force=True)  # replaces the stand-in that plugin.py registers
class EViTCocoMetric(CocoMetric):
    """Takes the arguments of CocoMetric. Result files keep the user's image and category ids.

    Args:
        max_dets: How many results of one class in one image count for AP. By default COCO's 100
            if `proposal_nums` holds that, and else the largest of those. All count if the
            labels have more objects than that.
    """

    def __init__(
        self, ann_file: str | None = None, *args: Any, max_dets: int | None = None, **options: Any
    ) -> None:
        super().__init__(None, *args, **options)
        is_chosen = max_dets is not None
        if max_dets is None:
            max_dets = MAX_DETS if MAX_DETS in self.proposal_nums else max(self.proposal_nums)
        check_positive('max_dets', max_dets)
        for item in self.metric_items or ():
            check_choice('metric_items', item, [*COLUMNS, *RECALLS])
        self.rules = Rules(max_dets, sorted(self.proposal_nums), list(self.iou_thrs))
        self.labels: Annotations | None = None
        if ann_file:
            with fileio.get_local_path(ann_file, self.backend_args) as path:
                self.labels = read_coco(path)
            self.labels.report()
            if not is_chosen and (needed := results_that_count(self.labels)) > MAX_DETS:
                self.rules = replace(self.rules, max_dets=needed)
            self.format_only |= bool(self.outfile_prefix and not self.labels.annotations)

    @property
    def classes(self) -> tuple[str, ...]:
        return classes_in(self.dataset_meta)

    def check(self, samples: Iterable[Record]) -> None:
        """Refuse what could not be scored. The runner asks before the model has run."""
        if not (labels := self.labels):
            return
        positions = labels.cat2label(self.classes)
        if not self.format_only:
            check_labelled(labels, positions, masks='segm' in self.metrics)
        names = {key: _parts(image['file_name']) for key, image in labels.images.items()}
        listed, seen = set(names.values()), set()
        for sample in samples:
            key, path = id_key(sample['img_id']), sample.get('img_path')
            is_listed = key in names and (not path or _is_named(path, names[key], listed))
            if not is_listed or key in seen:
                raise InputError(
                    f"The evaluator reads {labels.path}, which does not list the loader's image "
                    f'{path} alone under id {sample["img_id"]!r}. Give the evaluator and the '
                    'dataset the same ann_file. To validate on two files, merge them into one.'
                )
            seen.add(key)

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            # mmdet asks for the labels whenever it did not open their file itself.
            super().process(data_batch, [sample | {'instances': []} if self.labels else sample])
            self.results[-1][0]['img_path'] = sample.get('img_path')

    def compute_metrics(self, results: list) -> dict[str, float]:
        truths, predictions = zip(*results, strict=True)
        self.check(truths)
        labels = self.labels or self._labels_in(truths)
        categories = labels.match_classes(self.classes)
        found = {'bbox': _coco_results(labels, categories, predictions, masks=False)}
        if 'masks' in predictions[0]:
            found['segm'] = _coco_results(labels, categories, predictions, masks=True)
        if self.outfile_prefix:
            for kind, records in found.items():
                write_text(f'{self.outfile_prefix}.{kind}.json', json.dumps(records))
        if self.format_only:
            return {}
        if 'segm' in self.metrics and 'segm' not in found:
            raise InputError("The model predicts no masks. Remove 'segm' from the evaluator.")
        if len(results) < len(labels.images):
            warn(f'Scoring {len(results)} of the {len(labels.images)} images in {labels.path}.')

        images = [id_key(truth['img_id']) for truth in truths]
        values: dict[str, float] = {}
        for kind in self.metrics:
            if kind == 'proposal_fast':
                values |= self._fast_recall(labels, images, predictions)
                continue
            records = [
                record | {key: id_key(record[key]) for key in ('image_id', 'category_id')}
                for record in found['segm' if kind == 'segm' else 'bbox']
            ]
            scores = score(labels, records, kind, self.classes, self.rules, images)
            values |= self._metrics(scores, kind)
        return values

    def _labels_in(self, truths: Sequence[Record]) -> Annotations:
        """With no ann_file, the samples carry their own labels."""
        with tempfile.TemporaryDirectory() as folder:
            path = self.gt_to_coco_json(truths, f'{folder}/samples')
            content = fileio.load(path)
            for image in content['images']:
                image['file_name'] = str(image['id'])
            fileio.dump(content, path)
            return read_coco(path)

    def _metrics(self, scores: Scores, kind: str) -> dict[str, float]:
        """Return the metrics under mmdet's keys, with its rounding and its -1 for no objects."""

        def value_of(item: str) -> float:
            if item in COLUMNS:
                value = scores.ap(item)
            else:
                place, size = RECALLS[item]
                value = scores.ar(self.rules.recall_at[place], size)
            return -1.0 if value is None else round(value, 3)

        if kind == 'proposal':
            return {item: value_of(item) for item in self.metric_items or RECALLS}
        values = self._by_class(scores, kind) if self.classwise else {}
        return values | {f'{kind}_{item}': value_of(item) for item in self.metric_items or COLUMNS}

    def _by_class(self, scores: Scores, kind: str) -> dict[str, float]:
        rows = {
            name: [scores.ap(column, label) for column in COLUMNS]
            for label, name in enumerate(self.classes)
        }
        cells = [[name, *map(percent, row)] for name, row in rows.items()]
        inform('By class:\n' + table([kind, *COLUMN_TITLES], cells))
        return {
            f'{name}_precision': np.nan if ap is None else round(ap, 3)
            for name, (ap, *_) in rows.items()
        }

    def _fast_recall(
        self, labels: Annotations, images: list[Id], predictions: Sequence[Record]
    ) -> dict[str, float]:
        """Return mmdet's own recall of proposals, which is not COCO's."""
        boxes: dict[Id, list] = {key: [] for key in labels.images}
        for annotation in labels.annotations:
            if not annotation['iscrowd'] and not annotation.get('ignore'):
                x, y, width, height = annotation['bbox']
                boxes[annotation['image_id']].append([x, y, x + width, y + height])
        truth = [np.array(boxes[key], np.float32).reshape(-1, 4) for key in images]
        found = [prediction['bboxes'] for prediction in predictions]
        recalls = eval_recalls(truth, found, self.proposal_nums, self.iou_thrs, logger='silent')
        return {f'AR@{n}': r for n, r in zip(self.proposal_nums, recalls.mean(1), strict=True)}


def _parts(path: str) -> tuple[str, ...]:
    return tuple(parts_of(fold(path)))


def _is_named(path: str, name: tuple[str, ...], listed: set[tuple[str, ...]]) -> bool:
    """Whether `path` is the image of this file name, and not that of another listed name."""
    parts = _parts(path)
    endings = {parts[start:] for start in range(len(parts))}
    # The dataset may have found the image without the leading folders of its name.
    return name in endings or (name[-1:] in endings and not endings & listed)


def _coco_results(
    labels: Annotations, categories: list[Record | None], predictions: Sequence[Record], masks: bool
) -> list[Record]:
    records = []
    for prediction in predictions:
        image = labels.images[id_key(prediction['img_id'])]
        scores = prediction['mask_scores' if masks and 'mask_scores' in prediction else 'scores']
        for i, (x1, y1, x2, y2) in enumerate(prediction['bboxes'].tolist()):
            if category := categories[prediction['labels'][i]]:
                record = dict(image_id=image['id'], bbox=[x1, y1, x2 - x1, y2 - y1])
                record |= dict(score=float(scores[i]), category_id=category['id'])
                if masks:
                    record['segmentation'] = as_text(prediction['masks'][i])
                records.append(record)
    return records
