"""mmdet's CocoMetric, on the tolerant reader."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.evaluation import CocoMetric
from mmdet.registry import METRICS
from mmengine import fileio

from ...errors import InputError
from ...output import warn
from .file import CocoFile, Record
from .reader import read_coco
from .scoring import COLUMNS, check_labelled, ground_truth, image_numbers
from .values import id_key


@METRICS.register_module()
class EViTCocoMetric(CocoMetric):
    """Takes the arguments of CocoMetric. Result files keep the user's image and category ids."""

    outfile_prefix: str | None

    def __init__(self, ann_file: str | None = None, *args: Any, **options: Any) -> None:
        super().__init__(None, *args, **options)
        self.iou_thrs: np.ndarray = np.array(self.iou_thrs)  # a list fails under numpy 2
        self.coco: CocoFile | None = None
        if ann_file:
            with fileio.get_local_path(ann_file, self.backend_args) as path:
                self.coco = read_coco(path)
            self.coco.report()
            self.format_only |= bool(self.outfile_prefix and not self.coco.annotations)

    def check(self, samples: Iterable[Record]) -> None:
        """Refuse now what could not be scored after the model has run."""
        if not self.coco:
            return
        labels = self.coco.labels(self.dataset_meta['classes'])
        if not self.format_only:
            check_labelled(self.coco, labels, masks='segm' in self.metrics)
        for sample in samples:
            _image_of(self.coco, sample)

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        if not self.coco:
            return super().process(data_batch, data_samples)
        # mmdet asks for this key whenever it did not open the file itself.
        super().process(data_batch, [sample | {'instances': []} for sample in data_samples])
        for sample, (truth, _) in zip(
            data_samples, self.results[-len(data_samples) :], strict=True
        ):
            truth['img_path'] = sample.get('img_path')

    def compute_metrics(self, results: list) -> dict[str, float]:
        if not (coco := self.coco):
            return super().compute_metrics(results)
        self.check([])
        for truth, prediction in results:
            image = _image_of(coco, truth)
            image.update(width=truth['width'], height=truth['height'])
            prediction['img_id'] = image['id']
        if self.outfile_prefix:
            self._write_results(
                coco, self.outfile_prefix, [prediction for _, prediction in results]
            )
        if self.format_only:
            return {}
        if len(results) < len(coco.images):
            warn(f'Scoring {len(results)} of the {len(coco.images)} images in {coco.path}.')
        return self._score(coco, results)

    def _write_results(self, coco: CocoFile, prefix: str, predictions: list[Record]) -> None:
        self.cat_ids = [c and c['id'] for c in coco.match_classes(self.dataset_meta['classes'])]
        Path(prefix).parent.mkdir(parents=True, exist_ok=True)
        for path in set(self.results2json(predictions, prefix).values()):
            if None in self.cat_ids:
                fileio.dump([r for r in fileio.load(path) if r['category_id'] is not None], path)

    def _score(self, coco: CocoFile, results: list) -> dict[str, float]:
        classes, numbers = self.dataset_meta['classes'], image_numbers(coco)
        results = [(t, p | {'img_id': numbers[id_key(p['img_id'])]}) for t, p in results]
        self._coco_api = ground_truth(coco, classes, masks='segm' in self.metrics)
        self.cat_ids = list(range(1, len(classes) + 1))
        self.img_ids = [prediction['img_id'] for _, prediction in results]
        prefix, self.outfile_prefix = self.outfile_prefix, None  # these ids are not the user's
        try:
            scores = super().compute_metrics(results)
        finally:
            self.outfile_prefix = prefix
        # With no detections mmdet reports nothing, and `save_best` then fails.
        kinds = [kind for kind in self.metrics if kind in ('bbox', 'segm')]
        return scores or {
            f'{k}_{item}': 0.0 for k in kinds for item in self.metric_items or COLUMNS
        }


def _image_of(coco: CocoFile, sample: Record) -> Record:
    image, path = coco.images.get(id_key(sample['img_id'])), sample.get('img_path')
    if not image or (path and os.path.basename(path) != os.path.basename(image['file_name'])):
        raise InputError(
            f"The evaluator reads {coco.path}, which does not list the loader's image {path} under "
            f'id {sample["img_id"]!r}. Give the evaluator and the dataset the same ann_file.'
        )
    return image
