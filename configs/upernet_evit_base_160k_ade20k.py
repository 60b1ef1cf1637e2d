# UPerNet with EViT-Base on ADE20K. This recipe is mmevit's own, and its mIoU is unmeasured.
_base_ = 'upernet_evit_small_160k_ade20k.py'

model = dict(
    backbone=dict(arch='base', drop_path_rate=0.3),
    decode_head=dict(in_channels=[64, 128, 256, 512]),
    auxiliary_head=dict(in_channels=256),
)
