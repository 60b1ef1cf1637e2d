"""Write a short child config that suits a user's data."""

import math
import os
from collections.abc import Sequence
from typing import Any

from ..data.labelled_images import Split, image_options
from ..data.splits import trained_classes
from ..evaluation.scorer import check_labelled
from ..utils.files import FilePath
from ..utils.outputs import STAMP
from .data_profile import check_not_too_thin, detection_limit
from .loading import escape_templates
from .model_entries import has_narrow_head, model_entries
from .recipe import Recipe

VALIDATIONS = 6
HEADROOM = 1.5  # crops enlarge, so a large picture is first shrunk to this many times the size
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
# {stamp}.
_base_ = 'mmevit::{base}'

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
val_evaluator = test_evaluator = dict(ann_file=data_root + {val})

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
    detector, size, epochs = recipe.detector, recipe.size, recipe.epochs
    batch_size = recipe.batch_size
    assert size and epochs and batch_size
    classes = trained_classes(train.labels)
    for split in (train, val):
        check_labelled(split.labels, split.labels.labels(classes), masks=detector == 'mask_rcnn')
        check_not_too_thin(split.labels, size)
    steps = math.ceil(len(train.labels.images) / batch_size)

    paths = [os.path.abspath(p) for p in (files[0], train.images, files[1], val.images)]
    root = _common_folder([*paths, *map(os.path.dirname, paths[::2])])
    names = ('train', 'train_images', 'val', 'val_images')
    model = model_entries(
        recipe, train.labels, len(classes), detection_limit(train.labels, val.labels)
    )
    reading = image_options(recipe.exif, recipe.bit_depth)
    return TEMPLATE.format(
        stamp=STAMP,
        base=_base_of(recipe),
        augment=_augmentation(train, size) if epochs >= AUGMENT_FROM else '[]',
        with_mask=detector == 'mask_rcnn',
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


def _base_of(recipe: Recipe) -> str:
    if recipe.detector == 'gfl':
        return 'fit/gfl_evit_tiny_light.py'
    return (
        f'{recipe.detector}_{recipe.variant.network.lower()}_{recipe.variant.arch}_fpn_1x_coco.py'
    )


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
    is_narrow = has_narrow_head(recipe.continued) if recipe.continued else recipe.light
    is_narrow = is_narrow or (recipe.detector == 'gfl' and not recipe.continued)
    rate = LIGHT_HEAD_RATE if is_narrow else RATE
    paramwise: dict[str, Any] = dict(backbone_lr_mult=round(RATE / rate, 3)) if is_narrow else {}
    if recipe.slows_deep_fovea:
        paramwise['custom_keys'] = {f'{key}.weight': dict(lr_mult=0.1) for key in OLDER_DEEP_FOVEA}
    by_part = dict(paramwise_cfg=paramwise) if paramwise else {}
    return dict(optimizer=dict(lr=rate), **by_part, clip_grad=dict(max_norm=5))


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
