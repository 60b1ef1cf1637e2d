"""Miniatures of mmdet's RTMDet and Mask2Former on EViT, which train on the shapes."""

from pathlib import Path

from tests.helpers import MINI

COMMON = """
custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'
backbone = dict(_delete_=True, type='EViT', arch={arch})
load, pack = dict(type='LoadImageFromFile'), dict(type='PackDetInputs')
labels = dict(type='LoadAnnotations', with_mask={with_mask})
resize = dict(type='Resize', scale=(64, 64), keep_ratio=True)
data = dict(
    _delete_=True,
    type='EViTCocoDataset',
    data_root={root!r},
    ann_file='annotations/instances_val2017.json',
    data_prefix=dict(img='val2017'),
    metainfo=dict(classes=('circle', 'square', 'triangle', 'star')),
)
loader = dict(num_workers=0, persistent_workers=False)
train_dataloader = dict(
    loader, batch_size=3, dataset=dict(data, pipeline=[load, labels, resize, pack])
)
val_dataloader = test_dataloader = dict(
    loader, batch_size=1, dataset=dict(data, pipeline=[load, resize, labels, pack])
)
val_evaluator = test_evaluator = dict(
    _delete_=True, type='EViTCocoMetric', ann_file={root!r} + '/' + data['ann_file']
)
randomness = dict(seed=0)
"""
OTHER_DETECTORS = {
    'rtmdet': """
_base_ = 'mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py'
{common}
model = dict(
    backbone=dict(backbone, out_indices=(1, 2, 3)),
    neck=dict(in_channels=[16, 24, 32], out_channels=8),
    bbox_head=dict(num_classes=4, in_channels=8, feat_channels=8),
    test_cfg=dict(score_thr=0.0, max_per_img=10),
)
train_cfg = dict(max_epochs=1, dynamic_intervals=None)
""",
    'mask2former': """
_base_ = 'mmdet::mask2former/mask2former_r50_8xb2-lsj-50e_coco.py'
{common}
attention, ffn = dict(embed_dims=32), dict(embed_dims=32, feedforward_channels=32)
layer = dict(self_attn_cfg=attention, ffn_cfg=ffn)
classes = dict(num_things_classes=4)
model = dict(
    data_preprocessor=dict(batch_augments=None),
    backbone=backbone,
    panoptic_head=dict(
        classes,
        in_channels=[8, 16, 24, 32],
        feat_channels=32,
        out_channels=32,
        num_queries=8,
        pixel_decoder=dict(
            norm_cfg=dict(num_groups=4),
            encoder=dict(num_layers=1, layer_cfg=layer),
            positional_encoding=dict(num_feats=16),
        ),
        positional_encoding=dict(num_feats=16),
        transformer_decoder=dict(num_layers=1, layer_cfg=dict(layer, cross_attn_cfg=attention)),
        loss_cls=dict(class_weight=[1.0] * 4 + [0.1]),
    ),
    panoptic_fusion_head=classes,
    train_cfg=dict(num_points=64),
    test_cfg=dict(max_per_image=10),
)
train_cfg = dict(max_iters=2, val_interval=2, dynamic_intervals=None)
""",
}


def other_config(name, shapes):
    common = COMMON.format(arch=MINI, root=str(shapes), with_mask=name == 'mask2former')
    Path(f'{name}.py').write_text(OTHER_DETECTORS[name].format(common=common))
    return f'{name}.py'
