# Distill DINOv2 into EViT-Small on COCO's train2017 images, with 8 GPUs of 128 views each.
# This is not the paper's ImageNet pretraining, and the AP that it leads to is unmeasured.
_base_ = 'distill_evit_tiny_folder.py'

model = dict(backbone=dict(arch='small'), teacher='facebook/dinov2-base')

images = dict(data_root='data/coco/', inputs=['train2017'], shrink_to=1024)
_base_.view.scale = _base_.fit.scale = _base_.center.crop_size = 256
train_dataloader = dict(
    batch_size=128,
    num_workers=8,
    pin_memory=True,
    dataset=dict(images, samples=1_024_000, pipeline=[_base_.view, *_base_.vary, _base_.pack]),
)
val_dataloader = dict(dataset=dict(images, pipeline=[_base_.fit, _base_.center, _base_.pack]))

train_cfg = dict(max_epochs=30)
optim_wrapper = dict(type='AmpOptimWrapper')
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=1500),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
auto_scale_lr = dict(base_batch_size=1024)
