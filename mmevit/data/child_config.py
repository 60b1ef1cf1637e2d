"""Write a short child config that suits a user's data."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..config import escape_templates
from ..errors import InputError
from .coco.file import CocoFile, match_names
from .coco.scoring import check_labelled

LARGEST_SIZE = (1333, 800)
ITERATIONS = 3000  # what a default schedule aims at
LIGHT_WIDTH = 96
LARGEST_ANCHOR = 128 * 2 ** (2 / 3)  # RetinaNet's, for each unit of octave_base_scale

TEMPLATE = """\
_base_ = 'mmevit::{detector}_evit_{variant}_fpn_1x_coco.py'

data_root = {root}
metainfo = dict(classes={classes})

model = dict(
{model}
)

_base_.train_pipeline[2].scale = _base_.test_pipeline[1].scale = {size}
common = dict(data_root=data_root, metainfo=metainfo{image_options})
train_dataloader = dict(
    batch_size={batch_size},
    dataset=dict(
        common,
        ann_file={train},
        data_prefix=dict(img={train_images}),
        pipeline=_base_.train_pipeline,
    ),
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        common,
        ann_file={val},
        data_prefix=dict(img={val_images}),
        pipeline=_base_.test_pipeline,
    ),
)
val_evaluator = test_evaluator = dict(ann_file=data_root + {val})

train_cfg = dict(max_epochs={epochs}, val_interval={val_interval})
optim_wrapper = dict(optimizer=dict(lr=3e-4), clip_grad=dict(max_norm=5))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end={warm_up}),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
auto_scale_lr = dict(base_batch_size={batch_size})
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2))
"""


@dataclass(frozen=True)
class Split:
    coco: CocoFile
    images: str


def child_config(
    train: Split,
    val: Split,
    *,
    detector: str,
    variant: str,
    size: tuple[int, int] | None,
    epochs: int | None,
    light: bool,
    image_options: dict[str, Any],
) -> str:
    classes = _classes(train.coco, val.coco)
    for split in (train, val):
        check_labelled(split.coco, split.coco.labels(classes), masks=detector == 'mask_rcnn')
    size = (max(size), min(size)) if size else _typical_size(train.coco)
    batch_size = 4 if size[0] * size[1] <= 640 * 640 else 2
    steps = math.ceil(len({a['image_id'] for a in train.coco.annotations}) / batch_size)
    epochs = epochs or min(max(round(ITERATIONS / steps), 12), 300)

    paths = [os.path.abspath(p) for s in (train, val) for p in (s.coco.path, s.images)]
    root = os.path.commonpath([*paths, *map(os.path.dirname, paths[::2])])
    names = ('train', 'train_images', 'val', 'val_images')
    heads = _heads(detector, len(classes), _anchor_scale(train.coco, size), light)
    return TEMPLATE.format(
        detector=detector,
        variant=variant,
        root=_literal(os.path.join(root, '')),
        classes=_literal(classes),
        model='\n'.join(_entry(key, value, '    ') for key, value in heads.items()),
        size=size,
        image_options=''.join(f', {key}={value!r}' for key, value in image_options.items()),
        batch_size=batch_size,
        epochs=epochs,
        val_interval=math.ceil(epochs / 6),
        warm_up=min(max(epochs * steps // 8, 2), 500),
        **{n: _literal(os.path.relpath(p, root)) for n, p in zip(names, paths, strict=True)},
    )


def _classes(train: CocoFile, val: CocoFile) -> tuple[str, ...]:
    """The classes that have training labels."""
    trained, scored = ([n for n, count in c.class_counts().items() if count] for c in (train, val))
    if not trained:
        raise InputError(f'{train.path} has no annotations. Give a labelled file to --train.')
    matched = set(match_names(trained, scored))
    if unseen := [name for name in scored if name not in matched]:
        raise InputError(
            f'{val.path} has labels of {unseen}, and {train.path} has none. If these are other '
            'names for its classes, rename them; if not, move some of their images to training.'
        )
    return tuple(trained)


def _sides(coco: CocoFile) -> dict[Any, list[int]]:
    """Each image's longer and shorter side."""
    return {k: sorted((i['width'], i['height']), reverse=True) for k, i in coco.images.items()}


def _typical_size(coco: CocoFile) -> tuple[int, int]:
    long, short = np.median(list(_sides(coco).values()), axis=0)
    shrink = min(1, LARGEST_SIZE[0] / long, LARGEST_SIZE[1] / short)
    return round(long * shrink), round(short * shrink)


def _anchor_scale(coco: CocoFile, size: tuple[int, int]) -> float:
    """RetinaNet's smallest anchor in strides of 8: at most mmdet's 4, and fit for small objects."""
    zoom = {k: min(size[0] / long, size[1] / short) for k, (long, short) in _sides(coco).items()}
    sides = [math.sqrt(a['bbox'][2] * a['bbox'][3]) * zoom[a['image_id']] for a in coco.annotations]
    small, large = np.percentile(sides, [2, 98])
    # An anchor still matches a box 1.4 times its side.
    scale = max(math.floor(small / 8 * 2) / 2, math.ceil(large / 1.4 / LARGEST_ANCHOR * 2) / 2)
    return min(max(scale, 1.0), 4.0)


def _heads(detector: str, count: int, anchor: float, light: bool) -> dict[str, Any]:
    def when_light(**options: Any) -> dict[str, Any]:
        return options if light else {}

    width = LIGHT_WIDTH
    neck = when_light(neck=dict(out_channels=width))
    narrow = when_light(in_channels=width, feat_channels=width)
    if detector == 'retinanet':
        anchors = dict(anchor_generator=dict(octave_base_scale=anchor))
        head = dict(num_classes=count, **anchors, **narrow, **when_light(stacked_convs=2))
        return dict(**neck, bbox_head=head)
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


def _entry(key: str, value: Any, indent: str) -> str:
    line = f'{indent}{key}={_literal(value)},'
    if len(line) <= 100:
        return line
    entries = [_entry(name, item, indent + '    ') for name, item in value.items()]
    return '\n'.join([f'{indent}{key}=dict(', *entries, f'{indent}),'])


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return f'dict({", ".join(f"{key}={_literal(item)}" for key, item in value.items())})'
    return escape_templates(repr(value))
