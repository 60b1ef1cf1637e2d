"""Strip a checkpoint for sharing: no optimizer state, no local paths, and a score threshold."""

import copy
import os
from collections.abc import Mapping
from typing import Any

from mmengine.config import Config

from ...checkpoints.saving import save_torch
from ...checkpoints.weights import format_record
from ...config.loading import escape_templates
from ...config.locations import datasets
from ...utils.console import warn
from ...utils.files import FilePath
from ..datasets.dataset import AllTrainedOn, Scored
from ..datasets.reading import read_dataset
from .detector import Detector, SplitScore
from .predictor import Predictor


def store_tuned(model: Predictor, score: SplitScore) -> None:
    """Give the model the threshold with the best F1, or the default if it finds nothing."""
    if (score_thr := score.best_threshold()) is None:
        path = score.split.labels.path
        warn(f'The model finds none of the objects in {path}: no threshold is stored.')
    model.score_thr = type(model).score_thr if score_thr is None else score_thr
    model.threshold_source = 'default' if score_thr is None else 'validation'


def save_published(model: Predictor, cfg: Config, out: FilePath) -> None:
    """Save the weights with `cfg`, which `safe_config` has already stripped."""
    dataset_meta: dict[str, Any] = dict(
        classes=tuple(model.classes), category_ids=model.category_ids
    )
    if isinstance(model, Detector):
        cfg = _for_mmdet_apis(cfg)
        dataset_meta['palette'] = 'random'  # COCO's has only 80 colors
    record = format_record(model.model.backbone) | model.record()
    content = {
        'state_dict': {key: value.cpu() for key, value in model.model.state_dict().items()},
        'meta': {
            'cfg': escape_templates(cfg.pretty_text),
            'dataset_meta': dataset_meta,
            'mmevit': record,
        },
    }
    save_torch(content, out)


def _for_mmdet_apis(cfg: Config) -> Config:
    """Add what mmdet's `DetInferencer` builds besides the model: a dataset and a visualizer."""
    cfg = copy.deepcopy(cfg)
    cfg.test_dataloader.dataset.update(type='EViTCocoDataset', metainfo=dict(palette=None))
    cfg.visualizer = dict(type='DetLocalVisualizer', name='visualizer')
    return cfg


def validation_split(
    cfg: Config,
    model: Predictor,
    annotations: FilePath | None,
    images: FilePath | None,
    split: str | None,
) -> Scored | None:
    """Return the split to tune the threshold on, or None if the run's own is not available."""
    is_from_config = not annotations
    if not annotations:
        dataset: Mapping[str, Any] = next(datasets(cfg, 'val'), {})
        root = dataset.get('data_root') or ''
        annotations = os.path.join(root, dataset.get('ann_file') or '')
        images = images or os.path.join(root, dataset.get('data_prefix', {}).get('img', ''))
        if not os.path.isfile(annotations):
            return None
    data = read_dataset(annotations, images, image_options=model.image_options)
    data.report()
    try:
        return data.for_scoring(split, model.trained_on)
    except AllTrainedOn:
        if is_from_config:
            return None
        raise
