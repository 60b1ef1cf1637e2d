# Semantic FPN with EViT-Base on ADE20K. This recipe is mmevit's own, and its mIoU is unmeasured.
_base_ = 'sem_fpn_evit_small_80k_ade20k.py'

model = dict(
    backbone=dict(arch='base', drop_path_rate=0.3),
    neck=dict(in_channels=[64, 128, 256, 512]),
)
