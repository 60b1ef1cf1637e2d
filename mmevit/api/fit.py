"""From a labelled folder to a model worth shipping."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

from ..accelerate.device import choose_device, gains_from_amp
from ..compat.device import running_on
from ..config.data_profile import warn_of_tiny_objects
from ..config.recipe import Recipe
from ..data.data_set import read_data_set
from ..data.labelled_images import Split, image_options
from ..models.pretrained import locate
from ..models.teacher import check_transformers
from ..models.variants import variant_named
from ..utils.console import inform
from ..utils.errors import InputError, Interrupted, TrainingStopped
from ..utils.files import FilePath
from ..utils.parameters import (
    DetectorName,
    Exif,
    Existing,
    File,
    Flag,
    Folder,
    LabelFormat,
    Positive,
    Size,
    VariantName,
)
from .distill import distill as distil
from .fit_folder import AnotherJob, FitFolder, Job
from .fit_plan import Machine, describe, plan
from .fit_results import Fitted, conclude, show_earlier_score
from .starting_weights import check_one_start, warn_of_no_weights, with_weights, with_whole_detector
from .train import train


def fit(
    data: Existing,
    out: Folder | None = None,
    *,
    images: Folder | None = None,
    split: str | None = None,
    format: LabelFormat | None = None,
    time: Annotated[float, Flag(type=float, metavar='MINUTES')] | None = None,
    size: Size | None = None,
    light: bool | None = None,
    epochs: Positive | None = None,
    batch_size: Positive | None = None,
    seed: int | None = None,
    variant: VariantName | None = None,
    backbone: Annotated[str, Flag(metavar='timm/NAME')] | None = None,
    detector: DetectorName | None = None,
    pretrained: File | None = None,
    from_scratch: bool = False,
    distill: bool = False,
    device: str | None = None,
    amp: bool | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> Fitted:
    """From a labelled folder to a model and a report. The same command continues a run.

    Args:
        data: A folder with labels in any format, its data.yaml, or one label file.
        out: The folder for model.pth, report.html and config.py. By default work_dirs/DATA.
        images: The folder of the pictures, if it is not found.
        split: The split to train on. By default train.
        format: Which labels to read, where the folder holds several kinds.
        time: The minutes that training may take. By default 30 on a CPU, and no limit on a GPU.
        size: The sides to fit the pictures into. By default their own, or what the time allows.
        light: Use a narrow head, and freeze the first stage. By default when time is short.
        epochs: How long to train. By default suited to the number of pictures and the time.
        batch_size: The pictures in a step. By default 4, and 2 at a large size.
        seed: For the fresh weights, the order and the augmentation. By default 0.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        backbone: One of timm's models in place of EViT, to compare the two.
        detector: RetinaNet for boxes, or Mask R-CNN for masks too. By default that of
            `pretrained`, or RetinaNet.
        pretrained: An earlier model to go on from, or weights for the backbone. By default those
            that come with mmevit.
        from_scratch: Start from random weights.
        distill: First distil the backbone further, on the training pictures.
        device: Such as cpu or cuda:1. By default the best one.
        amp: Use mixed precision. By default where the device gains by it.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    root = _root_of(Path(data).resolve())
    if out and Path(out).resolve().is_relative_to(root) and not Path(out, 'config.py').exists():
        raise InputError(f'{out} lies inside {root}, which is never written to. Choose another.')
    _check_time(time, epochs)
    if distill and backbone:
        raise InputError('--distill works on EViT only. Drop it, or --backbone.')
    check_one_start(pretrained, from_scratch)
    device = choose_device(device)
    machine = Machine(device, gains_from_amp(device) if amp is None else amp)
    given: dict[str, Any] = dict(size=size, epochs=epochs, light=light, batch_size=batch_size)
    given |= dict(seed=seed, backbone=backbone, exif=exif, bit_depth=bit_depth)
    asked = Recipe(detector or 'retinanet', **given).checked()
    given |= dict(size=asked.size, detector=detector, variant=variant and variant_named(variant))
    given |= dict(pretrained=pretrained and locate(pretrained), time=time)
    given |= dict(from_scratch=from_scratch or None, distill=distill or None)

    data_set = read_data_set(data, images, format, **image_options(exif, bit_depth))
    data_set = data_set.for_training(split)
    splits, account = data_set.splits, data_set.account()
    inform(f'{account}\n')
    folder, job = _find_folder(root, out, given, splits)
    if (job.distils if job else distill) and not folder.distilled.exists():
        check_transformers()
    with running_on(device):
        if not job:
            recipe = with_weights(replace(asked, seed=seed or 0), variant, pretrained, from_scratch)
            if pretrained and not distill:
                recipe = with_whole_detector(recipe, detector)
            warn_of_no_weights(recipe, from_scratch or distill)
            folders = {name: splits[name].images for name in ('train', 'val')}
            job = Job(plan(recipe, splits, time, machine), distill, folders, time)
            warn_of_tiny_objects(splits['train'].labels, job.recipe.sides)
        if not folder.config.exists():
            folder.write(job, splits)
        cfg = folder.load_config(job)
        try:
            _train(folder, job, cfg, splits['val'], machine)
        except TrainingStopped as stop:
            if not stop.checkpoint:
                raise
            advice = 'To continue, repeat this command as it is.'
            raise Interrupted(f'{stop.when}. {advice}', stop.signal_number) from None
        return conclude(folder, cfg, splits, account, device)


