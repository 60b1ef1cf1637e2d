"""Write a checkpoint as ONNX."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mmengine.config import Config

from ..analysis.benchmark import TIMED_PICTURES, time_models
from ..config.building import build_model, normalisation
from ..config.detection import scale_of
from ..config.loading import explaining_mistakes, load_config
from ..config.stored import safe_config, stored_config
from ..data.data_set import AllLearnt, holds_labels, read_data_set
from ..data.image_inputs import find_images
from ..data.metainfo import classes_in
from ..export.detector import Filters, export_detector
from ..export.int8 import quantise
from ..export.onnx_model import check_installed, export_backbone, export_classifier
from ..inference.detector import Detector
from ..inference.onnx_detector import OnnxDetector
from ..inference.pictures import as_rgb
from ..models.weights import Weights, load_model, load_trunk, read_weights
from ..tasks import CLASSIFICATION, DETECTION, task_of
from ..utils.errors import InputError
from ..utils.files import FilePath, atomic
from ..utils.outputs import ONNX, Outputs
from ..utils.parameters import Existing, File, Fraction, Positive, Size
from .load import load

CALIBRATION_PICTURES = 32


@dataclass(frozen=True)
class Trial:
    """How an exported file does. `scores` is empty without labels."""

    scores: dict[str, Any]
    seconds: float  # for a picture


@dataclass(frozen=True)
class Exported:
    trials: dict[str, Trial]  # 'float' and 'int8', if it was quantised


def export(
    config: str | None,
    checkpoint: Existing | None = None,
    *,
    out: File,
    form: Literal['picture', 'tensors'] | None = None,
    int8: Existing | None = None,
    agnostic_nms: bool | None = None,
    iou_thr: Fraction | None = None,
    classes: Sequence[str] | None = None,
    max_dets: Positive | None = None,
    size: Size | None = None,
    backbone: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> Exported:
    """Export a detector, a classifier or a backbone to ONNX, and check it against PyTorch.

    Args:
        config: A config. Leave it out to use the one in the checkpoint.
        checkpoint: A checkpoint file, or evit-tiny-coco.
        out: The ONNX file to write.
        form: What a detector's file takes: a picture as it is, which is the default, or a batch
            of prepared tensors.
        int8: A folder of pictures to calibrate 8-bit weights on. With labels, the AP is shown.
        agnostic_nms: Of overlapping boxes keep the best, even if their classes differ. By default
            as the model stores it.
        iou_thr: Boxes overlap if their IoU is above this. By default the model's own.
        classes: The names of the classes to report. By default all.
        max_dets: The most objects to report in a picture. By default the model's own limit.
        size: The longer and the shorter side to fit pictures into. By default as in training.
        backbone: Export the backbone alone.
        cfg_options: Config entries to override.
    """
    if checkpoint is None:  # the one file given is the checkpoint
        config, checkpoint = None, config
    checkpoint = str(checkpoint)
    check_installed()
    Outputs(config, checkpoint).claim(out, ONNX)
    weights = read_weights(checkpoint)
    source = config or safe_config(stored_config(weights.meta, checkpoint), checkpoint)
    cfg = load_config(source, cfg_options)

    choices = dict(
        agnostic_nms=agnostic_nms, iou_thr=iou_thr, classes=classes, max_dets=max_dets, size=size
    )
    if backbone or task_of(cfg) is not DETECTION:
        given = choices | dict(int8=int8, form=form)
        if asked := [name.replace('_', '-') for name, x in given.items() if x is not None]:
            raise InputError(f'--{asked[0]} needs a whole detector. Drop that flag.')
        _save(_export_network(cfg, weights, backbone), out)
        return Exported({})
    if form == 'tensors' and (int8 or size):
        raise InputError(f'--{"int8" if int8 else "size"} needs --form picture. Drop one.')

    detector: Any = load(checkpoint, device='cpu', config=cfg).choosing(**choices)
    calibration = _calibration_pictures(int8, detector) if int8 else []
    exported, trials = _export_detector(detector, form or 'picture'), {}
    if int8:
        quantised = quantise(exported, (as_rgb(detector.read(path)) for path in calibration))
        trials = _try_out({'float': exported, 'int8': quantised}, int8, calibration)
        exported = quantised
    _save(exported, out)
    return Exported(trials)


def _export_network(cfg: Config, weights: Weights, backbone: bool) -> Any:
    """A classifier, or any model's backbone."""
    task, notes = task_of(cfg), normalisation(cfg)
    with explaining_mistakes(cfg):
        model: Any = build_model(cfg)
    if backbone:
        load_trunk(model.backbone, *weights)
        return _with_notes(export_backbone(model.backbone), notes)
    if task is not CLASSIFICATION:
        raise InputError(f'{weights.name} is a {task.noun}. Pass --backbone to export that.')
    load_model(model, *weights)
    notes['classes'] = classes_in(weights.meta.get('dataset_meta')) or None
    if (score_thr := weights.record.get('score_thr')) is not None:
        notes['score_thr'] = score_thr
    return _with_notes(export_classifier(model), notes)


def _export_detector(detector: Detector, form: str) -> Any:
    chosen, cfg = detector.selection, detector.cfg
    filters = Filters(bool(chosen.agnostic_nms), chosen.max_dets)
    exported = export_detector(detector.model, cfg, filters, form)
    notes = detector.record() | normalisation(cfg)
    notes |= dict(
        classes=detector.classes,
        category_ids=detector.category_ids,
        score_thr=detector.score_thr,  # also the default, for programs without mmevit
        iou_thr=detector.iou_thr,
        max_dets=detector.max_dets,
        image_options=detector.image_options,
        detector=cfg.model.type,
        backbone={
            k: x for k, x in cfg.model.backbone.items() if k in ('type', 'arch', 'model_name')
        },
        size=scale_of(cfg),
    )
    return _with_notes(exported, notes)


def _with_notes(model: Any, notes: Mapping[str, Any]) -> Any:
    for key, value in notes.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return model


def _calibration_pictures(data: FilePath, detector: Detector) -> list[str]:
    """Spread over the training pictures, so that the score comes from others."""
    if holds_labels(data):
        paths = read_data_set(data, **detector.image_options).training_split().paths()
    else:
        paths = find_images([os.fspath(data)])
    return paths[:: max(len(paths) // CALIBRATION_PICTURES, 1)][:CALIBRATION_PICTURES]


def _try_out(graphs: Mapping[str, Any], data: FilePath, paths: list[str]) -> dict[str, Trial]:
    models = {name: OnnxDetector(graph.SerializeToString(), name) for name, graph in graphs.items()}
    pictures = [as_rgb(models['float'].read(path)) for path in paths[:TIMED_PICTURES]]
    seconds = time_models(models, pictures, repeats=2)
    return {name: Trial(_scores(model, data), seconds[name]) for name, model in models.items()}


def _scores(model: Detector, data: FilePath) -> dict[str, Any]:
    """Empty without labelled pictures that are new to the model."""
    try:
        return model.evaluate(data) if holds_labels(data) else {}
    except AllLearnt:
        return {}


def _save(model: Any, out: FilePath) -> None:
    with atomic(out) as partial:
        partial.write_bytes(model.SerializeToString())
