"""What `fit` will do: the recipe that suits the data, the machine and the time."""

import math
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...checkpoints.pretrained import PREFIX
from ...config.loading import load_config
from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.machine import loader_workers
from ..datasets.split import Split
from .child_config import VALIDATIONS
from .data_profile import least_size
from .folder import FitFolder
from .job import Job
from .options import DETECTORS
from .recipe import Recipe
from .timing import seconds_for_work, time_a_step

CPU_MINUTES = 30
MARGIN = 0.9  # of the time, as a machine's pace varies
PREDICTION = 0.5  # of an image's training time, with NMS and scoring
FIXED_SECONDS = 20  # starting, publishing and the report


class Machine(NamedTuple):
    device: str
    amp: bool


def plan(
    asked: Recipe,
    splits: Mapping[str, Split],
    minutes: float | None,
    machine: Machine,
    is_size_given: bool,
) -> Recipe:
    """Complete the recipe. Its size may be an earlier model's, which `is_size_given` is not."""
    train = splits['train'].labels
    if asked.size and not is_size_given:
        asked = replace(asked, size=max(asked.size, least_size(train)))
    is_settled = asked.size and asked.epochs
    if minutes is None and (is_settled or machine.device != 'cpu'):
        return _with_workers(asked.completed_for(train), splits, machine)
    seconds = 60 * (minutes or CPU_MINUTES) * MARGIN - FIXED_SECONDS
    work = seconds / seconds_for_work(machine.device)
    recipe = asked.completed_for(train, work)
    recipe = _with_workers(recipe, splits, machine)
    if asked.epochs:
        return recipe

    if is_size_given and minutes is None:  # a larger size takes more time, and no epochs away
        with suppress(InputError):  # no size would be chosen
            usual = replace(asked, size=None, light=recipe.light).completed_for(train, work)
            seconds *= max(recipe.work() / usual.work(), 1)

    step = _time_a_step(recipe, splits, machine)
    batch_size, most = recipe.batch_size or 1, recipe.epochs or 1
    an_epoch = step * math.ceil(len(train.images) / batch_size)
    predicting = {
        name: PREDICTION * step / batch_size * len(s.labels.images) for name, s in splits.items()
    }

    def total(epochs: int) -> float:
        validations = min(epochs, VALIDATIONS) + 1
        return epochs * an_epoch + validations * predicting['val'] + predicting.get('test', 0)

    longest = 4 * most if minutes else most  # time that is offered may as well be used
    epochs = max((n for n in range(1, longest + 1) if total(n) <= seconds), default=0)
    if not epochs and minutes:
        needed = math.ceil((total(1) + FIXED_SECONDS) / MARGIN / 60)
        raise InputError(
            f'One epoch does not fit in {minutes:g} minute(s). Give --time {needed} or more.'
        )
    epochs = max(epochs, 1)
    expected = max(round((total(epochs) + FIXED_SECONDS) / 60), 1)
    more = '' if minutes else f' For a better model, allow more: --time {4 * CPU_MINUTES}.'
    inform(f'Planned for about {expected} minute(s) on this machine.{more}')
    return replace(recipe, epochs=epochs)


def _with_workers(recipe: Recipe, splits: Mapping[str, Split], machine: Machine) -> Recipe:
    batch_bytes = (recipe.batch_size or 1) * 3 * 4 * math.prod(recipe.sides)  # augmented: float32
    workers = loader_workers(machine.device, len(splits['train'].labels.images), batch_bytes)
    return replace(recipe, workers=workers)


def _time_a_step(recipe: Recipe, splits: Mapping[str, Split], machine: Machine) -> float:
    with tempfile.TemporaryDirectory() as path:
        folder = FitFolder(Path(path))
        folder.write(Job(recipe, False, {}), splits)
        return time_a_step(load_config(folder.config), *machine)


def describe(job: Job, must_distill: bool) -> str:
    recipe = job.recipe
    long, short = recipe.sides
    detector = (recipe.whole_model or {}).get('type', DETECTORS[recipe.detector])
    detector = detector.replace('RCNN', ' R-CNN')
    if recipe.whole_model is not None:
        model = f'the {detector} of {str(recipe.weights).removeprefix(PREFIX)}'
    else:
        kind = f'light {detector}' if recipe.light else detector
        model = f'a {kind} on {recipe.backbone or recipe.variant.name}'
    steps = ['Distil the backbone on the training images.'] if must_distill else []
    steps += [
        f'Train {model} at {long}x{short} for {recipe.epochs} epoch(s).',
        'Write model.pth and report.html. If this is stopped, the same command continues it.',
    ]
    return '\n'.join(f'{number}. {step}' for number, step in enumerate(steps, start=1))
