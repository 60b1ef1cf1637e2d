"""Make a checkpoint into a file to ship: no optimiser, no local path, and a score threshold."""

import os
from typing import Any

import torch
from mmengine.config import Config

from ..config.loading import escape_templates
from ..config.stored import safe_config, stored_config
from ..data.labelled_images import Split, read_split
from ..data.locations import datasets
from ..evaluation.mistakes import best_f1_threshold
from ..evaluation.results_file import parse_results
from ..inference.predictor import Predictor, check_score_thr
from ..inference.records import records_for
from ..models.weights import format_record, read_weights
from ..tasks import task_of
from ..utils.console import warn
from ..utils.files import FilePath, atomic, check_not_an_input, prepare_file
from .load import load


def publish(
    checkpoint: FilePath,
    *,
    out: FilePath,
    annotations: str | None = None,
    images: str | None = None,
    score_thr: float | None = None,
) -> float | None:
    """Returns the threshold: the given one, or that with the best F1 on the validation labels."""
    check_not_an_input(out, checkpoint)
    prepare_file(out)
    model = load(checkpoint)
    _, meta, name = read_weights(os.fspath(checkpoint))
    cfg = stored_config(meta, name)
    if score_thr is not None:
        check_score_thr(score_thr)
    elif not annotations and model.tuned_score_thr is not None:
        score_thr = model.tuned_score_thr
    elif task_of(cfg).reads_coco:
        score_thr = _tuned_threshold(model, _validation_split(cfg, model, annotations, images))
    content = {
        'state_dict': {key: value.cpu() for key, value in model.model.state_dict().items()},
        'meta': {
            'cfg': escape_templates(safe_config(cfg, name).pretty_text),
            'dataset_meta': {'classes': tuple(model.classes), 'category_ids': model.category_ids},
            'mmevit': format_record(model.model.backbone) | {'score_thr': score_thr},
        },
    }
    with atomic(out) as partial:
        torch.save(content, partial)
    return score_thr


def _validation_split(
    cfg: Config, model: Predictor, annotations: str | None, images: str | None
) -> Split | None:
    if not annotations:
        dataset: Any = next(datasets(cfg, 'val'), {})
        root = dataset.get('data_root') or ''
        annotations = os.path.join(root, dataset.get('ann_file') or '')
        images = images or os.path.join(root, dataset.get('data_prefix', {}).get('img', ''))
        if not os.path.isfile(annotations):
            return None
    return read_split(annotations, images, **model.image_options)


def _tuned_threshold(model: Predictor, split: Split | None) -> float | None:
    if not split:
        warn('No validation labels are at hand, so no threshold is stored. Pass --annotations.')
        return None
    results = parse_results(records_for(model, split), 'The results', split.labels)
    if (threshold := best_f1_threshold(split.labels, results)) is None:
        warn(f'The model finds none of the objects in {split.labels.path}: no threshold is stored.')
    return threshold
