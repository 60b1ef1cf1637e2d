"""Check that a model and its data belong together, before any work is done."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mmengine.config import Config
from mmengine.evaluator import Evaluator
from mmengine.runner import TestLoop, ValLoop
from torch import nn

from ..coco.annotations import Annotations
from ..coco.dataset import EViTCocoDataset
from ..coco.metainfo import classes_in
from ..coco.metric import EViTCocoMetric
from ..coco.scorer import MAX_DETS
from ..config.building import main_model
from ..config.detection import detection_limit, raise_limit
from ..utils.console import inform, warn
from ..utils.errors import InputError, first_few
from ..utils.modules import parts_named
from .backbones import main_backbone
from .large_masks import encode_large_masks


def classes_of(dataset: Any, kind: str = 'classes') -> tuple[str, ...]:
    return classes_in(getattr(dataset, 'metainfo', None), kind)


def leaf_datasets(dataset: Any) -> list[Any]:
    """Return the plain datasets inside any ConcatDataset or wrapper."""
    if children := getattr(dataset, 'datasets', None):
        return [part for child in children for part in leaf_datasets(child)]
    wrapped = getattr(dataset, 'dataset', None)
    return [dataset] if wrapped is None else leaf_datasets(wrapped)


def prepare_training(runner: Any) -> None:
    dataset = runner.train_dataloader.dataset
    check_class_count(runner.bare_model, dataset, runner.cfg)
    if runner.val_loop:
        _check_same_classes(dataset, runner.val_dataloader.dataset)
        prepare_evaluation(runner, runner.val_loop)
    _check_images(dataset)


def prepare_evaluation(runner: Any, loop: ValLoop | TestLoop) -> None:
    """Check the loop's labels and images, and adapt the model to crowded or large images."""
    parts = leaf_datasets(loop.dataloader.dataset)
    metrics = [metric for metric in loop.evaluator.metrics if isinstance(metric, EViTCocoMetric)]
    for metric in metrics:
        # Other evaluators may give each metric its own part of the data.
        if len(parts) == 1 or type(loop.evaluator) is Evaluator:
            metric.check(part.get_data_info(i) for part in parts for i in range(len(part)))
        if metric.labels:
            _fit_detection_limit(runner.cfg, runner.bare_model, metric.labels)
    _check_images(loop.dataloader.dataset)
    # Our metric takes encoded masks. Other metrics and mmdet's visualization need the arrays.
    is_drawn = any(getattr(hook, 'draw', False) for hook in runner.hooks)
    if metrics == loop.evaluator.metrics and not is_drawn:
        encode_large_masks(runner.bare_model)


def _check_images(dataset: Any) -> None:
    for part in leaf_datasets(dataset):
        if isinstance(part, EViTCocoDataset):
            part.check_images()


def _fit_detection_limit(cfg: Config, model: nn.Module, labels: Annotations) -> None:
    """Raise a `max_per_img` that is COCO's default. Any other value is its author's choice."""
    key, detector = main_model(cfg.get('model') or {})
    settings, key = detector.get('test_cfg'), f'{key}.test_cfg'
    if isinstance(settings, Mapping) and 'rcnn' in settings:
        settings, key = settings['rcnn'], f'{key}.rcnn'
    limit = settings.get('max_per_img', -1) if isinstance(settings, Mapping) else -1
    counts = Counter(a['image_id'] for a in labels.annotations if not a['iscrowd'])
    most = max(counts.values(), default=0)
    if limit == MAX_DETS < most:
        limit = detection_limit(labels)
        raise_limit(cfg, model, limit)
        inform(f'An image has {most} objects, so the model reports up to {limit}.')
    elif 0 < limit < most:
        warn(
            f'{labels.path} has up to {most} objects in an image, but the model keeps only '
            f'{limit}. Raise {key}.max_per_img.'
        )


def check_class_count(model: nn.Module, dataset: Any, cfg: Config) -> None:
    count = len(classes_of(dataset))
    things = len(classes_of(dataset, 'thing_classes'))  # what a panoptic model's box head knows
    key, _ = main_model(cfg.get('model') or {})
    parts = {
        f'{key}.{name}': head
        for name, head in parts_named(main_backbone(model).owner, 'head').items()
        if not name.startswith('rpn_head')  # it only separates objects from the background
        and 'RPN' not in type(head).__name__  # as the only head of a proposal network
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


def _check_same_classes(train: Any, val: Any) -> None:
    first, second = classes_of(train), classes_of(val)
    if first and second and first != second:
        odd = sorted(set(first) ^ set(second))
        difference = f'only one has {first_few(odd)}' if odd else 'their order differs'
        raise InputError(
            f'The training and validation sets have different classes: {difference}. Give both '
            'the same class folders, or the same metainfo=dict(classes=...).'
        )
