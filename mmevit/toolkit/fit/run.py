"""From a labelled folder to a model worth shipping."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ...compat.device import running_on
from ...engine.work_dir import LOCK_PATIENCE
from ...utils.console import inform
from ...utils.errors import InputError, Interrupted, TrainingStopped
from ...utils.files import FilePath
from ...utils.machine import choose_device, gains_from_amp
from ...utils.outputs import Outputs
from ..datasets.reading import read_dataset
from ..datasets.split import Split
from ..datasets.split_names import WHOLE
from ..distill.commands import distill as distil
from ..distill.teacher import check_transformers
from ..train.commands import train
from .data_profile import warn_of_tiny_objects
from .folder import FitFolder
from .job import AnotherJob, Identity, Job, deciding_options
from .jobs_without_digests import check_options, kept_splits
from .options import FitOptions
from .plan import Machine, describe, plan
from .results import FitResult, conclude, show_earlier_score
from .starting_weights import starting_recipe, trained_on_by, warn_of_no_weights


def run_fit(data: FilePath, out: FilePath | None, options: FitOptions) -> FitResult:
    root = _root_of(Path(data).resolve())
    if out and Path(out).resolve().is_relative_to(root) and not Path(out, 'config.py').exists():
        raise InputError(f'{out} lies inside {root}, which is never written to. Choose another.')
    device = choose_device(options.device)
    machine = Machine(device, gains_from_amp(device) if options.amp is None else options.amp)
    recipe = starting_recipe(options)
    found = read_dataset(data, options.images, options.format, image_options=recipe.pictures)
    dataset = found.for_training(options.split, trained_on_by(recipe))
    summary = dataset.summary()
    inform(f'{summary}\n')
    declared = found.standard_splits(options.split)
    request = _Request(deciding_options(options), dataset.splits, declared)
    outputs = Outputs(data, options.pretrained, *dataset.files())
    with _claimed_folder(root, out, request, outputs) as (folder, job, splits), running_on(device):
        if (job.distils if job else options.distill) and not folder.distilled.exists():
            check_transformers()
        if not job:
            warn_of_no_weights(recipe, options.from_scratch or options.distill)
            recipe = plan(recipe, splits, options.time, machine, is_size_given=bool(options.size))
            job = Job(recipe, options.distill, _folders_of(splits), options.time, request.identity)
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
        return conclude(folder, job, cfg, splits, summary, device)


@dataclass(frozen=True)
class _Request:
    given: dict[str, Any]  # the options
    splits: dict[str, Split]
    declared: dict[str, Split]  # as the dataset has them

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


@contextmanager
def _claimed_folder(
    root: Path, out: FilePath | None, request: _Request, outputs: Outputs
) -> Iterator[_Place]:
    """Without `out`, only an unfinished run of the same job continues. Any other gets a new one."""
    candidates = [Path(out).absolute()] if out else _default_folders(root)
    for path in candidates:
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
    """What the folder holds of this job. Raises AnotherJob if it holds another."""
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
    recipe, must_distill = job.recipe, job.distils and not folder.distilled.exists()
    inform(describe(job, must_distill))
    if must_distill:
        distil(
            folder.labels('train'),
            folder.distilled,
            variant=recipe.variant.name,
            pretrained=recipe.weights,
            images=job.images['train'],
            split=WHOLE,
            bit_depth=recipe.pictures.bit_depth,
            amp=machine.amp,
            **_continuing(folder.path / 'distill'),
        )
    if recipe.whole_model is not None and not folder.work_dir.exists():
        show_earlier_score(str(recipe.weights), val, machine.device)
    cfg.custom_hooks = [*(cfg.get('custom_hooks') or ()), dict(type='EViTProgressHook')]
    train(cfg, amp=machine.amp, **_continuing(folder.work_dir))


def _continuing(work_dir: Path) -> dict[str, Any]:
    return dict(work_dir=work_dir, resume=any(work_dir.glob('*.pth')))
