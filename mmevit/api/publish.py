"""Make a checkpoint into a file to ship: no optimiser, no local path, and a score threshold."""

import os
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..config.loading import escape_templates, load_config
from ..config.stored import safe_config, stored_config
from ..data.data_set import AllLearnt, Scored, read_data_set
from ..data.labelled_images import Split
from ..data.labels.label_set import Record
from ..data.locations import datasets
from ..evaluation.matching import match
from ..evaluation.results_file import parse_results
from ..inference.onnx_detector import OnnxDetector
from ..inference.predictor import Predictor, check_score_thr
from ..inference.records import records_for
from ..models.weights import format_record, read_weights, save_torch
from ..tasks import task_of
from ..utils.console import inform, warn
from ..utils.errors import InputError
from ..utils.files import FilePath
from ..utils.outputs import NOTHING, PUBLISHED, Outputs
from ..utils.parameters import Existing, File, Folder, Fraction
from .load import load


def publish(
    checkpoint: Existing,
    *,
    out: File,
    config: File | None = None,
    annotations: Existing | None = None,
    images: Folder | None = None,
    split: str | None = None,
    score_thr: Fraction | None = None,
) -> float | None:
    """Make a checkpoint into a small file to ship, with the score threshold of the best F1.

    Args:
        checkpoint: A checkpoint of a detector or a classifier.
        out: The .pth file to write.
        config: A config to use in place of the one stored in the checkpoint.
        annotations: A labelled set in any format, to tune on. By default the run's validation.
        images: The folder of its pictures, if it is not found.
        split: Its split to tune on. By default val.
        score_thr: Store this threshold, and tune none.

    Returns:
        The threshold that is stored, if any.
    """
    if split and not annotations:
        raise InputError('--split chooses among the splits of --annotations. Give that too.')
    is_fitted = Path(out).name == 'model.pth' and Path(out).with_name('report.json').exists()
    Outputs(checkpoint, config, annotations).claim(out, NOTHING if is_fitted else PUBLISHED)
    model = load(checkpoint, config=config)
    if isinstance(model, OnnxDetector):
        raise InputError(f'{checkpoint} is ready to ship as it is. Give a .pth checkpoint.')
    _, meta, name = read_weights(os.fspath(checkpoint))
    cfg = load_config(config) if config else stored_config(meta, name)
    if score_thr is not None:
        check_score_thr(score_thr)
        model.adopt(model.record() | dict(score_thr=score_thr, threshold_source='stored'))
    elif task_of(cfg).reads_coco and (annotations or model.threshold_source == 'default'):
        if part := _validation_split(cfg, model, annotations, images, split):
            store_tuned(model, best_threshold(part.split, records_for(model, part.split).records))
            inform(str(part))
        else:
            warn('No held-out labels are at hand, so no threshold is stored. Pass --annotations.')
    save_published(model, safe_config(cfg, name), out)
    return model.record()['score_thr']


def store_tuned(model: Predictor, score_thr: float | None) -> None:
    """With None, where nothing was found to tune on, the model has the default again."""
    model.score_thr = type(model).score_thr if score_thr is None else score_thr
    model.threshold_source = 'default' if score_thr is None else 'validation'


def save_published(model: Predictor, cfg: Config, out: FilePath) -> None:
    record = format_record(model.model.backbone) | model.record()
    content = {
        'state_dict': {key: value.cpu() for key, value in model.model.state_dict().items()},
        'meta': {
            'cfg': escape_templates(cfg.pretty_text),
            'dataset_meta': {'classes': tuple(model.classes), 'category_ids': model.category_ids},
            'mmevit': record,
        },
    }
    save_torch(content, out)


def best_threshold(split: Split, records: list[Record]) -> float | None:
    """The one with the best F1."""
    matches = match(split.labels, parse_results(records, 'The results', split.labels))
    if (threshold := matches.best_f1_threshold()) is None:
        warn(f'The model finds none of the objects in {split.labels.path}: no threshold is stored.')
    return threshold


def _validation_split(
    cfg: Config,
    model: Predictor,
    annotations: FilePath | None,
    images: FilePath | None,
    split: str | None,
) -> Scored | None:
    is_the_runs = not annotations
    if not annotations:
        dataset: Any = next(datasets(cfg, 'val'), {})
        root = dataset.get('data_root') or ''
        annotations = os.path.join(root, dataset.get('ann_file') or '')
        images = images or os.path.join(root, dataset.get('data_prefix', {}).get('img', ''))
        if not os.path.isfile(annotations):
            return None
    data = read_data_set(annotations, images, **model.image_options)
    data.report()
    try:
        return data.for_scoring(split, model.trained_on)
    except AllLearnt:
        if is_the_runs:
            return None
        raise
