"""Save distilled weights, with a record of how they were made."""

import os
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from ...checkpoints.saving import save_safetensors, save_torch
from ...checkpoints.stored_config import stored_config
from ...checkpoints.weights import Weights, read_weights
from ...config.building import Task, task_of
from ...version import __version__
from ..train.training import Run


def record_of(weights: Weights | None) -> dict[str, Any]:
    """Return how these weights were distilled, or an empty dict if they were not."""
    if not weights:
        return {}
    if 'projector.fc1.weight' in weights.state and 'cfg' in weights.meta:
        cfg = stored_config(weights.meta, weights.name)
        if task_of(cfg) is Task.DISTILLATION:  # a detector may have that head too
            return _record_of_run(cfg, weights.meta)
    return weights.record.get('distillation', {})


def _record_of_run(cfg: Config, meta: dict[str, Any]) -> dict[str, Any]:
    dataset = cfg.train_dataloader.dataset
    return dict(
        teacher=teacher_name(cfg),
        pictures=meta['dataset_meta']['pictures'],
        samples=dataset.samples * meta['epoch'],
        size=next(step.scale for step in dataset.pipeline if 'scale' in step),
        seed=meta['seed'],
    )


def teacher_name(cfg: Config) -> str:
    teacher = cfg.model.teacher
    return Path(teacher).absolute().name if os.path.isdir(teacher) else teacher


def save_weights(run: Run, out: Path, earlier: dict[str, Any]) -> None:
    """Save the run's weights and how they were made, without optimizer state or local paths."""
    weights = read_weights(str(run.checkpoint))
    similarity = run.metrics.get('held_out/similarity')
    made = record_of(weights) | dict(similarity=similarity, version=__version__)
    kept = ('format', 'architecture', 'training_images')
    record = {key: value for key, value in weights.record.items() if key in kept}
    record['distillation'] = made | ({'after': earlier} if earlier else {})
    if out.suffix.lower() == '.safetensors':  # keeps the head, so that distillation can continue
        state = {key: to_half(value) for key, value in weights.state.items()}
        save_safetensors(state, record, out)
    else:
        backbone = {k: v for k, v in weights.state.items() if k.startswith('backbone.')}
        save_torch({'state_dict': backbone, 'meta': {'mmevit': record}}, out)


def to_half(tensor: torch.Tensor) -> torch.Tensor:
    """Convert to fp16, except for integers and for values outside its range."""
    fits = tensor.is_floating_point() and tensor.half().isfinite().all()
    return (tensor.half() if fits else tensor).contiguous()
