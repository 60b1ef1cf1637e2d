"""The command `distill`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...models.variants import VariantName, variant_named
from ...utils.errors import InputError, check_positive
from ...utils.files import FilePath
from ...utils.outputs import OutputGuard
from ...utils.parameters import Existing, File, Folder, Launcher, Positive
from ..train.commands import train

if TYPE_CHECKING:
    from ..train.training import Run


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
) -> 'Run':
    """Pretrain a backbone on images without labels, by distilling a foundation model.

    Args:
        inputs: A folder of images, or a labelled dataset, of which the training split is used.
        out: The weights to write: a .pth, or a .safetensors of half the size.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        pretrained: Weights to start from: a file, or a name such as evit-tiny.
        teacher: A vision transformer's name on the Hugging Face Hub, or its folder. By default
            facebook/dinov2-small, and on a GPU facebook/dinov2-base.
        size: The side of the square crops, a multiple of 32. By default 128, and on a GPU 224.
        samples: How many crops to train on. The default depends on the device and the data.
        images: The folder of a labelled dataset's images, if it is not found automatically.
        split: The split of a labelled dataset to train on. By default train.
        bit_depth: How many bits of a 16-bit image hold data.
        work_dir: The folder for logs, checkpoints and features.png. By default work_dirs/OUT.
        resume: Continue an interrupted run.
        amp: Use mixed precision. By default on where it is faster.
        cfg_options: Config entries to override, such as optim_wrapper.optimizer.lr=1e-3.
        launcher: The job launcher of a distributed run.
        local_rank: The process's rank on its node, which the launcher sets.

    Returns:
        The finished run, whose `checkpoint` is `out`.
    """
    from mmengine import dist

    from ...checkpoints.pretrained import file_of, locate
    from ...checkpoints.upgrade import upgrade_distillation
    from ...checkpoints.weights import read_weights, variant_of
    from ...config.loading import load_config
    from ...engine.header import OutOfMemory
    from ...utils.machine import choose_device, gains_from_amp
    from .images import list_images
    from .setup import (
        CPU,
        DISTILL_CONFIG,
        GPU,
        check_same_length,
        config_of_run_in,
        default_samples,
        set_images,
        set_schedule,
        set_size,
        set_workers,
        start_from,
    )
    from .weights import record_of, save_weights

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
    guard = OutputGuard('distill', inputs=[start and file_of(start.name)])
    guard.check(out)
    count = len(list_images(paths, folder, split))
    if samples is None:
        samples = default_samples(defaults, count, chosen, size)
    check_positive('samples', samples)

    work_dir = Path(work_dir or Path('work_dirs', Path(out).stem))
    cfg = load_config(DISTILL_CONFIG)
    if samples < 20_000:  # a short run gains more from many steps than from large batches
        cfg.train_dataloader.batch_size //= 2
    earlier = config_of_run_in(work_dir) if resume else None
    if earlier:
        upgrade_distillation(cfg, earlier)
    cfg.model.backbone.update(type=chosen.network, arch=chosen.arch)
    cfg.model.teacher = os.fspath(teacher or defaults.teacher)
    set_images(cfg, split, inputs=paths, images=folder, bit_depth=bit_depth)
    set_size(cfg, size)
    set_schedule(cfg, samples)
    if start:
        start_from(cfg, start)
    set_workers(cfg, device, size)
    if earlier:
        check_same_length(cfg, earlier, work_dir)
    try:
        run = train(
            cfg,
            work_dir=work_dir,
            cfg_options=cfg_options,
            resume=resume,
            amp=gains_from_amp(device) if amp is None else amp,
            launcher=launcher,
            local_rank=local_rank,
        )
    except OutOfMemory as error:  # its message advises flags that only `train` has
        error.args = (
            f"A batch of {error.batch_size} does not fit in the GPU's memory. Use a smaller "
            '--size, or pass --cfg-options train_dataloader.batch_size=N with a smaller N.',
        )
        raise
    if dist.is_main_process():
        guard.check(out)  # again, as hours may have passed
        save_weights(run, Path(out), record_of(start))
        guard.record(out)
    return replace(run, checkpoint=Path(out).absolute())
