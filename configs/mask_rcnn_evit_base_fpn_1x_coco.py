# Mask R-CNN with EViT-Base (Table 3).
_base_ = 'mask_rcnn_evit_small_fpn_1x_coco.py'

model = dict(backbone=dict(arch='base'), neck=dict(in_channels=[64, 128, 256, 512]))
