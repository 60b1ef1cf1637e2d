"""Write a short child config that suits a user's data."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.config import Config

from ..data.labelled_images import Split, image_options
from ..data.splits import trained_classes
from ..evaluation.scorer import MAX_DETS, check_labelled
from ..models.pretrained import shipped_for
from ..utils.files import FilePath
from .building import inference_dataset
from .data_profile import (
    STOCK_ANCHOR,
    anchor_scale,
    detection_limit,
)
from .detection import scale_of
from .loading import escape_templates
from .recipe import Recipe

VALIDATIONS = 6
HEADROOM = 1.5  # crops enlarge, so a large picture is first shrunk to this many times the size
LIGHT_WIDTH = 96
ANCHOR_HEADS = {'retinanet': 'bbox_head', 'mask_rcnn': 'rpn_head'}
AUGMENT_FROM = 24  # epochs: a shorter run ends before it has learnt the plain pictures by heart
AUGMENT = """[{shrink}
    dict(type='PhotoMetricDistortion'),
    dict(type='Expand', mean=(123.675, 116.28, 103.53), ratio_range=(1, 2)),
    dict(type='MinIoURandomCrop'),
]"""

RATE = 3e-4
LIGHT_HEAD_RATE = 1e-3  # Adam's steps add up over a layer's inputs, and a narrow one has fewer
OLDER_DEEP_FOVEA = ('bfsa.dfa.q', 'bfsa.dfa.k')  # in weights of format 1, its logits can blow up

TEMPLATE = """\
_base_ = 'mmevit::{detector}_{network}_{arch}_fpn_1x_coco.py'

data_root = {root}
metainfo = dict(classes={classes})

model = dict(
{model}
)

load, labels = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations', with_mask={with_mask})
resize = dict(type='Resize', scale={size}, keep_ratio=True)
pack = dict(type='PackDetInputs')
augment = {augment}
train_pipeline = [load, labels, *augment, resize, dict(type='RandomFlip', prob=0.5), pack]
test_pipeline = [load, resize, labels, pack]

common = dict(data_root=data_root, metainfo=metainfo{image_options})
train_dataloader = dict(
    batch_size={batch_size},{workers}
    dataset=dict(
        common,
        ann_file={train},
        data_prefix=dict(img={train_images}),
        pipeline=train_pipeline,
        filter_cfg=dict(filter_empty_gt=False, min_size=1),  # background pictures teach too
    ),
)
val_dataloader = test_dataloader = dict({workers}
    dataset=dict(
        common,
        ann_file={val},
        data_prefix=dict(img={val_images}),
        pipeline=test_pipeline,
    ),
)
val_evaluator = test_evaluator = dict(ann_file=data_root + {val}{max_dets})

