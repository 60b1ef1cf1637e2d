"""Checks that a model and its data belong together, before any work is done."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mmengine.config import Config
from mmengine.evaluator import Evaluator
from mmengine.runner import BaseLoop, TestLoop, ValLoop
from torch import nn

from ..coco.dataset import EViTCocoDataset
from ..coco.metainfo import classes_in, match_names
from ..coco.metric import EViTCocoMetric
from ..coco.scorer import MAX_DETS
from ..config.detection import detection_limit, raise_limit
from ..utils.console import inform, warn
from ..utils.errors import InputError, first_few
from ..utils.modules import parts_named


def classes_of(dataset: Any, kind: str = 'classes') -> tuple[str, ...]:
    return classes_in(getattr(dataset, 'metainfo', None), kind)


def check_images(dataset: Any) -> None:
    for part in leaf_datasets(dataset):
        if isinstance(part, EViTCocoDataset):
            part.check_images()


def leaf_datasets(dataset: Any) -> list[Any]:
    """The plain datasets inside any ConcatDataset or wrapper."""
    if children := getattr(dataset, 'datasets', None):
        return [part for child in children for part in leaf_datasets(child)]
    wrapped = getattr(dataset, 'dataset', None)
    return [dataset] if wrapped is None else leaf_datasets(wrapped)


def check_training(model: nn.Module, loop: BaseLoop, val_loop: ValLoop | None) -> None:
    check_class_count(model, loop.dataloader.dataset)
    if val_loop:
        check_same_classes(loop.dataloader.dataset, val_loop.dataloader.dataset)
        check_evaluation(val_loop)
    check_images(loop.dataloader.dataset)


def check_evaluation(loop: ValLoop | TestLoop) -> None:
    dataset = loop.dataloader.dataset
    parts = leaf_datasets(dataset)
    # Other evaluators may give each metric its own part of the data.
    is_plain = len(parts) == 1 or type(loop.evaluator) is Evaluator
    for metric in loop.evaluator.metrics:
        if isinstance(metric, EViTCocoMetric) and is_plain:
            metric.check(part.get_data_info(i) for part in parts for i in range(len(part)))
    check_images(dataset)


def fit_detection_limit(cfg: Config, model: nn.Module, loop: ValLoop | TestLoop) -> None:
    """Raises the limit that a config has from COCO. Any other is its author's choice."""
    settings, key = (cfg.get('model') or {}).get('test_cfg'), ''
    if isinstance(settings, Mapping) and 'rcnn' in settings:
        settings, key = settings['rcnn'], 'rcnn.'
    limit = settings.get('max_per_img', -1) if isinstance(settings, Mapping) else -1
    for metric in loop.evaluator.metrics:
        if isinstance(metric, EViTCocoMetric) and metric.labels:
            counts = Counter(a['image_id'] for a in metric.labels.annotations if not a['iscrowd'])
            most = max(counts.values(), default=0)
            if limit == MAX_DETS < most:
                limit = detection_limit(metric.labels)
                raise_limit(cfg, model, limit)
                inform(f'An image has {most} objects, so the model reports up to {limit}.')
            elif 0 < limit < most:
                warn(
                    f'{metric.labels.path} has up to {most} objects in an image, but the model '
                    f'keeps only {limit}. Raise model.test_cfg.{key}max_per_img.'
                )


def check_class_count(model: nn.Module, dataset: Any) -> None:
    count = len(classes_of(dataset))
    things = len(classes_of(dataset, 'thing_classes'))  # what a panoptic model's box head knows
    parts = {
        f'model.{name}': head
        for name, head in parts_named(model, 'head').items()
        if not name.startswith('rpn_head')  # it tells objects from background only
        and 'semantic' not in name  # it has classes of its own
    }
    parts['data_preprocessor'] = model.get_submodule('data_preprocessor')
    wrong = [
        f'{name}.num_classes'
        for name, part in parts.items()
        if getattr(part, 'num_classes', None) not in (None, count, things)
    ]
    if count and wrong:
        raise InputError(
            f'The data has {count} classes ({first_few(classes_of(dataset))}), but the model is '
            'built for another number. Set it in the config, or pass --cfg-options '
            + ' '.join(f'{option}={count}' for option in wrong)
        )


def check_same_classes(train: Any, val: Any) -> None:
    first, second = classes_of(train), classes_of(val)
    if first and second and first != second:
        odd = sorted(set(first) ^ set(second))
        difference = f'only one has {first_few(odd)}' if odd else 'their order differs'
        raise InputError(
            f'The training and validation sets have different classes: {difference}. Give both '
            'the same class folders, or the same metainfo=dict(classes=...).'
        )


def check_trained_classes(meta: Mapping[str, Any], dataset: Any, name: str) -> None:
    """A label is a position, so a class in another position would be scored as another class."""
    classes = classes_of(dataset)
    trained = classes_in(meta.get('dataset_meta'))
    if not trained or not classes or match_names(trained, classes) == list(classes):
        return
    is_reordered = None not in match_names(trained, classes)
    difference = 'them in other positions' if is_reordered else 'other names'
    raise InputError(
        f'{name} was trained on the classes {first_few(trained, 8)}, but the data has '
        f'{difference}: {first_few(classes, 8)}. Give metainfo.classes the names and the order '
        'of the training, or score with `mmevit test MODEL DATA`, which matches them by name.'
    )
