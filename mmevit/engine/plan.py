"""A few lines on what a run is about to do."""

from typing import Any

import torch
from mmengine.device import get_device
from mmengine.runner import IterBasedTrainLoop

from ..accelerate.device import describe_device, warn_if_bf16_is_emulated
from ..data.metainfo import merged_metainfo
from ..models.distiller import EViTDistiller
from ..models.pyramid import Pyramid
from ..models.weights import identify
from ..utils.errors import first_few
from .parts import autocast_dtype
from .preflight import classes_of


def announce(runner: Any, loop: Any, weights: str, is_mixed: bool) -> None:
    half = 'bf16' if autocast_dtype(runner.cfg) == torch.bfloat16 else 'fp16'
    precision = half if is_mixed else 'fp32'
    ranks = f', {runner.world_size} processes' if runner.world_size > 1 else ''
    lines = {
        'Model': _describe_model(runner.bare_model),
        'Data': _describe_data(loop),
        'Device': describe_device(get_device()) + ranks,
        'Precision': precision,
        'Weights': weights,
        'Log': runner.logger.log_file,
    }
    for title, text in lines.items():
        runner.logger.info(f'{title:10}{text}')
    if precision == 'bf16':
        warn_if_bf16_is_emulated(get_device())


def _describe_model(model: Any) -> str:
    backbone = getattr(model, 'backbone', None)
    name = (
        identify(model.state_dict()) if isinstance(backbone, Pyramid) else type(backbone).__name__
    )
    parameters = sum(parameter.numel() for parameter in model.parameters())
    text = f'{type(model).__name__} on {name}, {parameters / 1e6:.1f} M parameters'
    return f'{text}, taught by {model.teacher.name}' if isinstance(model, EViTDistiller) else text


def _describe_data(loop: Any) -> str:
    dataset = loop.dataloader.dataset
    text = f'{len(dataset)} samples in {len(loop.dataloader)} batches'
    if classes := classes_of(dataset):
        text += f', {len(classes)} class(es): {first_few(classes)}'
    if pictures := merged_metainfo(getattr(dataset, 'metainfo', None)).get('pictures'):
        text += f', drawn from {pictures} pictures'
    if hasattr(loop, 'max_iters'):
        epochs = '' if isinstance(loop, IterBasedTrainLoop) else f'{loop.max_epochs} epoch(s), '
        text += f'; {epochs}{loop.max_iters} iterations'
    return text