train_cfg = dict(max_epochs={epochs}, val_interval={val_interval})
optim_wrapper = dict(
{optim_wrapper}
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end={warm_up}),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
auto_scale_lr = dict(base_batch_size={batch_size})
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2, save_best='coco/bbox_mAP'))
{more}\
"""


def child_config(train: Split, val: Split, files: Sequence[FilePath], recipe: Recipe) -> str:
    """`files` are the two COCO files that will hold the labels."""
    detector, variant, size, epochs = recipe.detector, recipe.variant, recipe.size, recipe.epochs
    batch_size, light = recipe.batch_size, bool(recipe.light)
    assert size and epochs and batch_size
    classes = trained_classes(train.labels)
    for split in (train, val):
        check_labelled(split.labels, split.labels.labels(classes), masks=detector == 'mask_rcnn')
    steps = math.ceil(len(train.labels.images) / batch_size)

    paths = [os.path.abspath(p) for p in (files[0], train.images, files[1], val.images)]
    root = _common_folder([*paths, *map(os.path.dirname, paths[::2])])
    names = ('train', 'train_images', 'val', 'val_images')
    limit = detection_limit(train.labels, val.labels)
    model = _heads(detector, len(classes), anchor_scale(train.labels, size), light)
    if recipe.continued is not None:  # its weights belong to its own anchors
        model[ANCHOR_HEADS[detector]]['anchor_generator'] = dict(recipe.continued, _delete_=True)
    if recipe.channels:
        model['neck'] = dict(model.get('neck', {}), in_channels=recipe.channels)
    if limit > MAX_DETS:
        _raise_limits(model, detector, limit)
    frozen = dict(frozen_stages=1) if recipe.freezes_first_stage else {}
    model = {'backbone': _start(recipe) | frozen, **model}
    reading = image_options(recipe.exif, recipe.bit_depth)
    return TEMPLATE.format(
        detector=detector,
        network=variant.network.lower(),
        arch=variant.arch,
        augment=_augmentation(train, size) if epochs >= AUGMENT_FROM else '[]',
        with_mask=detector == 'mask_rcnn',
        max_dets=f', max_dets={limit}' if limit > MAX_DETS else '',
        root=_literal(root and os.path.join(root, '')),
        classes=_literal(classes),
        model=_entries(model),
        size=size,
        image_options=''.join(f', {key}={value!r}' for key, value in reading.items()),
        optim_wrapper=_entries(_optimisation(recipe)),
        batch_size=batch_size,
        workers=_workers(recipe.workers),
        more=''.join(f'{key} = {_literal(value)}\n' for key, value in _more(recipe).items()),
        epochs=epochs,
        val_interval=math.ceil(epochs / VALIDATIONS),
        warm_up=min(max(epochs * steps // 8, 2), 500),
        **{
            n: _literal(os.path.relpath(p, root) if root else p)
            for n, p in zip(names, paths, strict=True)
        },
    )


def recipe_of_detector(cfg: Config) -> Recipe | None:
    """How to write the head that a config has, or None if it is not one that we write."""
    detector = {'RetinaNet': 'retinanet', 'MaskRCNN': 'mask_rcnn'}.get(cfg.model.type)
    if not detector or not isinstance(neck := cfg.model.get('neck'), dict):
        return None
    light, head = neck.get('out_channels') == LIGHT_WIDTH, cfg.model[ANCHOR_HEADS[detector]]
    form = (
        neck['type'],
        neck.get('norm_cfg'),
        head.get('feat_channels'),
        head.get('stacked_convs'),
    )
    convolutions = (2 if light else 4) if detector == 'retinanet' else None
    if form != ('FPN', None, LIGHT_WIDTH if light else 256, convolutions):
        return None
    anchors = {key: value for key, value in head.anchor_generator.items() if key != '_scope_'}
    reading: Any = {key: inference_dataset(cfg).get(key) for key in ('exif', 'bit_depth')}
    return Recipe(detector, size=scale_of(cfg), light=light, continued=anchors, **reading)


def _augmentation(train: Split, size: tuple[int, int]) -> str:
    """At a photograph's own size, the masks of a crowded one would take gigabytes."""
    scale = (round(HEADROOM * size[0]), round(HEADROOM * size[1]))
    is_large = max(max(i['width'], i['height']) for i in train.labels.images.values()) > scale[0]
    shrink = f"\n    dict(type='Resize', scale={scale}, keep_ratio=True)," if is_large else ''
    return AUGMENT.format(shrink=shrink)


def _common_folder(paths: Sequence[str]) -> str:
    try:
        return os.path.commonpath(paths)
    except ValueError:  # on Windows, they lie on different drives
        return ''


def _workers(count: int | None) -> str:
    if count is None:
        return ''
    return f'\n    num_workers={count},\n    persistent_workers={count > 0},'


def _more(recipe: Recipe) -> dict[str, Any]:
    more: dict[str, Any] = {} if recipe.seed is None else dict(randomness=dict(seed=recipe.seed))
    return more if recipe.continued is None else more | dict(load_from=recipe.weights)


def _optimisation(recipe: Recipe) -> dict[str, Any]:
    """mmengine gives a parameter the longest key that is part of its name."""
    rate = LIGHT_HEAD_RATE if recipe.light else RATE
    rates = {'backbone': RATE} if recipe.light else {}
    rates |= dict.fromkeys(OLDER_DEEP_FOVEA if recipe.slows_deep_fovea else (), RATE / 10)
    keys = {key: dict(lr_mult=round(own / rate, 3)) for key, own in rates.items()}
    by_part = dict(paramwise_cfg=dict(custom_keys=keys)) if keys else {}
    return dict(optimizer=dict(lr=rate), **by_part, clip_grad=dict(max_norm=5))


