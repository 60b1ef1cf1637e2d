# Mask R-CNN with EViT-Large (the recipe of Table 3, which has no such row).
_base_ = 'mask_rcnn_evit_small_fpn_1x_coco.py'

model = dict(backbone=dict(arch='large'), neck=dict(in_channels=[64, 128, 256, 512]))
