"""Recognize a job that has no `Identity`, by its plan and the labels in its folder."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...coco.annotations import Annotations
from ...coco.records import read_coco
from ..datasets.files import real_paths
from ..datasets.split import Split
from .job import Job, described, other_data, other_options


def check_options(folder: Path, job: Job, given: Mapping[str, Any], is_named: bool) -> None:
    """Refuse options that differ from the job's plan, which is all that it records.

    In a folder that the user names, an option that is left out keeps its value.
    """
    recipe = job.recipe
    is_own_file = recipe.weights and not recipe.backbone and '::' not in recipe.weights
    begun: dict[str, Any] = (
        vars(recipe)
        | vars(recipe.pictures)
        | dict(
            time=job.minutes,
            variant=recipe.variant.name,
            distill=job.distils or None,
            from_scratch=not recipe.weights or None,
            pretrained=recipe.weights if is_own_file or given['pretrained'] else None,
        )
    )
    decisive = () if is_named else ('pretrained', 'from_scratch', 'distill', 'backbone', 'time')
    for name, value in given.items():
        is_moved = name == 'pretrained' and value and not os.path.exists(begun[name] or '.')
        if is_moved and os.path.basename(value) == os.path.basename(begun[name]):
            continue
        if (value is not None or name in decisive) and value != begun[name]:
            raise other_options(folder, name, begun[name], value)


def kept_splits(folder: Path, declared: Mapping[str, Split]) -> dict[str, Split]:
    """Those of the folder, if they hold the very labels of the dataset. Its images may have moved."""
    files = {name: folder / f'labels/{name}.json' for name in ('train', 'val', 'test')}
    kept = {name: read_coco(file) for name, file in files.items() if file.exists()}
    found = {name: _contents(split.labels) for name, split in declared.items()}
    for name, labels in kept.items():
        if _contents(labels) - found.get(name, found['train']):
            raise other_data(folder, name)
    every = sum(map(_contents, kept.values()), Counter())
    for name, contents in found.items():
        if contents - every:
            raise other_data(folder, name)
    paths = [path for split in declared.values() for path in split.paths()]
    return {name: _located(folder, name, labels, paths) for name, labels in kept.items()}


def _located(folder: Path, name: str, labels: Annotations, paths: list[str]) -> Split:
    """With the folder from which their file names lead to some of `paths`."""
    first = os.path.normpath(next(iter(labels.images.values()))['file_name'])
    tail, real = os.sep + first, set(real_paths(paths))
    if os.path.isabs(first):
        starts = [os.sep]
    else:
        starts = [path.removesuffix(tail) for path in paths if path.endswith(tail)]
    for start in starts:
        if set(real_paths(Split(labels, start).paths())) <= real:
            return Split(labels, start)
    raise other_data(folder, name)


def _contents(labels: Annotations) -> Counter:
    return Counter(
        (os.path.basename(labels.images[key]['file_name']), *described(labels, annotations))
        for key, annotations in labels.by_image().items()
    )