def _start(recipe: Recipe) -> dict[str, Any]:
    """'auto' takes the shipped weights, and lets a child of the config change the architecture."""
    if recipe.backbone:
        options = dict(
            model_name=recipe.backbone.partition('/')[2], pretrained=bool(recipe.weights)
        )
        return dict(_delete_=True, type='EViTTimmBackbone', **options)
    if recipe.continued is not None:
        return dict(pretrained=False)
    if recipe.weights in (None, shipped_for(recipe.variant)):
        return dict(pretrained='auto' if recipe.weights else False)
    return dict(init_cfg=dict(type='Pretrained', checkpoint=recipe.weights))


def _heads(detector: str, count: int, anchor: float, light: bool) -> dict[str, Any]:
    def when_light(**options: Any) -> dict[str, Any]:
        return options if light else {}

    width = LIGHT_WIDTH
    neck = when_light(neck=dict(out_channels=width))
    narrow = when_light(in_channels=width, feat_channels=width)
    if detector == 'retinanet':
        anchors = dict(anchor_generator=_retina_anchors(anchor))
        loss = dict(reg_decoded_bbox=True, loss_bbox=dict(type='GIoULoss', loss_weight=2.0))
        head = dict(num_classes=count, **anchors, **loss, **narrow, **when_light(stacked_convs=2))
        return dict(**neck, bbox_head=head, test_cfg=dict(nms=dict(iou_threshold=0.6)))
    extractor, proposals = dict(out_channels=width), dict(nms_pre=500, max_per_img=200)
    return dict(
        **neck,
        rpn_head=dict(anchor_generator=dict(scales=[2 * anchor]), **narrow),  # from stride 4
        roi_head=dict(
            bbox_head=dict(num_classes=count, **when_light(in_channels=width, fc_out_channels=256)),
            mask_head=dict(
                num_classes=count,
                **when_light(in_channels=width, conv_out_channels=width, num_convs=2),
            ),
            **when_light(bbox_roi_extractor=extractor, mask_roi_extractor=extractor),
        ),
        **when_light(
            train_cfg=dict(rpn_proposal=proposals, rcnn=dict(sampler=dict(num=128))),
            test_cfg=dict(rpn=proposals),
        ),
    )


def _retina_anchors(smallest: float) -> dict[str, Any]:
    """Smaller anchors come beside mmdet's, or large objects would move to coarser maps."""
    if smallest >= STOCK_ANCHOR:
        return dict(octave_base_scale=smallest)
    scales = np.geomspace(smallest, STOCK_ANCHOR * math.sqrt(2), 4).round(2).tolist()
    return dict(octave_base_scale=None, scales_per_octave=None, scales=scales)


def _raise_limits(model: dict[str, Any], detector: str, limit: int) -> None:
    """For pictures with more objects than COCO's."""
    candidates = dict(nms_pre=max(1000, 10 * limit))
    if detector == 'retinanet':
        model['test_cfg'] |= dict(candidates, max_per_img=limit)
        return
    proposals = dict(candidates, max_per_img=max(1000, 2 * limit))
    model['test_cfg'] = dict(rpn=proposals, rcnn=dict(max_per_img=limit))
    model['train_cfg'] = model.get('train_cfg', {}) | dict(rpn_proposal=proposals)


def _entries(values: dict[str, Any], indent: str = '    ') -> str:
    return '\n'.join(_entry(key, value, indent) for key, value in values.items())


def _entry(key: str, value: Any, indent: str) -> str:
    line = f'{indent}{key}={_literal(value)},'
    if len(line) <= 100 or not _has_keywords(value):
        return line
    return '\n'.join([f'{indent}{key}=dict(', _entries(value, indent + '    '), f'{indent}),'])


def _has_keywords(value: Any) -> bool:
    return isinstance(value, dict) and all(key.isidentifier() for key in value)


def _literal(value: Any) -> str:
    if _has_keywords(value):
        return f'dict({", ".join(f"{key}={_literal(item)}" for key, item in value.items())})'
    return escape_templates(repr(value))
