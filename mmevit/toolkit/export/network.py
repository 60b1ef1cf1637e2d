"""Export a classifier or a backbone, which torch can trace as a whole."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.config import Config
from torch import Tensor, nn

from ...checkpoints.weights import Weights, load_backbone, load_model
from ...coco.metainfo import classes_in
from ...config.building import Task, build_model, normalization, task_of
from ...config.loading import explaining_mistakes
from ...utils.console import inform
from ...utils.errors import InputError
from .checking import CHECKED_SHAPE, CHECKING, TOLERANCE, mismatch
from .onnx_model import IMAGE_AXES, TRACED_SHAPE, random_images, run_onnx, trace, with_metadata


def export_classifier_or_backbone(cfg: Config, weights: Weights, backbone: bool) -> Any:
    """Return the ONNX model of a classifier or, with `backbone`, of any model's backbone."""
    task, metadata = task_of(cfg), normalization(cfg)
    with explaining_mistakes(cfg):
        model = build_model(cfg)
    if backbone:
        load_backbone(model.backbone, *weights)
        return with_metadata(export_backbone(model.backbone), metadata)
    if task is not Task.CLASSIFICATION:
        raise InputError(f'{weights.name} is a {task.value}. Pass --backbone to export that part.')
    load_model(model, *weights)
    metadata['classes'] = classes_in(weights.meta.get('dataset_meta')) or None
    if (score_thr := weights.record.get('score_thr')) is not None:
        metadata['score_thr'] = score_thr
    return with_metadata(export_network(model, model.backbone.in_channels, ['logits']), metadata)


def export_backbone(backbone: Any) -> Any:
    names = [f'stride{stride}' for stride in backbone.out_strides]
    return export_network(backbone, backbone.in_channels, names)


def export_network(network: nn.Module, channels: int, outputs: Sequence[str]) -> Any:
    """Trace a network for any batch size and image size, and check it against PyTorch."""
    inform('Tracing the network.')
    example = random_images(TRACED_SHAPE, channels)
    model = trace(network, {'images': (example, IMAGE_AXES)}, outputs)
    inform(CHECKING)
    images = random_images(CHECKED_SHAPE, channels)
    with torch.no_grad():
        expected = network(images)
    expected = [expected] if isinstance(expected, Tensor) else expected
    for name, ours, theirs in zip(outputs, run_onnx(model, images=images), expected, strict=True):
        scale = max(1.0, float(theirs.abs().max()))
        if ours.shape != theirs.shape or not (ours - theirs).abs().max() <= TOLERANCE * scale:
            raise mismatch(name)
    return model
