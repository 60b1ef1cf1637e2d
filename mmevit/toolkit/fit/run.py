"""The steps of `fit`: read the dataset, choose a folder, plan, train, and publish the model.

Labels of any format are converted to OUT/labels/SPLIT.json, as COCO. Training reads only those,
through `EViTCocoDataset`. The images stay where they are.
"""

import copy
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import torch
from mmengine.config import Config

from ...compat.device import running_on
from ...config.locations import metrics
from ...engine.header import OutOfMemory
from ...engine.work_dir import LOCK_PATIENCE
from ...utils.console import inform
from ...utils.errors import InputError, Interrupted, TrainingStopped
from ...utils.files import FilePath
from ..datasets.hashes import TrainingImages
from ..datasets.reading import read_dataset
from ..datasets.split import Split
from ..datasets.split_names import WHOLE
from ..distill.commands import distill
from ..distill.teacher import check_transformers
from ..train.commands import train
from .folder import FitFolder
from .job import AnotherJob, Identity, Job, deciding_options
from .older_jobs import check_no_new_images, check_options, check_same_splits, stored_splits
from .options import FitOptions
from .plan import Machine, describe, machine_for, plan
from .results import FitResult, conclude, show_earlier_score
from .starting_point import starting_point


def run_fit(
    data: FilePath,
    out: FilePath | None,
    images: FilePath | None,
    split: str | None,
    format: str | None,
    options: FitOptions,
    arguments: Mapping[str, Any],
) -> FitResult:
    """`arguments` are those of `fit`, as the user gave them."""
    root = _root_of(Path(data).resolve())
    if out and Path(out).resolve().is_relative_to(root) and not Path(out, 'config.py').exists():
        raise InputError(f'{out} lies inside {root}, which is never written to. Choose another.')
    machine, start = machine_for(options), starting_point(options)
    raw_dataset = read_dataset(data, images, format, image_options=start.recipe.image_options)
    dataset = raw_dataset.for_training(split, start.trained_on)
    summary = dataset.summary()
    inform(f'{summary}\n')
    declared = raw_dataset.standard_splits(split)
    request = _Request(deciding_options(options), dataset.splits, declared, start.trained_on)
    claim = _lock_output_folder(root, out, request)
    # `splits` is `dataset.splits`, unless an earlier release began this run.
    with claim as (folder, job, splits), running_on(machine.device), _explaining_memory():
        if (job.distill if job else options.distill) and not folder.distilled.exists():
            check_transformers()
        if not job:
            recipe = plan(start, splits, options, machine)
            job = Job(recipe, options.distill, _folders_of(splits), options.time, request.identity)
        elif splits is not request.splits:
            inform(
                f'An earlier mmevit began this run, so it keeps its splits in {folder.path}/labels.'
            )
            summary = replace(raw_dataset, splits=splits).summary()  # for the report
        if not folder.config.exists():
            folder.write_labels_and_config(job, splits)
        elif job.identity:
            folder.follow_renaming(splits)
        job = folder.reopened(job) if job.finished else job
        cfg = folder.load_config(job)
        if not job.finished:
            inform(describe(job, must_distill=job.distill and not folder.distilled.exists()))
            if start.classes and not folder.work_dir.exists():
                show_earlier_score(str(job.recipe.weights), splits['val'], machine.device)
            _train(folder, job, cfg, machine)
        given = _non_default(arguments) | dict(light=job.recipe.light)
        return conclude(folder, job, cfg, splits, summary, machine.device, given)


@contextmanager
def _explaining_memory() -> Iterator[None]:
    """Advise `fit`'s own flags when the GPU runs out of memory, and not those of `train`."""
    try:
        yield
    except (OutOfMemory, torch.cuda.OutOfMemoryError):
        raise InputError(
            'The GPU ran out of memory. Run fit again with a smaller --batch-size or --size, or '
            'with --light. That is a new run, so it needs another --out if you gave one.'
        ) from None


def _non_default(arguments: Mapping[str, Any]) -> dict[str, Any]:
    off_by_default = ('from_scratch', 'distill')
    return {
        name: value
        for name, value in arguments.items()
        if value is not None and (value or name not in off_by_default)
    }


@dataclass(frozen=True)
class _Request:
    given: dict[str, Any]  # the options
    splits: dict[str, Split]
    declared: dict[str, Split]  # as the dataset has them
    trained_on: TrainingImages  # of the starting weights

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self.given, self.splits)


