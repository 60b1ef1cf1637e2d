"""Pretrain a backbone on pictures without labels."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from mmengine import dist
from mmengine.config import Config

from ..accelerate.device import choose_device, cpu_has_bf16
from ..config.loading import load_config
from ..config.stored import stored_config
from ..data.unlabelled import list_pictures
from ..models.variants import Variant, variant_named
from ..models.weights import read_weights
from ..utils.errors import InputError, check_positive
from ..utils.files import FilePath, atomic, prepare_file
from ..version import __version__
from .train import Run, train

CONFIG = 'mmevit::distill/distill_evit_tiny_folder.py'
EPOCHS = 10  # each ends with a checkpoint and a look at the held-out pictures
SAMPLES_AN_EPOCH = 1000  # at least, as a save takes as long as many steps


class Defaults(NamedTuple):
    teacher: str
    size: int
    batch_size: int
    samples_a_picture: int  # few pictures have less to teach
    most_samples: int  # for EViT-Tiny


CPU = Defaults('facebook/dinov2-small', 128, 16, 400, 40_000)
GPU = Defaults('facebook/dinov2-base', 224, 64, 4000, 2_000_000)


def distill(
    inputs: FilePath | Sequence[FilePath],
    out: FilePath,
    *,
    variant: str = 'tiny',
    teacher: FilePath | None = None,
    size: int | None = None,
    samples: int | None = None,
    images: FilePath | None = None,
    bit_depth: int | None = None,
    work_dir: FilePath | None = None,
    resume: bool = False,
    amp: bool | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    launcher: str = 'none',
    local_rank: int = 0,
) -> Run:
    """Teach a backbone a foundation model's features, as `mmevit distill` does.

    Args:
        inputs: Folders of pictures, or COCO files, whose labels are not used.
        out: The file to write, which `train` takes as `pretrained`. It is the run's `checkpoint`.
        variant: 'tiny', 'small', 'base' or 'large', each also as 'evit2024-tiny' and so on.
        teacher: A vision transformer's name on the Hugging Face Hub, or its folder.
        size: The side of the square views, a multiple of 32.
        samples: How many views to learn from in all.
        images: The folder of the pictures that COCO files list, if it is not beside them.
        bit_depth: How many bits of a 16-bit image hold data.
        work_dir: The folder for logs, checkpoints and features.png. By default work_dirs/OUT.
        resume: Continue an interrupted run.
        amp: Use mixed precision. By default where the device gains by it.

    `teacher`, `size` and `samples` default to what suits the device and the number of pictures.
    The other arguments are those of `train`.
    """
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    paths = [os.path.abspath(path) for path in given]
    folder = os.path.abspath(images) if images else None
    chosen = variant_named(variant)
    on_cpu = choose_device() == 'cpu'
    defaults = CPU if on_cpu else GPU
    size = defaults.size if size is None else size
    if type(size) is not int or size < 64 or size % 32:
        raise InputError(f'size must be a multiple of 32 from 64 up, not {size!r}.')
    if Path(out).suffix.lower() not in ('.pth', '.pt'):
        raise InputError(f'The weights are a PyTorch file, so {out} must end in .pth.')
    pictures = len(list_pictures(paths, folder))
    if samples is None:
        samples = default_samples(defaults, pictures, chosen, size)
    check_positive('samples', samples)
    prepare_file(out)

    cfg = load_config(CONFIG)
    cfg.model.backbone.update(type=chosen.network, arch=chosen.arch)
    cfg.model.teacher = os.fspath(teacher or defaults.teacher)
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.dataset.update(data_root='', inputs=paths, images=folder, bit_depth=bit_depth)
    _set_size(cfg, size)
    _set_schedule(cfg, samples, defaults.batch_size)
    if not on_cpu:
        workers = min(os.cpu_count() or 1, 12)
        cfg.train_dataloader.update(num_workers=workers, pin_memory=True)
    run = train(
        cfg,
        work_dir=work_dir or Path('work_dirs', Path(out).stem),
        cfg_options=cfg_options,
        resume=resume,
        amp=(not on_cpu or cpu_has_bf16()) if amp is None else amp,
        launcher=launcher,
        local_rank=local_rank,
    )
    if dist.is_main_process():
        _save_backbone(run, Path(out))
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


def _save_backbone(run: Run, out: Path) -> None:
    """With a record of how it was made, and without the head, the optimiser or a local path."""
    state, meta, name = read_weights(str(run.checkpoint))
    cfg = stored_config(meta, name)
    dataset, teacher = cfg.train_dataloader.dataset, cfg.model.teacher
    record = {key: meta['mmevit'][key] for key in ('format', 'architecture')}
    record['distillation'] = dict(
        teacher=Path(teacher).absolute().name if os.path.isdir(teacher) else teacher,
        pictures=meta['dataset_meta']['pictures'],
        samples=dataset.samples * cfg.train_cfg.max_epochs,
        size=next(step.scale for step in dataset.pipeline if 'scale' in step),
        seed=meta['seed'],
        similarity=run.metrics.get('held_out/similarity'),
        version=__version__,
    )
    backbone = {key: value for key, value in state.items() if key.startswith('backbone.')}
    with atomic(out) as partial:
        torch.save({'state_dict': backbone, 'meta': {'mmevit': record}}, partial)
