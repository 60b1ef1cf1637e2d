"""The header of a run's log, which says what is about to run, and the out-of-memory advice."""

import os
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.runner import IterBasedTrainLoop

from ..checkpoints.pretrained import is_a_name
from ..checkpoints.weights import identify
from ..coco.metainfo import merged_metainfo
from ..config.building import Task, main_model, task_of
from ..config.locations import data_sources, datasets
from ..models.base import EViTBase
from ..utils.errors import InputError, first_few
from ..utils.machine import describe_device, warn_if_bf16_is_emulated
from . import precision
from .backbones import RANDOM, StartingWeights, main_backbone
from .effective_batch import batch_size_of, describe_batch, effective_batch_size, follows_recipe
from .optimizer import each_wrapper
from .parts import autocast_dtype
from .preflight import classes_of


def log_header(runner: Any, loop: Any, weights: StartingWeights, is_mixed: bool) -> None:
    half = 'bf16' if autocast_dtype(runner.cfg) == torch.bfloat16 else 'fp16'
    dtype = half if is_mixed else 'fp32'
    ranks = f', {runner.world_size} processes' if runner.world_size > 1 else ''
    split = 'train' if runner.is_training else 'test'
    lines = {
        'Model': _describe_model(runner.bare_model, runner.cfg),
        'Data': _describe_data(loop),
        'Size': _describe_size(runner.cfg, split),
        'Batch': runner.is_training and describe_batch(runner),
        'Optimizer': runner.is_training and _describe_optimizer(runner),
        'Device': describe_device(get_device(), runner.world_size) + ranks,
        'Precision': dtype,
        'Weights': weights.description,
        'Paper': runner.is_training and _differences_from_the_paper(runner, weights),
        'Log': runner.logger.log_file,
    }
    for title, text in lines.items():
        if text:
            runner.logger.info(f'{title:10}{text}')
    if dtype == 'bf16':
        warn_if_bf16_is_emulated(get_device())


def _describe_model(model: Any, cfg: Any) -> str:
    backbone = main_backbone(model).module
    is_evit = isinstance(backbone, EViTBase)
    name = identify(backbone.state_dict(prefix='backbone.')) if is_evit else type(backbone).__name__
    parameters = sum(parameter.numel() for parameter in model.parameters())
    text = f'{type(model).__name__} on {name}, {parameters / 1e6:.1f} M parameters'
    return (
        f'{text}, distilled from {model.teacher.name}'
        if task_of(cfg) is Task.DISTILLATION
        else text
    )


def _describe_data(loop: Any) -> str:
    dataset = loop.dataloader.dataset
    text = f'{len(dataset)} samples in {len(loop.dataloader)} batches'
    if classes := classes_of(dataset):
        text += f', {len(classes)} class(es): {first_few(classes)}'
    if images := merged_metainfo(getattr(dataset, 'metainfo', None)).get('pictures'):
        text += f', drawn from {images} images'
    if hasattr(loop, 'max_iters'):
        epochs = '' if isinstance(loop, IterBasedTrainLoop) else f'{loop.max_epochs} epoch(s), '
        text += f'; {epochs}{loop.max_iters} iterations'
    return text


def _describe_size(cfg: Any, split: str) -> str:
    """Describe the image size that the pipeline's last resize or crop gives."""
    sizes = [
        size
        for dataset in datasets(cfg, split)
        for step in dataset.get('pipeline') or ()
        for size in _sizes_in(step)
    ]
    return sizes[-1] if sizes else 'not resized'


def _sizes_in(step: Any) -> list[str]:
    if isinstance(step, list | tuple):
        return [size for each in step for size in _sizes_in(each)]
    if not isinstance(step, dict):
        return []
    if scales := step.get('scales'):
        return [f'{_sides(scales[0])} to {_sides(scales[-1])}']
    if size := step.get('crop_size') or step.get('scale'):
        return [('within ' if step.get('keep_ratio') else '') + _sides(size)]
    return _sizes_in(step.get('transforms'))