class _RunState(NamedTuple):
    folder: FitFolder
    job: Job | None  # that has begun there
    splits: dict[str, Split]


def _root_of(data: Path) -> Path:
    """The dataset's folder, if `data` is a file such as data.yaml."""
    return data.parent if data.suffix.lower() in ('.data', '.yaml', '.yml') else data


@contextmanager
def _lock_output_folder(root: Path, out: FilePath | None, request: _Request) -> Iterator[_RunState]:
    """Lock `out`, or else the first default folder that is new or holds this job unfinished."""
    candidates = [Path(out).absolute()] if out else _default_folders(root)
    for path in candidates:
        folder = FitFolder(path)
        with ExitStack() as claim:
            try:
                # A killed run's workers hold its lock for some seconds more.
                is_begun = _read_run_state(folder, request, bool(out)).job is not None
                claim.enter_context(folder.claimed(LOCK_PATIENCE if is_begun else 0))
                place = _read_run_state(
                    folder, request, bool(out)
                )  # again, now that it cannot change
                if not place.job:
                    folder.check_is_free()
            except AnotherJob:
                if out:
                    raise
                continue
            yield place
            return


def _read_run_state(folder: FitFolder, request: _Request, is_named: bool) -> _RunState:
    """What the folder holds of this job. Raises AnotherJob if it holds another."""
    if not (job := folder.read_job()):
        return _RunState(folder, None, request.splits)
    if not is_named and (job.finished or (folder.model.exists() and not job.identity)):
        raise AnotherJob(f'{folder.path} holds a finished run.')
    identity, splits = request.identity, request.splits
    if job.identity:
        identity.check_options(job.identity, folder.path)
        if job.has_older_splits and identity.splits != job.identity.splits:
            splits = stored_splits(folder.path, request.declared)
            check_no_new_images(folder.path, splits, request.declared, request.trained_on)
            identity = Identity.of(request.given, splits)
        identity.check_splits(job.identity, folder.path)
    else:
        check_options(folder.path, job, request.given, is_named)
        splits = stored_splits(folder.path, request.declared)
        check_same_splits(folder.path, splits, request.declared)
    recipe = replace(job.recipe, weights=request.given['pretrained'] or job.recipe.weights)
    return _RunState(folder, replace(job, recipe=recipe, images=_folders_of(splits)), splits)


def _folders_of(splits: Mapping[str, Split]) -> dict[str, str]:
    return {name: split.images for name, split in splits.items()}


def _default_folders(data: Path) -> Iterator[Path]:
    name = data.name if data.is_dir() else data.parent.name
    parent = Path('work_dirs').absolute()
    if parent.resolve().is_relative_to(data):
        parent = data.parent / 'work_dirs'
    return (parent / (name if n == 1 else f'{name}-{n}') for n in count(1))


def _train(folder: FitFolder, job: Job, cfg: Config, machine: Machine) -> None:
    """Distill the backbone if that is still to do, and train. Both resume where they stopped."""
    recipe, cfg = job.recipe, copy.deepcopy(cfg)
    cfg.custom_hooks = [*(cfg.get('custom_hooks') or ()), dict(type='EViTProgressHook')]
    # The report reuses the last validation, so that is saved, and runs in fp32 as model.pth does.
    for metric in metrics(cfg, 'val'):
        metric.setdefault('outfile_prefix', str(folder.detections))
    if machine.amp:
        cfg.optim_wrapper.type = 'AmpOptimWrapper'
    try:
        if job.distill and not folder.distilled.exists():
            distill(
                folder.ann_file('train'),
                folder.distilled,
                variant=recipe.variant.name,
                pretrained=recipe.weights,
                images=job.images['train'],
                split=WHOLE,
                bit_depth=recipe.image_options.bit_depth,
                amp=machine.amp,
                **_resuming(folder.path / 'distill'),
            )
        train(cfg, **_resuming(folder.work_dir))
    except TrainingStopped as stop:
        if not stop.checkpoint:
            raise
        advice = 'To resume, repeat this command as it is.'
        raise Interrupted(f'{stop.when}. {advice}', stop.signal_number) from None


def _resuming(work_dir: Path) -> dict[str, Any]:
    return dict(work_dir=work_dir, resume=any(work_dir.glob('*.pth')))
