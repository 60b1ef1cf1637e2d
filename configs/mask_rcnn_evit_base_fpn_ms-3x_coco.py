# Mask R-CNN with EViT-Base, multi-scale 3x. This recipe is mmevit's own, and its AP is unmeasured.
_base_ = 'mask_rcnn_evit_small_fpn_ms-3x_coco.py'

model = dict(
    backbone=dict(arch='base', drop_path_rate=0.3), neck=dict(in_channels=[64, 128, 256, 512])
)
