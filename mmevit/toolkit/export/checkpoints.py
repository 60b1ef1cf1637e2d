"""Write a checkpoint as ONNX."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mmengine.config import Config

from ...checkpoints.weights import Weights, load_model, load_trunk
from ...coco.metainfo import classes_in
from ...config.building import Task, build_model, normalization, task_of
from ...config.detection import scale_of
from ...config.loading import explaining_mistakes
from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.files import FilePath, atomic
from ..datasets.dataset import AllTrainedOn, Scored
from ..datasets.hashes import TrainingImages
from ..datasets.image_inputs import find_images
from ..datasets.reading import holds_labels, read_dataset
from ..inference.detector import Detector
from ..inference.images import as_rgb
from ..inference.onnx_detector import OnnxDetector
from ..inference.timing import TIMED_IMAGES, time_models
from .detector import Filters, export_detector
from .onnx_model import export_backbone, export_classifier

CALIBRATION_IMAGES = 32


@dataclass(frozen=True)
class Trial:
    """How an exported file does. `scores` is empty without labels."""

    scores: dict[str, Any]
    seconds: float  # for an image


def export_classifier_or_backbone(cfg: Config, weights: Weights, backbone: bool) -> Any:
    """A classifier, or any model's backbone."""
    task, metadata = task_of(cfg), normalization(cfg)
    with explaining_mistakes(cfg):
        model = build_model(cfg)
    if backbone:
        load_trunk(model.backbone, *weights)
        return _with_metadata(export_backbone(model.backbone), metadata)
    if task is not Task.CLASSIFICATION:
        raise InputError(f'{weights.name} is a {task.value}. Pass --backbone to export that.')
    load_model(model, *weights)
    metadata['classes'] = classes_in(weights.meta.get('dataset_meta')) or None
    if (score_thr := weights.record.get('score_thr')) is not None:
        metadata['score_thr'] = score_thr
    return _with_metadata(export_classifier(model), metadata)


def export_loaded(detector: Detector, form: str) -> Any:
    chosen, cfg = detector.selection, detector.cfg
    filters = Filters(bool(chosen.agnostic_nms), chosen.max_dets)
    exported = export_detector(detector.model, cfg, filters, form)
    metadata = detector.record() | normalization(cfg)
    # People ship this file, and nothing fine-tunes from it, so it needs no perceptual hashes.
    metadata |= TrainingImages(detector.trained_on.digests).metadata()
    metadata |= dict(
        classes=detector.classes,
        category_ids=detector.category_ids,
        score_thr=detector.score_thr,  # also the default, for programs without mmevit
        iou_thr=detector.iou_thr,
        max_dets=detector.max_dets,
        image_options=detector.image_options.given(),
        detector=cfg.model.type,
        backbone={
            k: x for k, x in cfg.model.backbone.items() if k in ('type', 'arch', 'model_name')
        },
        size=scale_of(cfg),
    )
    return _with_metadata(exported, metadata)


def _with_metadata(model: Any, metadata: Mapping[str, Any]) -> Any:
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return model


def calibration_images(data: FilePath, detector: Detector) -> list[str]:
    """Spread over the training images, so that the score comes from others."""
    if holds_labels(data):
        paths = read_dataset(data, image_options=detector.image_options).training_split().paths()
    else:
        paths = find_images([os.fspath(data)])
    return paths[:: max(len(paths) // CALIBRATION_IMAGES, 1)][:CALIBRATION_IMAGES]


def images_to_score(data: FilePath, detector: Detector) -> Scored | None:
    """None without labelled images that are new to the model."""
    if not holds_labels(data):
        return None
    dataset = read_dataset(data, image_options=detector.image_options)
    try:
        return dataset.for_scoring(None, detector.trained_on, flag=None)
    except AllTrainedOn:
        return None


def try_out(graphs: Mapping[str, Any], part: Scored | None, paths: list[str]) -> dict[str, Trial]:
    models = {name: OnnxDetector(graph.SerializeToString(), name) for name, graph in graphs.items()}
    pictures = [as_rgb(models['float'].read(path)) for path in paths[:TIMED_IMAGES]]
    seconds = time_models(models, pictures, repeats=2)
    trials = {}
    for name, model in models.items():
        scores = model.score(part.split).results.figures() if part else {}
        trials[name] = Trial(scores, seconds[name])
    if part:
        inform(str(part))
    return trials


def save_onnx(model: Any, out: FilePath) -> None:
    with atomic(out) as partial:
        partial.write_bytes(model.SerializeToString())
