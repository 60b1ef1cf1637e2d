# EViT2024-Tiny on ImageNet-1K at 224.
_base_ = 'evit2024_base_in1k.py'

model = dict(
    backbone=dict(arch='tiny', drop_path_rate=0.1),
    neck=dict(in_channels=448),
    head=dict(in_channels=448),
)
