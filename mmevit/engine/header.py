"""A few lines on what a run is about to do."""

from typing import Any, NamedTuple

import torch
from mmengine.device import get_device
from mmengine.runner import IterBasedTrainLoop

from ..checkpoints.pretrained import is_a_name
from ..checkpoints.weights import identify
from ..coco.metainfo import merged_metainfo
from ..config.building import Task, task_of
from ..config.locations import datasets
from ..models.base import EViTBase
from ..utils.errors import first_few
from ..utils.machine import describe_device, warn_if_bf16_is_emulated
from .optimizer import accumulation_of, each_wrapper
from .parts import autocast_dtype
from .preflight import classes_of
from .total_batch import follows_recipe


class StartingWeights(NamedTuple):
    description: str
    file: str | None = None


RANDOM = StartingWeights('random')


def announce(runner: Any, loop: Any, weights: StartingWeights, is_mixed: bool) -> None:
    half = 'bf16' if autocast_dtype(runner.cfg) == torch.bfloat16 else 'fp16'
    precision = half if is_mixed else 'fp32'
    ranks = f', {runner.world_size} processes' if runner.world_size > 1 else ''
    split = 'train' if runner.is_training else 'test'
    lines = {
        'Model': _describe_model(runner.bare_model, runner.cfg),
        'Data': _describe_data(loop),
        'Size': _describe_size(runner.cfg, split),
        'Batch': runner.is_training and _describe_batch(runner),
        'Optimiser': runner.is_training and _describe_optimizer(runner),
        'Device': describe_device(get_device(), runner.world_size) + ranks,
        'Precision': precision,
        'Weights': weights.description,
        'Paper': runner.is_training and _differences_from_the_paper(runner, weights),
        'Log': runner.logger.log_file,
    }
    for title, text in lines.items():
        if text:
            runner.logger.info(f'{title:10}{text}')
    if precision == 'bf16':
        warn_if_bf16_is_emulated(get_device())


def _describe_model(model: Any, cfg: Any) -> str:
    backbone = getattr(model, 'backbone', None)
    is_ours = isinstance(backbone, EViTBase)
    name = identify(model.state_dict()) if is_ours else type(backbone).__name__
    parameters = sum(parameter.numel() for parameter in model.parameters())
    text = f'{type(model).__name__} on {name}, {parameters / 1e6:.1f} M parameters'
    return f'{text}, taught by {model.teacher.name}' if task_of(cfg) is Task.DISTILLATION else text


def _describe_data(loop: Any) -> str:
    dataset = loop.dataloader.dataset
    text = f'{len(dataset)} samples in {len(loop.dataloader)} batches'
    if classes := classes_of(dataset):
        text += f', {len(classes)} class(es): {first_few(classes)}'
    if pictures := merged_metainfo(getattr(dataset, 'metainfo', None)).get('pictures'):
        text += f', drawn from {pictures} images'
    if hasattr(loop, 'max_iters'):
        epochs = '' if isinstance(loop, IterBasedTrainLoop) else f'{loop.max_epochs} epoch(s), '
        text += f'; {epochs}{loop.max_iters} iterations'
    return text


def _describe_size(cfg: Any, split: str) -> str:
    """That of the last step of the pipeline that sets one."""
    sizes = [
        size
        for dataset in datasets(cfg, split)
        for step in dataset.get('pipeline') or ()
        for size in _sizes_in(step)
    ]
    return sizes[-1] if sizes else 'as the images are'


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


def _batch_size(runner: Any) -> int:
    loader = runner.train_dataloader
    return loader.batch_size or getattr(loader.batch_sampler, 'batch_size', 1)


def _total_batch(runner: Any) -> int:
    return _batch_size(runner) * runner.world_size * accumulation_of(runner.optim_wrapper)


def _describe_batch(runner: Any) -> str:
    return (
        f'{_total_batch(runner)} images a step: {_batch_size(runner)} at a time x '
        f'{runner.world_size} process(es) x {accumulation_of(runner.optim_wrapper)} accumulated'
    )


def _describe_optimizer(runner: Any) -> str:
    scaling, factor = runner.auto_scale_lr or {}, 1.0
    if scaling.get('enable'):
        factor = _total_batch(runner) / scaling['base_batch_size']
    return ', '.join(
        f'{type(each.optimizer).__name__} at a rate of {factor * each.optimizer.defaults["lr"]:.3g}'
        for each in each_wrapper(runner.optim_wrapper)
    )


def _differences_from_the_paper(runner: Any, weights: StartingWeights) -> str | None:
    """For a config whose `recipe` lists what the paper states."""
    cfg = runner.cfg
    if not follows_recipe(cfg) or not (stated := cfg.recipe.get('paper')):
        return None
    optimizer = cfg.optim_wrapper.optimizer
    actual = dict(
        epochs=cfg.train_cfg.get('max_epochs'),
        size=_describe_size(cfg, 'train').removeprefix('within '),
        optimizer=optimizer.get('type'),
        rate=optimizer.get('lr'),
        weight_decay=optimizer.get('weight_decay'),
        max_keys=cfg.model.backbone.get('max_keys'),
    )
    differences = [
        f'{name.replace("_", " ")} {actual[name]}, not {value}'
        for name, value in stated.items()
        if actual[name] != value
    ]
    if _total_batch(runner) != cfg.recipe.total_batch_size:
        differences.append(f'batch {_total_batch(runner)}, not {cfg.recipe.total_batch_size}')
    if weights == RANDOM:
        start = "starts from random weights, not the paper's ImageNet weights"
    elif weights.file and is_a_name(weights.file):
        start = "starts from mmevit's short pretraining, not the paper's ImageNet weights"
    else:
        start = "the paper's ImageNet weights were never released, so the start differs"
    return '; '.join([f'Table 3, but {start}', *differences])


def memory_advice(runner: Any) -> str:
    size, total = _batch_size(runner), _total_batch(runner)
    smaller = f'--total-batch-size {total} --cfg-options train_dataloader.batch_size={size // 2}'
    remedy = f'Keep the total batch in smaller parts with {smaller}. Or add' if size > 1 else 'Add'
    return (
        f"A batch of {size} does not fit in the GPU's memory. {remedy} --amp, or recompute the "
        'blocks with --cfg-options model.backbone.with_cp=True.'
    )
