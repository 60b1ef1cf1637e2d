"""From a labelled folder to a model worth shipping."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from ..accelerate.device import choose_device, gains_from_amp
from ..compat.device import running_on
from ..config.data_profile import warn_of_tiny_objects
from ..config.recipe import Recipe
from ..data.data_set import read_data_set
from ..data.labelled_images import Split, image_options
from ..data.layouts.split_names import WHOLE
from ..engine.work_dir import LOCK_PATIENCE
from ..models.pretrained import locate
from ..models.teacher import check_transformers
from ..models.variants import variant_named
from ..utils.console import inform
from ..utils.errors import InputError, Interrupted, TrainingStopped
from ..utils.files import FilePath
from ..utils.outputs import Outputs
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
from .fit_folder import FitFolder
from .fit_job import AnotherJob, Identity, Job
from .fit_older_folders import check_options, kept_splits
from .fit_plan import Machine, describe, plan
from .fit_results import Fitted, conclude, show_earlier_score
from .starting_weights import check_one_start, learnt_by, starting_recipe, warn_of_no_weights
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
        light: Freeze the first stage, and make a new head narrow. By default when time is short.
        epochs: How long to train. By default suited to the number of pictures and the time.
        batch_size: The pictures in a step. By default 4, and 2 at a large size.
        seed: For the fresh weights, the order and the augmentation. By default 0.
        variant: The size of EViT. By default that of `pretrained`, or tiny.
        backbone: One of timm's models in place of EViT, to compare the two.
        detector: GFL or RetinaNet for boxes, or Mask R-CNN for masks too. By default the GFL
            that comes with mmevit, or that of `pretrained`; on a bare backbone RetinaNet.
        pretrained: An earlier model to go on from, or weights for the backbone. By default
            evit-tiny-coco, which comes with mmevit.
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
    given |= dict(size=asked.size, detector=detector, seed=seed or None, time=time and float(time))
    given |= dict(variant=variant and variant_named(variant).name)
    given |= dict(pretrained=pretrained and locate(pretrained))
    given |= dict(from_scratch=from_scratch or None, distill=distill or None)

    seeded = replace(asked, seed=seed or 0)
    recipe = starting_recipe(seeded, detector, variant, pretrained, from_scratch, distill)
    found = read_data_set(data, images, format, **image_options(recipe.exif, recipe.bit_depth))
    data_set = found.for_training(split, learnt_by(recipe))
    account = data_set.account()
    inform(f'{account}\n')
    request = _Request(given, data_set.splits, found.standard_splits(split))
    outputs = Outputs(data, pretrained, *data_set.files())
    with _claimed_folder(root, out, request, outputs) as (folder, job, splits), running_on(device):
        if (job.distils if job else distill) and not folder.distilled.exists():
            check_transformers()
        if not job:
            warn_of_no_weights(recipe, from_scratch or distill)
            recipe = plan(recipe, splits, time, machine, is_size_given=bool(size))
            job = Job(recipe, distill, _folders_of(splits), time, request.identity)
            warn_of_tiny_objects(splits['train'].labels, recipe.sides)
        if not folder.config.exists():
            folder.write(job, splits)
        elif job.identity:
            folder.follow_renaming(splits)
        job = folder.reopened(job) if job.finished else job
        cfg = folder.load_config(job)
        try:
            if not job.finished:
                _train(folder, job, cfg, splits['val'], machine)
        except TrainingStopped as stop:
            if not stop.checkpoint:
                raise
            advice = 'To continue, repeat this command as it is.'
            raise Interrupted(f'{stop.when}. {advice}', stop.signal_number) from None
        return conclude(folder, job, cfg, splits, account, device)


@dataclass(frozen=True)
class _Request:
    given: dict[str, Any]  # the options
    splits: dict[str, Split]
    declared: dict[str, Split]  # as the set has them

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self.given, self.splits)


class _Place(NamedTuple):
    folder: FitFolder
    job: Job | None  # that has begun there
    splits: dict[str, Split]


def _root_of(data: Path) -> Path:
    """A file that declares a layout stands for its folder."""
    return data.parent if data.suffix.lower() in ('.data', '.yaml', '.yml') else data


def _check_time(minutes: Any, epochs: int | None) -> None:
    if minutes is not None and not (isinstance(minutes, Real) and 0 < float(minutes) < math.inf):
        raise InputError(f'time must be a number of minutes above 0, not {minutes!r}.')
    if minutes and epochs:
        raise InputError('--time and --epochs both set the length of training. Drop one.')


@contextmanager
def _claimed_folder(
    root: Path, out: FilePath | None, request: _Request, outputs: Outputs
) -> Iterator[_Place]:
    """Without `out`, only an unfinished run of the same job continues. Any other gets a new one."""
    for path in [Path(out).absolute()] if out else _default_folders(root):
        folder = FitFolder(path)
        with ExitStack() as claim:
            try:
                # A killed run's workers hold its lock for some seconds more.
                is_begun = _place_in(folder, request, bool(out)).job is not None
                claim.enter_context(folder.claimed(LOCK_PATIENCE if is_begun else 0))
                place = _place_in(folder, request, bool(out))  # again, now that it cannot change
                if not place.job:
                    folder.check_is_free(outputs)
            except AnotherJob:
                if out:
                    raise
                continue
            yield place
            return


def _place_in(folder: FitFolder, request: _Request, is_named: bool) -> _Place:
    if not (job := folder.read_job()):
        return _Place(folder, None, request.splits)
    if not is_named and (job.finished or (folder.model.exists() and not job.identity)):
        raise AnotherJob(f'{folder.path} holds a finished run.')
    if job.identity:
        request.identity.check_is(job.identity, folder.path)
        splits = request.splits
    else:
        check_options(folder.path, job, request.given, is_named)
        splits = kept_splits(folder.path, request.declared)
    recipe = replace(job.recipe, weights=request.given['pretrained'] or job.recipe.weights)
    return _Place(folder, replace(job, recipe=recipe, images=_folders_of(splits)), splits)


def _folders_of(splits: Mapping[str, Split]) -> dict[str, str]:
    return {name: split.images for name, split in splits.items()}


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
            split=WHOLE,
            bit_depth=recipe.bit_depth,
            amp=machine.amp,
            **_continuing(folder.path / 'distill'),
        )
    if recipe.continued is not None and not folder.work_dir.exists():
        show_earlier_score(str(recipe.weights), val, machine.device)
    cfg.custom_hooks = [*(cfg.get('custom_hooks') or ()), dict(type='EViTProgressHook')]
    train(cfg, amp=machine.amp, **_continuing(folder.work_dir))


def _continuing(work_dir: Path) -> dict[str, Any]:
    return dict(work_dir=work_dir, resume=any(work_dir.glob('*.pth')))
