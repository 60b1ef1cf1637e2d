"""Load a checkpoint as a model that a program can call."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from torch import nn

from ...checkpoints.safe_config import safe_config
from ...checkpoints.stored_config import stored_config
from ...checkpoints.weights import Weights, load_model, read_weights
from ...coco.metainfo import classes_in, merged_metainfo
from ...compat.singletons import turn
from ...config.building import Task, build_model, inference_dataset, scope_of, task_of
from ...config.loading import explaining_mistakes, load_config
from ...utils.console import outside_any_run, warn
from ...utils.errors import InputError
from ...utils.files import FilePath
from ...utils.machine import choose_device
from ...utils.modules import parts_named
from ...utils.parameters import ConfigSource
from .classifier import Classifier
from .detector import Detector
from .onnx_detector import OnnxDetector
from .predictor import Predictor
from .segmenter import Segmenter

PREDICTORS: dict[Task, type[Predictor]] = {
    Task.DETECTION: Detector,
    Task.CLASSIFICATION: Classifier,
    Task.SEGMENTATION: Segmenter,
}


def load(
    checkpoint: FilePath,
    *,
    device: str | torch.device | None = None,
    config: ConfigSource | None = None,
) -> Predictor:
    """Load a detector, a classifier or a segmenter for inference. No code in the file is run.

    Args:
        checkpoint: A file that `fit` or `train` wrote, or its URL; an exported detector; or
            'evit-tiny-coco', which is only a starting point for fine-tuning (COCO AP 8.7).
        device: A device such as 'cpu' or 'cuda:1'. By default a GPU if there is one.
        config: A config to use in place of the stored one, for a model with custom parts.

    Returns:
        A `Detector`, a `Classifier` or a `Segmenter`, depending on the file.

    Raises:
        InputError: If the file is damaged, or does not fit the config.
    """
    if Path(checkpoint).suffix.lower() == '.onnx':
        return _load_onnx(os.fspath(checkpoint), device, config)
    weights = read_weights(os.fspath(checkpoint))
    return predictor_from(weights, config_for(weights, config), config is not None, device)


def load_detector(
    checkpoint: FilePath, *, device: str | None = None, config: ConfigSource | None = None
) -> Detector:
    """Like `load`, for a caller that needs a detector."""
    model = load(checkpoint, device=device, config=config)
    if not isinstance(model, Detector):
        raise InputError(f"{checkpoint} is not a detector. Give a detector's checkpoint.")
    return model


def config_for(weights: Weights, config: ConfigSource | None) -> Config:
    """Return the user's config if there is one, and otherwise the one stored with the weights."""
    if config is not None:
        return load_config(config)
    if 'distillation' in weights.record and 'cfg' not in weights.meta:
        raise _backbone_only(weights.name)
    return stored_config(weights.meta, weights.name)


def predictor_from(
    weights: Weights, cfg: Config, is_trusted: bool, device: str | torch.device | None = None
) -> Predictor:
    """Build the model. Unless the config `is_trusted`, it may name only known parts."""
    state, meta, name = weights
    device = choose_device(device)
    if not (predictor := PREDICTORS.get(task_of(cfg))):
        raise _backbone_only(name)
    dataset = inference_dataset(cfg)
    if not is_trusted:
        cfg = safe_config(cfg, name)
    # Building draws random weights, which must not advance the caller's generator.
    with turn, outside_any_run(), explaining_mistakes(cfg), torch.random.fork_rng(devices=[]):
        model = revert_sync_batchnorm(build_model(cfg)).eval()
        load_model(model, state, meta, name)
        loaded = predictor(model.to(device), cfg, _metainfo(meta, dataset, cfg, model, name))
    loaded.adopt(weights.record)
    if weights.record.get('agnostic_nms'):
        return loaded.choosing(agnostic_nms=True)
    return loaded


def _load_onnx(path: str, device: object, config: object) -> Predictor:
    if config is not None or str(device or 'cpu') != 'cpu':
        raise InputError(f'{path} runs on the CPU and takes no config. Drop those options.')
    try:
        return OnnxDetector(Path(path).read_bytes(), path)
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Give an exported file.') from None


def _metainfo(
    meta: dict[str, Any], dataset: Mapping[str, Any], cfg: Config, model: nn.Module, name: str
) -> Mapping[str, Any]:
    """Take the class names from the checkpoint, or else from the config, or else number them."""
    if (stored := merged_metainfo(meta.get('dataset_meta'))).get('classes'):
        return stored
    heads = parts_named(model, 'head').items()
    counts = [getattr(head, 'num_classes', 0) for key, head in heads if not key.startswith('rpn')]
    count = max(filter(None, counts), default=0)
    given = merged_metainfo(dataset.get('metainfo'))
    if given.get('classes'):
        if len(given['classes']) < min(filter(None, counts), default=0):
            raise InputError(
                f'{name} has {count} classes, but the config names only {len(given["classes"])}. '
                'Correct metainfo.classes in its test dataset.'
            )
        return given
    remedy = 'Pass a config whose test dataset has metainfo=dict(classes=...).'
    if not count:
        raise InputError(f'Neither {name} nor its config names the classes. {remedy}')
    registry = import_module(f'{scope_of(cfg)}.registry').DATASETS
    registry.import_from_location()
    kind = registry.module_dict.get(str(dataset.get('type')))  # `get` would import an unknown name
    classes = classes_in(getattr(kind, 'METAINFO', None))
    if len(classes) == count:
        warn(f'{name} names no classes, so they are taken to be those of {dataset["type"]}.')
        return {'classes': classes}
    warn(f'{name} names no classes, so they are numbered from 0. {remedy}')
    return {'classes': [str(label) for label in range(count)]}


def _backbone_only(name: str) -> InputError:
    return InputError(
        f'{name} is a distilled backbone, which has no head. Train a detector from it: '
        'mmevit train CONFIG --pretrained FILE.'
    )
