# Distill DINOv2 into EViT-Base on COCO's train2017 images, with 8 GPUs.
_base_ = 'distill_evit_small_coco.py'

model = dict(backbone=dict(arch='base'))
