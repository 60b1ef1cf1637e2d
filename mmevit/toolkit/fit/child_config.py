"""Write a child of a config in configs/fit/, with what the data and the options decide."""

import math
import os
from collections.abc import Sequence
from typing import Any

from mmengine.config import Config

from ...coco.images import Size
from ...coco.scorer import check_labelled
from ...config.detection import detection_limit
from ...config.loading import escape_templates, load_config
from ...utils.files import FilePath
from ...utils.outputs import STAMP
from ..datasets.split import Split
from ..datasets.splits import trained_classes
from .data_profile import check_not_too_thin
from .model_entries import has_narrow_head, model_entries
from .recipe import Recipe

VALIDATIONS = 6
HEADROOM = 1.5  # crops enlarge, so a large image is first shrunk to this many times the size
AUGMENT_FROM = 24  # epochs: a shorter run ends before it has learnt the plain images by heart


def child_config(train: Split, val: Split, files: Sequence[FilePath], recipe: Recipe) -> str:
    """`files` are the two COCO files that will hold the labels."""
    classes = trained_classes(train.labels)
    for split in (train, val):
        labels = split.labels
        check_labelled(labels, labels.labels(classes), masks=recipe.detector == 'mask_rcnn')
        check_not_too_thin(labels, recipe.sides)
    name = _base_of(recipe)
    base, limit = load_config(name), detection_limit(train.labels, val.labels)
    entries = {
        'model': model_entries(base, recipe, train.labels, len(classes), limit),
        **_schedule_entries(base, recipe, len(train.labels.images)),
        **_data_entries(base, recipe, classes, train, val, files),
    }
    if recipe.whole_model is not None:
        entries['load_from'] = recipe.weights
    statements = [Config({key: value}).pretty_text for key, value in entries.items()]
    return f'# {STAMP}.\n_base_ = {name!r}\n\n' + escape_templates(''.join(statements))


def _base_of(recipe: Recipe) -> str:
    """A whole model replaces the base's, and takes the rates that suit its width."""
    is_narrow = has_narrow_head(recipe.whole_model) if recipe.whole_model else recipe.light
    if recipe.detector == 'gfl' and not recipe.whole_model:
        return 'mmevit::fit/fit_gfl.py'
    if recipe.detector == 'gfl' and is_narrow:
        return 'mmevit::fit/fit_gfl_pretrained.py'
    detector = 'mask_rcnn' if recipe.detector == 'mask_rcnn' else 'retinanet'
    return f'mmevit::fit/fit_{detector}{"_light" if is_narrow else ""}.py'


def _schedule_entries(base: Config, recipe: Recipe, pictures: int) -> dict[str, Any]:
    assert recipe.epochs and recipe.batch_size
    steps = recipe.epochs * math.ceil(pictures / recipe.batch_size)
    warm_up, *others = base.param_scheduler
    validate_every = math.ceil(recipe.epochs / VALIDATIONS)
    return dict(
        train_cfg=dict(max_epochs=recipe.epochs, val_interval=validate_every),
        param_scheduler=[dict(warm_up, end=min(max(steps // 8, 2), warm_up.end)), *others],
        auto_scale_lr=dict(base_batch_size=recipe.batch_size),
        randomness=dict(seed=recipe.seed),
    )


def _data_entries(
    base: Config,
    recipe: Recipe,
    classes: tuple[str, ...],
    train: Split,
    val: Split,
    files: Sequence[FilePath],
) -> dict[str, Any]:
    label_files = [os.path.abspath(file) for file in files]
    folders = [os.path.abspath(split.images) for split in (train, val)]
    root = _common_folder([*folders, *map(os.path.dirname, label_files)])

    def from_root(path: str) -> str:
        return os.path.relpath(path, root) if root else path

    data_root = root and os.path.join(root, '')
    common = dict(data_root=data_root, metainfo=dict(classes=classes), **recipe.pictures.given())
    pipelines = (
        _pipeline(base.train_pipeline, recipe.sides, _augmentation(base, recipe, train)),
        _pipeline(base.test_pipeline, recipe.sides, []),
    )
    loaders: list[dict[str, Any]] = []
    for file, folder, pipeline in zip(label_files, folders, pipelines, strict=True):
        paths = dict(ann_file=from_root(file), data_prefix=dict(img=from_root(folder)))
        loaders.append(dict(dataset=dict(common, **paths, pipeline=pipeline)))
        if recipe.workers is not None:
            loaders[-1].update(num_workers=recipe.workers, persistent_workers=recipe.workers > 0)
    train_loader, val_loader = loaders
    evaluator = dict(ann_file=label_files[1])
    return dict(
        data_root=data_root,
        metainfo=common['metainfo'],
        train_dataloader=dict(train_loader, batch_size=recipe.batch_size),
        val_dataloader=val_loader,
        test_dataloader=val_loader,
        val_evaluator=evaluator,
        test_evaluator=evaluator,
    )


def _pipeline(inherited: list[dict], size: Size, before_resizing: list[dict]) -> list[dict]:
    steps = []
    for step in inherited:
        own = {key: value for key, value in step.items() if key not in ('_scope_', 'backend_args')}
        if step['type'] == 'Resize':
            steps += before_resizing
            own['scale'] = size
        steps.append(own)
    return steps


def _augmentation(base: Config, recipe: Recipe, train: Split) -> list[dict]:
    if (recipe.epochs or 0) < AUGMENT_FROM:
        return []
    # At a photograph's own size, the masks of a crowded one would take gigabytes.
    scale = tuple(round(HEADROOM * side) for side in recipe.sides)
    if max(max(i['width'], i['height']) for i in train.labels.images.values()) > scale[0]:
        return [dict(type='Resize', scale=scale, keep_ratio=True), *base.augmentation]
    return base.augmentation


def _common_folder(paths: Sequence[str]) -> str:
    try:
        return os.path.commonpath(paths)
    except ValueError:  # on Windows, they lie on different drives
        return ''
