"""Write a child of a config in configs/fit/, with what the data and the options decide."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.config import Config

from ...coco.annotations import Annotations
from ...coco.scorer import check_labelled
from ...config.detection import detection_limit
from ...config.loading import escape_templates, load_config
from ...utils.errors import InputError
from ...utils.files import FilePath
from ..datasets.disjoint_splits import trained_classes
from ..datasets.split import Split
from .data_profile import check_not_too_thin
from .model_entries import has_light_head, model_entries
from .recipe import Recipe

MAX_VALIDATIONS = 6
TRAINED_PER_VALIDATED = 10  # images, at least, so that validation takes about 3% of the time
LONG_RUN = 24  # epochs: a shorter run ends before it overfits the lighting of its images


def child_config(splits: Mapping[str, Split], files: Sequence[FilePath], recipe: Recipe) -> str:
    """The config's text. `files` are the COCO files for the training and validation labels."""
    train, val = splits['train'].labels, splits['val'].labels
    classes = trained_classes(train)
    for labels in (train, val):
        check_labelled(labels, labels.cat2label(classes), masks=False)
        check_not_too_thin(labels, recipe.sides)
        if recipe.masks:
            _check_has_masks(labels, classes, recipe.detector)
    name = _base_of(recipe)
    base, max_dets = load_config(name), detection_limit(train, val)
    entries = {
        'model': model_entries(base.model.to_dict(), recipe, train, len(classes), max_dets),
        **_schedule_entries(base, recipe, splits),
        **_data_entries(base, recipe, classes, splits, files),
    }
    if recipe.whole_model is not None:
        entries['load_from'] = recipe.weights
    statements = [Config({key: value}).pretty_text for key, value in entries.items()]
    return f'# Written by mmevit.\n_base_ = {name!r}\n\n' + escape_templates(''.join(statements))


def validation_interval(epochs: int, splits: Mapping[str, Split]) -> int:
    """The epochs between two validations. A short run is validated only at its end."""
    train, val = (len(splits[name].labels.images) for name in ('train', 'val'))
    affordable = epochs * train // (TRAINED_PER_VALIDATED * val)
    return math.ceil(epochs / min(max(affordable, 1), MAX_VALIDATIONS))


def _check_has_masks(labels: Annotations, classes: Sequence[str], detector: str) -> None:
    trained = labels.cat2label(classes)
    bare = [a for a in labels.annotations if a['category_id'] in trained and not a['segmentation']]
    if bare:
        remedy = '--no-masks' if detector == 'gfl' else '--detector gfl'
        raise InputError(
            f'{labels.path} has {len(bare)} annotation(s) with no segmentation, the first in '
            f'{labels.images[bare[0]["image_id"]]["file_name"]}. Training masks needs a polygon or '
            f'a mask for every object. Label those, or train on boxes with {remedy}.'
        )


def _base_of(recipe: Recipe) -> str:
    """A whole detector takes the base whose learning rates suit the width of its head."""
    is_light = has_light_head(recipe.whole_model) if recipe.whole_model else recipe.light
    if recipe.detector == 'gfl' and not recipe.whole_model:
        return 'mmevit::fit/fit_gfl.py'
    if recipe.detector == 'gfl' and is_light:
        has_muon = hasattr(torch.optim, 'Muon')  # since torch 2.9
        return f'mmevit::fit/fit_gfl_{"finetune" if has_muon else "pretrained"}.py'
    detector = 'mask_rcnn' if recipe.detector == 'mask_rcnn' else 'retinanet'
    return f'mmevit::fit/fit_{detector}{"_light" if is_light else ""}.py'


def _schedule_entries(base: Config, recipe: Recipe, splits: Mapping[str, Split]) -> dict[str, Any]:
    assert recipe.epochs and recipe.batch_size
    steps = recipe.epochs * math.ceil(len(splits['train'].labels.images) / recipe.batch_size)
    warm_up, *others = base.param_scheduler
    warm_up_steps = min(max(int(steps * base.warm_up_fraction), 1), warm_up.end)
    # Starting one increment above zero wastes no step, which matters in a very short run.
    warm_up = dict(warm_up, end=warm_up_steps, start_factor=round(1 / warm_up_steps, 4))
    val_interval = validation_interval(recipe.epochs, splits)
    return dict(
        train_cfg=dict(max_epochs=recipe.epochs, val_interval=val_interval),
        param_scheduler=[warm_up, *others],
        auto_scale_lr=dict(base_batch_size=recipe.batch_size),
        randomness=dict(seed=recipe.seed),
    )


def _data_entries(
    base: Config,
    recipe: Recipe,
    classes: tuple[str, ...],
    splits: Mapping[str, Split],
    files: Sequence[FilePath],
) -> dict[str, Any]:
    label_files = [os.path.abspath(file) for file in files]
    folders = [os.path.abspath(splits[name].images) for name in ('train', 'val')]
    root = _common_folder([*folders, *map(os.path.dirname, label_files)])

    def from_root(path: str) -> str:
        return os.path.relpath(path, root) if root else path

    data_root = root and os.path.join(root, '')
    common = dict(data_root=data_root, metainfo=dict(classes=classes))
    common |= recipe.image_options.given()
    loaders: list[dict[str, Any]] = []
    for file, folder, pipeline in zip(label_files, folders, _pipelines(base, recipe), strict=True):
        paths = dict(ann_file=from_root(file), data_prefix=dict(img=from_root(folder)))
        loaders.append(dict(dataset=dict(common, **paths, pipeline=pipeline)))
        if recipe.workers is not None:
            loaders[-1].update(num_workers=recipe.workers, persistent_workers=recipe.workers > 0)
    train_loader, val_loader = loaders
    evaluator = dict(ann_file=label_files[1], metric=['bbox', 'segm'] if recipe.masks else 'bbox')
    return dict(
        data_root=data_root,
        metainfo=common['metainfo'],
        train_dataloader=dict(train_loader, batch_size=recipe.batch_size),
        val_dataloader=val_loader,
        test_dataloader=val_loader,
        val_evaluator=evaluator,
        test_evaluator=evaluator,
    )


def _pipelines(base: Config, recipe: Recipe) -> tuple[list[dict], list[dict]]:
    """The training pipeline and the test pipeline."""
    load_image = dict(type='LoadImageFromFile')
    load_labels = dict(type='LoadAnnotations', with_bbox=True, with_mask=recipe.masks)
    augmentation = [dict(base.scale_jitter, scale=recipe.sides)]
    if (recipe.epochs or 0) >= LONG_RUN:
        augmentation += base.lighting
    if recipe.flip:
        augmentation.append(dict(type='RandomFlip', prob=0.5))
    resize = dict(type='Resize', scale=recipe.sides, keep_ratio=True)
    meta_keys = ('img_id', 'img_path', 'ori_shape', 'img_shape', 'scale_factor')
    return (
        [load_image, load_labels, *augmentation, dict(type='PackDetInputs')],
        [load_image, resize, load_labels, dict(type='PackDetInputs', meta_keys=meta_keys)],
    )


def _common_folder(paths: Sequence[str]) -> str:
    try:
        return os.path.commonpath(paths)
    except ValueError:  # on Windows, they lie on different drives
        return ''
