"""Recognize the job of an earlier release, by its plan and the labels in its folder."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...coco.annotations import Annotations
from ...coco.records import read_coco
from ..datasets.files import real_paths
from ..datasets.hashes import TrainingImages
from ..datasets.similarity import group_similar
from ..datasets.split import Split
from .job import Job, described, other_data, other_options


def check_options(folder: Path, job: Job, given: Mapping[str, Any], is_named: bool) -> None:
    """For a job with no `Identity`: refuse options that differ from its plan.

    In a folder that the user names, an option that is left out keeps its value.
    """
    recipe = job.recipe
    is_own_file = recipe.weights and not recipe.backbone and '::' not in recipe.weights
    begun: dict[str, Any] = (
        vars(recipe)
        | vars(recipe.image_options)
        | dict(
            time=job.minutes,
            variant=recipe.variant.name,
            distill=job.distill or None,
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


def stored_splits(folder: Path, declared: Mapping[str, Split]) -> dict[str, Split]:
    """The folder's own splits, if the dataset has all of their labels. Images may have moved."""
    files = {name: folder / f'labels/{name}.json' for name in ('train', 'val', 'test')}
    stored = {name: read_coco(file) for name, file in files.items() if file.exists()}
    for name, labels in stored.items():
        if _contents(labels) - _all_contents(declared):
            raise other_data(folder, name)
    paths = [path for split in declared.values() for path in split.paths()]
    return {name: _located(folder, name, labels, paths) for name, labels in stored.items()}


def check_no_new_images(
    folder: Path,
    stored: Mapping[str, Split],
    declared: Mapping[str, Split],
    trained_on: TrainingImages,
) -> None:
    """Refuse images that the folder lacks, unless 0.2 may have left them out as look-alikes."""
    own = set(real_paths(path for split in stored.values() for path in split.paths()))
    names = {path: name for name, split in declared.items() for path in real_paths(split.paths())}
    groups, known = group_similar(list(names), trained_on)
    known |= {group for path, group in zip(names, groups, strict=True) if path in own}
    for name, group in zip(names.values(), groups, strict=True):
        if group not in known:
            raise other_data(folder, name)


def check_same_splits(
    folder: Path, stored: Mapping[str, Split], declared: Mapping[str, Split]
) -> None:
    """For a job with no `Identity`: refuse a dataset with more images, or with other splits."""
    for name, split in stored.items():
        if _contents(split.labels) - _contents(declared.get(name, declared['train']).labels):
            raise other_data(folder, name)
    for name, split in declared.items():
        if _contents(split.labels) - _all_contents(stored):
            raise other_data(folder, name)


def _located(folder: Path, name: str, labels: Annotations, paths: list[str]) -> Split:
    """The split, with the image folder from which its file names lead to some of `paths`."""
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


def _all_contents(splits: Mapping[str, Split]) -> Counter:
    return sum((_contents(split.labels) for split in splits.values()), Counter())
