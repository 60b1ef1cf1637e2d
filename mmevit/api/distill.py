"""Pretrain a backbone on pictures without labels."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from mmengine import dist
from mmengine.config import Config

from ..accelerate.device import choose_device, cpu_has_bf16, gains_from_amp, loader_workers
from ..config.loading import load_config
from ..config.stored import stored_config
from ..data.unlabelled import list_pictures
from ..models.pretrained import file_of, locate, shipped
from ..models.variants import Variant, variant_named
from ..models.weights import Weights, read_weights, save_torch
from ..utils.errors import InputError, check_positive
from ..utils.files import FilePath, atomic
from ..utils.outputs import DISTILLED, Outputs
from ..utils.parameters import Existing, File, Folder, Launcher, Positive, VariantName
from ..version import __version__
from .starting_weights import variant_of
from .train import Run, train

CONFIG = 'distill_evit_tiny_photos.py'
ADAMW_CONFIG = 'distill_evit_tiny_folder.py'  # a run that began under it goes on under it
LATER_LEG_RATE = 0.5  # of the config's, when starting from weights
EPOCHS = 10  # each ends with a checkpoint and a look at the held-out pictures
SAMPLES_AN_EPOCH = 1000  # at least, as a save takes as long as many steps


class Defaults(NamedTuple):
    teacher: str
    size: int
    samples_a_picture: int  # few pictures have less to teach
    most_samples: int  # for EViT-Tiny


CPU = Defaults('facebook/dinov2-small', 128, 400, 40_000)
GPU = Defaults('facebook/dinov2-base', 224, 4000, 2_000_000)


def distill(
    inputs: Existing | Sequence[Existing],
    out: File,
    *,
    variant: VariantName | None = None,
    pretrained: File | None = None,
    teacher: FilePath | None = None,
    size: Positive | None = None,
    samples: Positive | None = None,
    images: Folder | None = None,
    split: str | None = None,
    bit_depth: Positive | None = None,
    work_dir: Folder | None = None,
    resume: bool = False,
    amp: bool | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    launcher: Launcher = 'none',
    local_rank: int = 0,
) -> Run:
    """Pretrain a backbone on pictures without labels, by distilling a foundation model.

    Args:
        inputs: A folder of pictures, or a labelled set, of which the training pictures are used.
        out: The weights to write: a .pth, or a .safetensors of half the size.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        pretrained: Weights to go on from: a file, or a name such as evit-tiny.
        teacher: A vision transformer's name on the Hugging Face Hub, or its folder. By default
            facebook/dinov2-small, and on a GPU facebook/dinov2-base.
        size: The side of the square views, a multiple of 32. By default 128, and on a GPU 224.
        samples: How many views to learn from in all. By default suited to the device and the data.
        images: The folder of a labelled set's pictures, if it is not found.
        split: The split of a labelled set to learn from. By default train.
        bit_depth: How many bits of a 16-bit image hold data.
        work_dir: The folder for logs, checkpoints and features.png. By default work_dirs/OUT.
        resume: Continue an interrupted run.
        amp: Use mixed precision. By default where the device gains by it.

    The other arguments are those of `train`.
    """
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    paths = [os.path.abspath(path) for path in given]
    folder = os.path.abspath(images) if images else None
    start = read_weights(locate(pretrained)) if pretrained else None
    chosen = variant_of(start, variant) if start else variant_named(variant or 'tiny')
    device = choose_device()
    defaults = GPU if device == 'cuda' else CPU
    size = defaults.size if size is None else size
    if type(size) is not int or size < 64 or size % 32:
        raise InputError(f'size must be a multiple of 32 from 64 up, not {size!r}.')
    if Path(out).suffix.lower() not in ('.pth', '.pt', '.safetensors'):
        raise InputError(f'{out} must end in .pth or .safetensors.')
    outputs = Outputs(start and file_of(start.name), *shipped().values())
    outputs.check(out, DISTILLED)
    pictures = len(list_pictures(paths, folder, split))
    if samples is None:
        samples = default_samples(defaults, pictures, chosen, size)
    check_positive('samples', samples)
    outputs.claim(out, DISTILLED)

    work_dir = Path(work_dir or Path('work_dirs', Path(out).stem))
    if resume and (work_dir / ADAMW_CONFIG).exists() and not (work_dir / CONFIG).exists():
        cfg, batch_size = load_config(f'mmevit::{ADAMW_CONFIG}'), 16 if defaults is CPU else 64
    else:  # a short run gains more from many steps than from exact ones
        cfg, batch_size = load_config(f'mmevit::{CONFIG}'), 32 if samples < 20_000 else 64
    cfg.model.backbone.update(type=chosen.network, arch=chosen.arch)
    cfg.model.teacher = os.fspath(teacher or defaults.teacher)
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.dataset.update(data_root='', inputs=paths, images=folder, bit_depth=bit_depth)
        loader.dataset.update({'split': split} if split else {})
    _set_size(cfg, size)
    _set_schedule(cfg, samples, batch_size)
    if start:
        _go_on_from(cfg, start)
    workers = loader_workers(device, cfg.train_dataloader.dataset.samples, batch_size * 3 * size**2)
    cfg.train_dataloader.update(num_workers=workers, pin_memory=device == 'cuda')
    if resume:
        _check_same_length(cfg, work_dir)
    run = train(
        cfg,
        work_dir=work_dir,
        cfg_options=cfg_options,
        resume=resume,
        amp=gains_from_amp(device) if amp is None else amp,
        launcher=launcher,
        local_rank=local_rank,
    )
    if dist.is_main_process():
        _save_weights(run, Path(out), _record_of(start))
    return replace(run, checkpoint=Path(out).absolute())


def default_samples(defaults: Defaults, pictures: int, variant: Variant, size: int) -> int:
    """On a CPU the limit is the time, so dearer samples are fewer."""
    most = float(defaults.most_samples)
    if defaults is CPU:
        cost = variant.relative_cost * (size / CPU.size) ** 2
        most /= max(cost, 1) * (1 if cpu_has_bf16() else 2)
    return round(min(max(pictures, 20) * defaults.samples_a_picture, most))


def _set_size(cfg: Config, size: int) -> None:
    for dataset in (cfg.train_dataloader.dataset, cfg.val_dataloader.dataset):
        dataset.shrink_to = 4 * size  # the smallest crop is a third of a side
        for step in dataset.pipeline:
            step.update({key: size for key in ('scale', 'crop_size') if key in step})


def _set_schedule(cfg: Config, samples: int, batch_size: int) -> None:
    epochs = min(max(samples // SAMPLES_AN_EPOCH, 1), EPOCHS)
    steps = math.ceil(samples / epochs / batch_size)
    cfg.train_cfg.max_epochs = epochs
    cfg.train_dataloader.batch_size = batch_size
    cfg.train_dataloader.dataset.samples = steps * batch_size
    warm_up = next(part for part in cfg.param_scheduler if part.type == 'LinearLR')
    warm_up.end = max(epochs * steps // 20, 2)
    cfg.default_hooks.logger.interval = min(max(steps // 5, 1), 50)
    cfg.log_processor = dict(window_size=cfg.default_hooks.logger.interval)


def _check_same_length(cfg: Config, work_dir: Path) -> None:
    """The epochs would stay as many and get longer, so those that are done would count double."""
    for file in list(work_dir.glob('epoch_*.pth'))[:1]:
        _, meta, name = read_weights(str(file))
        before, now = (c.train_dataloader.dataset.samples for c in (stored_config(meta, name), cfg))
        if before != now:
            raise InputError(
                f'{work_dir} holds a run of another length. Repeat its --samples to continue it, '
                f'or begin a new leg with another --out and --pretrained {file}.'
            )


def _go_on_from(cfg: Config, start: Weights) -> None:
    record = _record_of(start)
    has_head = any(key.startswith('hints.') for key in start.state)
    if has_head and record.get('teacher') == _teacher_name(cfg):
        cfg.load_from = start.name
    else:
        cfg.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=start.name)
    cfg.optim_wrapper.optimizer.lr *= LATER_LEG_RATE
    cfg.randomness.seed = record.get('seed', 0) + 1  # or it would draw the same views again


def _record_of(weights: Weights | None) -> dict[str, Any]:
    """How these weights were distilled, if they were."""
    meta = weights.meta if weights else {}
    if weights and 'projector.fc1.weight' in weights.state and 'cfg' in meta:  # a run's checkpoint
        cfg = stored_config(meta, weights.name)
        dataset = cfg.train_dataloader.dataset
        return dict(
            teacher=_teacher_name(cfg),
            pictures=meta['dataset_meta']['pictures'],
            samples=dataset.samples * meta['epoch'],
            size=next(step.scale for step in dataset.pipeline if 'scale' in step),
            seed=meta['seed'],
        )
    return meta.get('mmevit', {}).get('distillation', {})


def _teacher_name(cfg: Config) -> str:
    teacher = cfg.model.teacher
    return Path(teacher).absolute().name if os.path.isdir(teacher) else teacher


def _save_weights(run: Run, out: Path, earlier: dict[str, Any]) -> None:
    """With a record of how they were made, and without the optimiser or a local path."""
    weights = read_weights(str(run.checkpoint))
    similarity = run.metrics.get('held_out/similarity')
    made = _record_of(weights) | dict(similarity=similarity, version=__version__)
    kept = ('format', 'architecture', 'trained_on')
    record = {key: value for key, value in weights.record.items() if key in kept}
    record['distillation'] = made | ({'after': earlier} if earlier else {})
    if out.suffix.lower() == '.safetensors':  # keeps the head, for a later leg
        state = {key: halved(value) for key, value in weights.state.items()}
        with atomic(out) as partial:
            partial.write_bytes(safetensors.torch.save(state, {'mmevit': json.dumps(record)}))
    else:
        backbone = {k: v for k, v in weights.state.items() if k.startswith('backbone.')}
        save_torch({'state_dict': backbone, 'meta': {'mmevit': record}}, out)


def halved(tensor: torch.Tensor) -> torch.Tensor:
    """Counters, and variances past the range of half precision, stay as they are."""
    fits = tensor.is_floating_point() and tensor.half().isfinite().all()
    return (tensor.half() if fits else tensor).contiguous()
