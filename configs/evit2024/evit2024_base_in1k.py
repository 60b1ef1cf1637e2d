# EViT2024-Base on ImageNet-1K at 224. Evaluation is the authors'; training is the recipe of EViT.
_base_ = '../imagenet/evit_base_in1k.py'

model = dict(
    backbone=dict(type='EViT2024'), neck=dict(type='EViT2024Neck'), head=dict(in_channels=512)
)
