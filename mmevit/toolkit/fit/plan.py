"""Choose the input size and the number of epochs that suit the data, the machine and the time."""

import math
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...coco.annotations import Annotations
from ...coco.images import Size
from ...config.loading import load_config
from ...models.zoo import PREFIX
from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.machine import choose_device, gains_from_amp, loader_workers
from ..datasets.split import Split
from .child_config import validation_interval
from .data_profile import (
    candidate_sizes,
    min_size,
    small_object_side,
    typical_size,
    warn_of_tiny_objects,
)
from .folder import FitFolder
from .job import Job
from .options import DETECTORS, FitOptions
from .recipe import Recipe
from .scale_jitter import canvas_size
from .starting_point import StartingPoint, log_start
from .timing import time_a_step

CPU_MINUTES = 30
MARGIN = 0.95  # of the time budget, as a machine's speed varies
TIMING = 0.01  # of the time budget, for each measurement of the step time
FIXED_SECONDS = 15  # for starting, publishing and the report
PREDICTION = 1 / 3  # of an image's training time: the forward pass
# Small objects gain more from pixels than from epochs, and large ones the reverse. A size is
# chosen only if training sees this many images for each pixel of a small object's area.
IMAGES_PER_PIXEL = 4


class Machine(NamedTuple):
    device: str
    amp: bool


def machine_for(options: FitOptions) -> Machine:
    device = choose_device(options.device)
    return Machine(device, gains_from_amp(device) if options.amp is None else options.amp)


def plan(
    start: StartingPoint, splits: Mapping[str, Split], options: FitOptions, machine: Machine
) -> Recipe:
    """The starting point's recipe, with every open choice made."""
    train, is_cpu, recipe = splits['train'].labels, machine.device == 'cpu', start.recipe
    if recipe.light is None:
        recipe = replace(recipe, light=is_cpu)
    if recipe.size and not options.size:  # an earlier model's, which may not suit these objects
        recipe = replace(recipe, size=max(recipe.size, min_size(train)))

    if options.time or (is_cpu and not options.epochs):
        recipe = _within_budget(recipe, splits, options, machine)
    elif is_cpu:
        recipe = recipe.with_defaults(train, recipe.size or candidate_sizes(train)[-1])
    else:
        recipe = recipe.with_defaults(
            train, recipe.size or max(typical_size(train), min_size(train))
        )
    log_start(start, splits, options)
    warn_of_tiny_objects(train, recipe.sides)
    batch_bytes = (recipe.batch_size or 1) * 3 * math.prod(recipe.sides)
    return replace(recipe, workers=loader_workers(machine.device, len(train.images), batch_bytes))


def _within_budget(
    asked: Recipe, splits: Mapping[str, Split], options: FitOptions, machine: Machine
) -> Recipe:
    """Time some training steps, and choose the size and the epochs that fill the time budget."""
    train = splits['train'].labels
    seconds = 60 * (options.time or CPU_MINUTES) * MARGIN - FIXED_SECONDS

    # A step has a fixed cost too, so a small size makes large ones look slower than they are.
    size = asked.size or candidate_sizes(train)[0]
    while True:
        recipe = asked.with_defaults(train, size)
        per_image = _seconds_per_image(recipe, splits, machine, TIMING * seconds)
        pixels = seconds / per_image * _area(size)
        if asked.size or (best := best_size(recipe, train, pixels)) <= size:
            break
        size = best
    if options.size and not options.time:  # a larger size takes more time, and no epochs away
        with suppress(InputError):  # the objects are too small for any size to be chosen
            seconds *= max(_area(size) / _area(best_size(recipe, train, pixels)), 1)

    def total(epochs: int) -> float:
        counts = {name: len(split.labels.images) for name, split in splits.items()}
        validations = math.ceil(epochs / validation_interval(epochs, splits))
        predictions = validations * counts['val'] + counts.get('test', 0)
        return per_image * (epochs * counts['train'] + PREDICTION * predictions)

    most = (recipe.epochs or 1) * (4 if options.time else 1)  # time that is offered is used
    epochs = max((n for n in range(1, most + 1) if total(n) <= seconds), default=0)
    if not epochs and options.time:
        needed = math.ceil((total(1) + FIXED_SECONDS) / MARGIN / 60)
        raise InputError(
            f'One epoch does not fit in {options.time:g} minute(s). Give --time {needed} or more.'
        )
    epochs = max(epochs, 1)
    expected = max(round((total(epochs) + FIXED_SECONDS) / 60), 1)
    more = '' if options.time else f' For a better model, allow more: --time {4 * CPU_MINUTES}.'
    inform(f'Planned for about {expected} minute(s) on this machine.{more}')
    return replace(recipe, epochs=epochs)


def best_size(recipe: Recipe, train: Annotations, pixels: float) -> Size:
    """The largest size at which training on this many pixels in all sees enough images."""
    count, sizes = len(train.images), candidate_sizes(train)
    per_pixel = IMAGES_PER_PIXEL * (2 if recipe.whole_model is None else 1)  # a new head needs more

    def is_affordable(size: Size) -> bool:
        wanted = per_pixel * small_object_side(train, size) ** 2
        return pixels / _area(size) >= min(max(wanted, 2 * count), (recipe.epochs or 1) * count)

    return max(filter(is_affordable, sizes), default=sizes[0])


def _area(size: Size) -> int:
    return math.prod(canvas_size(size))


def _seconds_per_image(
    recipe: Recipe, splits: Mapping[str, Split], machine: Machine, seconds: float
) -> float:
    with tempfile.TemporaryDirectory() as path:
        folder = FitFolder(Path(path))
        folder.write_labels_and_config(Job(recipe, False, {}), splits)
        step = time_a_step(load_config(folder.config), *machine, seconds)
    return step / min(recipe.batch_size or 1, len(splits['train'].labels.images))


def describe(job: Job, must_distill: bool) -> str:
    """The numbered steps that `fit` is about to take."""
    recipe = job.recipe
    long, short = recipe.sides
    detector = DETECTORS[recipe.detector]
    if recipe.whole_model and recipe.detector != 'gfl':
        detector = recipe.whole_model['type']
    detector = detector.replace('RCNN', ' R-CNN')
    if recipe.whole_model is not None:
        model = f'the {detector} of {str(recipe.weights).removeprefix(PREFIX)}'
    else:
        kind = f'light {detector}' if recipe.light else detector
        model = f'a {kind} on {recipe.backbone or recipe.variant.name}'
    if recipe.masks and recipe.detector == 'gfl':
        model += ' with a mask head'
    steps = ['Distill the backbone on the training images.'] if must_distill else []
    steps += [
        f'Train {model} at {long}x{short} for {recipe.epochs} epoch(s).',
        'Write model.pth and report.html. If this is stopped, the same command resumes it.',
    ]
    return '\n'.join(f'{number}. {step}' for number, step in enumerate(steps, start=1))
