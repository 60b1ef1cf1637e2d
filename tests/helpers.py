"""Scaled-down models and configs that the tests share."""

import json
import re
from functools import cache
from pathlib import Path

import mmengine.config.config
import torch
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor
from yapf.yapflib.yapf_api import FormatCode

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / 'configs'
MINI = dict(stem_widths=[4, 4, 4], widths=[8, 16, 24, 32], depths=[1, 1, 1, 1], expansion=2)

DETECTOR = """
_base_ = {base!r}
model = dict(
    backbone=dict(arch=dict(_delete_=True, **{arch})),
    neck=dict(in_channels={arch[widths]}, out_channels=16, norm_cfg=dict(type='GN', num_groups=2)),
    {heads}
)
_base_.train_pipeline[2].scale = _base_.test_pipeline[1].scale = (64, 64)
metainfo = dict(classes=('circle', 'square', 'triangle', 'star'))
loader = dict(num_workers=0, persistent_workers=False)
train_dataloader = dict(**loader, dataset=dict(metainfo=metainfo, pipeline=_base_.train_pipeline))
val_dataloader = dict(**loader, dataset=dict(metainfo=metainfo, pipeline=_base_.test_pipeline))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=1)
randomness = dict(seed=0)
"""
HEADS = {
    'retinanet': """
    bbox_head=dict(
        num_classes=4, in_channels=16, feat_channels=16, stacked_convs=1,
        anchor_generator=dict(octave_base_scale=1.75, ratios=[1.0]),
    ),
    test_cfg=dict(score_thr=0.0, nms_pre=20, max_per_img=10),""",
    'gfl': """
    bbox_head=dict(
        num_classes=4, in_channels=16, feat_channels=16, stacked_convs=1, norm_cfg=None
    ),
    test_cfg=dict(score_thr=0.0, nms_pre=20, max_per_img=10),""",
    'mask_rcnn': """
    rpn_head=dict(
        in_channels=16, feat_channels=16, anchor_generator=dict(scales=[3, 5], ratios=[1.0])
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=16),
        bbox_head=dict(num_classes=4, in_channels=16, fc_out_channels=32),
        mask_roi_extractor=dict(out_channels=16),
        mask_head=dict(num_classes=4, in_channels=16, conv_out_channels=8, num_convs=1),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=60, max_per_img=20)),
    test_cfg=dict(
        rpn=dict(nms_pre=60, max_per_img=20), rcnn=dict(score_thr=0.0, max_per_img=10)
    ),""",
}
# Learning four images by heart takes seconds. The fifth is left out, so that there are mistakes.
MEMORISE = """
model['backbone']['drop_path_rate'] = 0.0
_base_.train_pipeline.pop(3)  # the flip
train_dataloader.update(batch_size=4)
train_dataloader['dataset'].update(
    ann_file='annotations/instances_val2017.json', data_prefix=dict(img='val2017'), indices=4
)
train_cfg = dict(max_epochs={steps}, val_interval={steps})
default_hooks = dict(checkpoint=dict(interval={steps}), logger=dict(interval=1))
optim_wrapper = dict(optimizer=dict(lr={lr}), clip_grad=dict(max_norm=1))
param_scheduler = [dict(type='LinearLR', start_factor=0.1, end=5), dict(type='CosineAnnealingLR')]
"""
LESSONS = {
    'retinanet': MEMORISE.format(steps=80, lr=1e-2),
    'mask_rcnn': MEMORISE.format(steps=130, lr=5e-3),
}


def mini_config(folder, detector='retinanet', extra='', base=None):
    """Write a child of a Table 3 config that trains on the shapes in about a second."""
    base = base or str(CONFIGS / f'{detector}_evit_small_fpn_1x_coco.py')
    path = Path(folder, f'mini_{detector}.py')
    path.write_text(DETECTOR.format(base=base, arch=MINI, heads=HEADS[detector]) + extra)
    return path


def classifier_config(extra=''):
    """A miniature classifier for the `class_folders` fixture."""
    Path('classifier.py').write_text(f"""
_base_ = 'mmevit::evit_small_folder'
arch = dict(_delete_=True, **{MINI})
model = dict(backbone=dict(arch=arch), neck=dict(in_channels=32), head=dict(num_classes=2))
train_dataloader = val_dataloader = test_dataloader = dict(
    batch_size=5, num_workers=0, persistent_workers=False
)
val_evaluator = test_evaluator = dict(topk=(1,))
train_cfg = dict(max_epochs=1)
param_scheduler = None
{extra}""")
    return 'classifier.py'


def small_teacher(folder, kind='Dinov2', mean=(0.5,) * 3, std=(0.25,) * 3, **settings):
    """Save a vision transformer with random weights, as the Hugging Face Hub holds one."""
    import transformers

    sizes = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
    config = getattr(transformers, f'{kind}Config')(**sizes, **settings)
    network = getattr(transformers, f'{kind}Model')(config).eval()
    network.save_pretrained(folder)
    processor = dict(image_mean=mean, image_std=std)
    Path(folder, 'preprocessor_config.json').write_text(json.dumps(processor))
    return network


def remember_formatted_configs():
    """mmengine runs yapf on a whole config for every log and save: half of a miniature run.

    Runs share most of their statements, so here each is formatted once.
    """
    formatted = cache(lambda text, style: FormatCode(text, style_config=dict(style))[0])

    def format_code(text, style_config, **_):
        style = tuple(style_config.items())
        return ''.join(formatted(part, style) for part in re.split(r'\n(?=\w+=)', text)), True

    mmengine.config.config.FormatCode = format_code


def scrambled(module):
    """Give every parameter a value of its own, so that no zero or one hides a mistake."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(std=0.3)
    return module


def assert_same_tensors(actual, expected):
    assert list(actual) == list(expected)
    different = [key for key in expected if not torch.equal(actual[key], expected[key])]
    assert not different, different


def photographs(folder, count):
    images = [Image.open(path).convert('RGB') for path in sorted(folder.iterdir())[:count]]
    pixels = torch.stack([to_tensor(image.resize((128, 128))) for image in images])
    return normalize(pixels, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
