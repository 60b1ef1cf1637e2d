"""What `fit` is about to do, and roughly how long that takes."""

import torch
from mmengine.config import Config

from ..accelerate.device import choose_device, cpu_has_bf16
from ..data.labelled_images import Split
from ..models.variants import Variant
from .distill import CPU, GPU, default_samples

# For EViT-Tiny on one core of a recent CPU with bf16. One without it took three times as long.
SECONDS_A_VIEW, SECONDS_A_MEGAPIXEL = 0.06, 4.0
OLDER_CPU = 3.0
FULL_HEAD = 2.0  # against the light one, roughly


def describe_work(cfg: Config, train: Split, variant: Variant, distils: bool) -> list[str]:
    pictures, epochs = len(train.labels.images), cfg.train_cfg.max_epochs
    long, short = next(s.scale for s in cfg.val_dataloader.dataset.pipeline if 'scale' in s)
    on_cpu = choose_device() == 'cpu'
    defaults = CPU if on_cpu else GPU
    views = default_samples(defaults, pictures, variant, defaults.size) if distils else 0
    steps = [
        f'Train {cfg.model.type} on {variant.name} at {long}x{short} for {epochs} epoch(s).',
        'Write model.pth and report.html.',
    ]
    if distils:
        steps.insert(0, f'Distil {defaults.teacher} on {views} views of the training pictures.')
    lines = [f'{number}. {step}' for number, step in enumerate(steps, start=1)]
    if not on_cpu:
        return [*lines, 'Each step shows the time that it has left.']
    head = FULL_HEAD if cfg.model.neck.out_channels >= 256 else 1
    seconds = views * SECONDS_A_VIEW
    seconds += epochs * pictures * long * short / 1e6 * SECONDS_A_MEGAPIXEL * head
    seconds *= 1 if cpu_has_bf16() else OLDER_CPU
    minutes = seconds * variant.relative_cost / torch.get_num_threads() ** 0.7 / 60
    return [*lines, f'That takes roughly {max(round(minutes), 1)} minute(s). A rerun continues.']
