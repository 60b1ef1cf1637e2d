# The quick start: a RetinaNet small enough to learn generated shapes on a CPU in minutes.
_base_ = '../retinanet_evit_small_fpn_1x_coco.py'

widths = [16, 32, 64, 96]
model = dict(
    backbone=dict(
        arch=dict(
            _delete_=True, stem_widths=[12, 12, 12], widths=widths, depths=[1, 1, 1, 1], expansion=2
        ),
        drop_path_rate=0.0,
    ),
    neck=dict(in_channels=widths, out_channels=48, num_outs=3, norm_cfg=dict(type='BN')),
    bbox_head=dict(
        num_classes=4,
        in_channels=48,
        feat_channels=48,
        stacked_convs=2,
        norm_cfg=dict(type='GN', num_groups=8),
        anchor_generator=dict(octave_base_scale=3, ratios=[1.0], strides=[8, 16, 32]),
    ),
)

# The images are 128x128, and keep that size.
train_pipeline = [step for step in _base_.train_pipeline if step.type != 'Resize']
test_pipeline = _base_.test_pipeline
test_pipeline[1].scale = (128, 128)
metainfo = dict(classes=('circle', 'square', 'triangle', 'star'))
loader = dict(batch_size=8, num_workers=0, persistent_workers=False)
train_dataloader = dict(**loader, dataset=dict(metainfo=metainfo, pipeline=train_pipeline))
val_dataloader = dict(**loader, dataset=dict(metainfo=metainfo, pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(max_epochs=4, val_interval=4)
optim_wrapper = dict(optimizer=dict(lr=2e-3), clip_grad=dict(max_norm=5))
auto_scale_lr = dict(base_batch_size=8)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=50),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True, end=4),
]
randomness = dict(seed=0)