def _sides(size: Any) -> str:
    if isinstance(size, list | tuple):
        return ('x' if isinstance(size[0], int) else ' to ').join(map(_sides, size))
    return str(size)


def _describe_optimizer(runner: Any) -> str:
    scaling, factor = runner.auto_scale_lr or {}, 1.0
    if scaling.get('enable'):
        factor = effective_batch_size(runner) / scaling['base_batch_size']
    return ', '.join(
        f'{type(each.optimizer).__name__} with learning rate '
        f'{factor * each.optimizer.defaults["lr"]:.3g}'
        for each in each_wrapper(runner.optim_wrapper)
    )


def _differences_from_the_paper(runner: Any, weights: StartingWeights) -> str | None:
    """Compare the run with the paper's settings, if the config's `recipe` lists them."""
    cfg = runner.cfg
    if not follows_recipe(cfg) or not (stated := cfg.recipe.get('paper')):
        return None
    optimizer = cfg.optim_wrapper.optimizer
    actual = dict(
        annotations=' + '.join(map(os.path.basename, data_sources(cfg, 'train'))),
        epochs=cfg.train_cfg.get('max_epochs'),
        size=_describe_size(cfg, 'train').removeprefix('within '),
        optimizer=optimizer.get('type'),
        learning_rate=optimizer.get('lr'),
        weight_decay=optimizer.get('weight_decay'),
        max_keys=main_model(cfg.model)[1].backbone.get('max_keys'),
    )
    differences = [
        f'{name.replace("_", " ")} {actual[name]}, not {value}'
        for name, value in stated.items()
        if actual.get(name, value) != value
    ]
    if effective_batch_size(runner) != cfg.recipe.total_batch_size:
        differences.append(
            f'batch {effective_batch_size(runner)}, not {cfg.recipe.total_batch_size}'
        )
    if weights == RANDOM:
        start = "starts from random weights, not the paper's ImageNet weights"
    elif weights.is_resumed:
        start = "resumes a run that did not start from the paper's ImageNet weights"
    elif weights.file and is_a_name(weights.file):
        start = "starts from mmevit's short pretraining, not the paper's ImageNet weights"
    else:
        start = "the paper's ImageNet weights were never released, so the start differs"
    return '; '.join([f'Table 3, but {start}', *differences])


class OutOfMemory(InputError):
    """A batch does not fit in the GPU's memory. mmdet's scripts have the advised flags too."""

    batch_size = 1

    @classmethod
    def in_training(cls, runner: Any) -> 'OutOfMemory':
        size, remedies = batch_size_of(runner.train_dataloader), []
        key, detector = main_model(runner.cfg.get('model') or {})
        if size > 1:
            has_own_accumulation = 'accumulative_counts' in runner.cfg.get('optim_wrapper', {})
            options = f'train_dataloader.batch_size={size // 2}'
            if not has_own_accumulation:
                options += f' total_batch_size={effective_batch_size(runner)}'
            remedies.append(f'use smaller batches with --cfg-options {options}')
        if not precision.is_mixed(runner.optim_wrapper):
            remedies.append('add --amp')
        is_evit = isinstance(main_backbone(runner.bare_model).module, EViTBase)
        if is_evit and not detector.get('backbone', {}).get('with_cp'):
            remedies.append(
                f'use gradient checkpointing with --cfg-options {key}.backbone.with_cp=True'
            )
        return cls._advising(size, remedies)

    @classmethod
    def in_testing(cls, runner: Any, is_mixed: bool) -> 'OutOfMemory':
        size, remedies = batch_size_of(runner.test_dataloader), []
        if size > 1:
            remedies.append(f'pass --cfg-options test_dataloader.batch_size={size // 2}')
        if not is_mixed:
            remedies.append('add --amp')
        return cls._advising(size, remedies)

    @classmethod
    def _advising(cls, size: int, remedies: list[str]) -> 'OutOfMemory':
        advice = ', or '.join([*remedies, 'use a smaller image size'])
        error = cls(f"A batch of {size} does not fit in the GPU's memory. You can {advice}.")
        error.batch_size = size
        return error
