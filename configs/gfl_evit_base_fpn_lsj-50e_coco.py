# GFL with EViT-Base on the strong recipe. It is mmevit's own, and its AP is unmeasured.
_base_ = 'gfl_evit_small_fpn_lsj-50e_coco.py'

model = dict(
    backbone=dict(arch='base', drop_path_rate=0.3), neck=dict(in_channels=[64, 128, 256, 512])
)
