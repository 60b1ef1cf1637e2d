# What `fit` and `new-config` inherit for every detector. The child names the data, the size, the
# batch and the length of training.
_base_ = ['mmdet::_base_/datasets/coco_detection.py', 'schedule_1x.py']

# The training pipeline that a child writes has this in place of `Resize`.
scale_jitter = dict(type='EViTScaleJitter', ratio_range=(0.65, 1.4))
# A long run adds these. Neither changes the hue, by which classes may differ.
lighting = [
    dict(type='Brightness', prob=0.5, min_mag=0.75, max_mag=1.25),
    dict(type='Contrast', prob=0.5, min_mag=0.75, max_mag=1.25),
]
train_dataloader = dict(
    dataset=dict(
        type='EViTCocoDataset',
        filter_cfg=dict(filter_empty_gt=False, min_size=1),  # background images teach too
    )
)
val_dataloader = test_dataloader = dict(dataset=dict(type='EViTCocoDataset'))
val_evaluator = test_evaluator = dict(type='EViTCocoMetric')

optim_wrapper = dict(optimizer=dict(lr=3e-4), clip_grad=dict(max_norm=5))
warm_up_fraction = 0.125  # of the iterations: a child shortens the warm-up to this
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=500),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2, save_best='coco/bbox_mAP'))
recipe = None  # neither the paper's settings nor its effective batch size apply
