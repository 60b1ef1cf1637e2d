# Mask R-CNN with EViT-Tiny (the recipe of Table 3, which has no such row).
_base_ = 'mask_rcnn_evit_small_fpn_1x_coco.py'

model = dict(backbone=dict(arch='tiny'), neck=dict(in_channels=[48, 96, 192, 384]))
