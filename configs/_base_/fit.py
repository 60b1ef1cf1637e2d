# What `fit` and `new-config` inherit for every detector. The child names the data, the size, the
# batch and the length of training.
_base_ = ['mmdet::_base_/datasets/coco_detection.py', 'schedule_1x.py']

# For a long run, these go before the resizing.
augmentation = [
    dict(type='PhotoMetricDistortion'),
    dict(type='Expand', mean=(123.675, 116.28, 103.53), ratio_range=(1, 2)),
    dict(type='MinIoURandomCrop'),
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
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=500),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2, save_best='coco/bbox_mAP'))
recipe = dict(paper=None)
