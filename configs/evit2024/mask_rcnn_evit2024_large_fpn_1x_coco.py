# Mask R-CNN with EViT2024-Large. Give it the authors' weights with --pretrained.
_base_ = '../mask_rcnn_evit_base_fpn_1x_coco.py'

model = dict(
    backbone=dict(type='EViT2024', arch='large'),
    neck=dict(in_channels=[72, 144, 288, 576]),
)
