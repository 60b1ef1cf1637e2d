"""Adapt the config of a distillation to the device, the data and the starting weights."""

import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mmengine.config import Config

from ...checkpoints.files import DamagedCheckpoint
from ...checkpoints.stored_config import stored_config
from ...checkpoints.weights import Weights, read_weights
from ...models.variants import Variant
from ...utils.errors import InputError
from ...utils.machine import cpu_has_bf16, loader_workers
from .weights import record_of, teacher_name

DISTILL_CONFIG = 'mmevit::distill_evit_tiny_photos.py'
PRETRAINED_LR_FACTOR = 0.5  # scales the learning rate of a run that starts from weights
EPOCHS = 10  # each ends with a checkpoint and a validation
MIN_SAMPLES_PER_EPOCH = 1000  # saving a checkpoint takes as long as many steps


class Defaults(NamedTuple):
    teacher: str
    size: int
    samples_per_image: int  # few images have less to teach
    max_samples: int  # for EViT-Tiny


CPU = Defaults('facebook/dinov2-small', 128, 400, 40_000)
GPU = Defaults('facebook/dinov2-base', 224, 4000, 2_000_000)


def default_samples(defaults: Defaults, images: int, variant: Variant, size: int) -> int:
    """Return the length of a run. On a CPU, a slower model gets fewer samples."""
    most = float(defaults.max_samples)
    if defaults is CPU:
        cost = variant.relative_cost * (size / CPU.size) ** 2
        most /= max(cost, 1) * (1 if cpu_has_bf16() else 2)
    return round(min(max(images, 20) * defaults.samples_per_image, most))


def set_images(cfg: Config, split: str | None, **source: object) -> None:
    """Point both dataloaders at the images. `source` holds arguments of the dataset."""
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.dataset.update(data_root='', **source)
        if split:
            loader.dataset.split = split


def set_workers(cfg: Config, device: str, size: int) -> None:
    batch_bytes = cfg.train_dataloader.batch_size * 3 * size**2
    workers = loader_workers(device, cfg.train_dataloader.dataset.samples, batch_bytes)
    cfg.train_dataloader.update(num_workers=workers, pin_memory=device == 'cuda')


def set_size(cfg: Config, size: int) -> None:
    for dataset in (cfg.train_dataloader.dataset, cfg.val_dataloader.dataset):
        dataset.shrink_to = 4 * size  # the smallest crop is a third of a side
        for step in dataset.pipeline:
            step.update({key: size for key in ('scale', 'crop_size') if key in step})


def set_schedule(cfg: Config, samples: int) -> None:
    batch_size = cfg.train_dataloader.batch_size
    epochs = min(max(samples // MIN_SAMPLES_PER_EPOCH, 1), EPOCHS)
    steps = math.ceil(samples / epochs / batch_size)
    cfg.train_cfg.max_epochs = epochs
    cfg.train_dataloader.dataset.samples = steps * batch_size
    warm_up = next(part for part in cfg.param_scheduler if part.type == 'LinearLR')
    warm_up.end = max(epochs * steps // 20, 2)
    cfg.default_hooks.logger.interval = min(max(steps // 5, 1), 50)
    cfg.log_processor = dict(window_size=cfg.default_hooks.logger.interval)


def config_of_run_in(work_dir: Path) -> Config | None:
    """Return the config stored in the folder's checkpoints, if there are any."""
    for file in [*work_dir.glob('epoch_*.pth'), *work_dir.glob('iter_*.pth')]:
        with suppress(DamagedCheckpoint):  # resuming skips it too
            _, meta, name = read_weights(str(file))
            return stored_config(meta, name)
    return None


def check_same_length(cfg: Config, earlier: Config, work_dir: Path) -> None:
    """Refuse to resume with another number of samples, which would change the epochs."""
    if cfg.train_dataloader.dataset.samples != earlier.train_dataloader.dataset.samples:
        raise InputError(
            f'{work_dir} holds a run of another length. Repeat its --samples to continue it, or '
            'begin a new run with another --out, and its last checkpoint as --pretrained.'
        )


def start_from(cfg: Config, start: Weights) -> None:
    record = record_of(start)
    has_head = any(key.startswith('hints.') for key in start.state)
    if has_head and record.get('teacher') == teacher_name(cfg):
        cfg.load_from = start.name
    else:
        cfg.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=start.name)
    cfg.optim_wrapper.optimizer.lr *= PRETRAINED_LR_FACTOR
    cfg.randomness.seed = record.get('seed', 0) + 1  # or it would draw the same crops again
