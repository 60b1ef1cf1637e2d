# RetinaNet with EViT2024-Tiny. Give it the authors' weights with --pretrained.
_base_ = '../retinanet_evit_base_fpn_1x_coco.py'

model = dict(
    backbone=dict(type='EViT2024', arch='tiny'),
    neck=dict(in_channels=[56, 112, 224, 448]),
)