def _root_of(data: Path) -> Path:
    """A file that declares a layout stands for its folder."""
    return data.parent if data.suffix.lower() in ('.data', '.yaml', '.yml') else data


def _check_time(minutes: Any, epochs: int | None) -> None:
    if minutes is not None and not (isinstance(minutes, Real) and 0 < float(minutes) < math.inf):
        raise InputError(f'time must be a number of minutes above 0, not {minutes!r}.')
    if minutes and epochs:
        raise InputError('--time and --epochs both set the length of training. Drop one.')


def _find_folder(
    root: Path, out: FilePath | None, given: Mapping[str, Any], splits: Mapping[str, Split]
) -> tuple[FitFolder, Job | None]:
    """With the job that has begun there. Without `out`, another job gets another folder."""
    paths = iter([Path(out).absolute()]) if out else _default_folders(root)
    while True:
        folder = FitFolder(next(paths))
        try:
            return folder, folder.job_to_continue(given, splits)
        except AnotherJob:
            if out:
                raise


def _default_folders(data: Path) -> Iterator[Path]:
    name = data.name if data.is_dir() else data.parent.name
    parent = Path('work_dirs').absolute()
    if parent.resolve().is_relative_to(data):
        parent = data.parent / 'work_dirs'
    return (parent / (name if n == 1 else f'{name}-{n}') for n in count(1))


def _train(folder: FitFolder, job: Job, cfg: Any, val: Split, machine: Machine) -> None:
    recipe, must_distil = job.recipe, job.distils and not folder.distilled.exists()
    inform(describe(job, must_distil))
    if must_distil:
        distil(
            folder.labels('train'),
            folder.distilled,
            variant=recipe.variant.name,
            pretrained=recipe.weights,
            images=job.images['train'],
            bit_depth=recipe.bit_depth,
            amp=machine.amp,
            **_continuing(folder.path / 'distill'),
        )
    if recipe.continued is not None and not (folder.path / 'train').exists():
        show_earlier_score(str(recipe.weights), val, machine.device)
    cfg.custom_hooks = [*(cfg.get('custom_hooks') or ()), dict(type='EViTProgressHook')]
    train(cfg, amp=machine.amp, **_continuing(folder.path / 'train'))


def _continuing(work_dir: Path) -> dict[str, Any]:
    return dict(work_dir=work_dir, resume=work_dir.exists())
