"""Make a checkpoint into a file to ship: no optimiser, no local path, and a score threshold."""

import os
from typing import Any

from mmengine.config import Config

from ..config.loading import escape_templates, load_config
from ..config.stored import safe_config, stored_config
from ..data.data_set import holds_labels, read_data_set
from ..data.labelled_images import Split
from ..data.labels.label_set import Record
from ..data.locations import datasets
from ..evaluation.matching import match
from ..evaluation.results_file import parse_results
from ..inference.detector import Detector
from ..inference.onnx_detector import OnnxDetector
from ..inference.predictor import Predictor, check_score_thr
from ..inference.records import records_for
from ..models.weights import format_record, read_weights, save_torch
from ..tasks import task_of
from ..utils.console import warn
from ..utils.errors import InputError
from ..utils.files import FilePath, check_not_an_input, prepare_file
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
    check_not_an_input(out, checkpoint, config or '', annotations or '')
    if os.path.exists(out) and holds_labels(out):
        raise InputError(f'{out} exists, and may hold labels. Give --out a name that ends in .pth.')
    prepare_file(out)
    model = load(checkpoint, config=config)
    if isinstance(model, OnnxDetector):
        raise InputError(f'{checkpoint} is ready to ship as it is. Give a .pth checkpoint.')
    _, meta, name = read_weights(os.fspath(checkpoint))
    cfg = load_config(config) if config else stored_config(meta, name)
    if score_thr is not None:
        check_score_thr(score_thr)
    elif not annotations and model.tuned_score_thr is not None:
        score_thr = model.tuned_score_thr
    elif task_of(cfg).reads_coco:
        if labelled := _validation_split(cfg, model, annotations, images, split):
            score_thr = best_f1(labelled, records_for(model, labelled).records)[1]
        else:
            warn('No validation labels are at hand, so no threshold is stored. Pass --annotations.')
    save_published(model, safe_config(cfg, name), out, score_thr)
    return score_thr


def save_published(model: Predictor, cfg: Config, out: FilePath, score_thr: float | None) -> None:
    record = format_record(model.model.backbone) | {'score_thr': score_thr}
    if isinstance(model, Detector) and model.selection.agnostic_nms:
        record['agnostic_nms'] = True
    content = {
        'state_dict': {key: value.cpu() for key, value in model.model.state_dict().items()},
        'meta': {
            'cfg': escape_templates(cfg.pretty_text),
            'dataset_meta': {'classes': tuple(model.classes), 'category_ids': model.category_ids},
            'mmevit': record,
        },
    }
    save_torch(content, out)


def best_f1(split: Split, records: list[Record]) -> tuple[float, float | None]:
    """The best F1 that any threshold gives, and that threshold."""
    matches = match(split.labels, parse_results(records, 'The results', split.labels))
    if (threshold := matches.best_f1_threshold()) is None:
        warn(f'The model finds none of the objects in {split.labels.path}: no threshold is stored.')
        return 0.0, None
    return matches.above(threshold).f1(), threshold


def _validation_split(
    cfg: Config,
    model: Predictor,
    annotations: FilePath | None,
    images: FilePath | None,
    split: str | None,
) -> Split | None:
    if not annotations:
        dataset: Any = next(datasets(cfg, 'val'), {})
        root = dataset.get('data_root') or ''
        annotations = os.path.join(root, dataset.get('ann_file') or '')
        images = images or os.path.join(root, dataset.get('data_prefix', {}).get('img', ''))
        if not os.path.isfile(annotations):
            return None
    data = read_data_set(annotations, images, **model.image_options)
    data.report()
    return data.split(split)
