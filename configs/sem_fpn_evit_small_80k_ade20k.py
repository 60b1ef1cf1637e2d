# Semantic FPN with EViT-Small on ADE20K, for a batch of 16. It needs the extra `seg`.
# This recipe is mmevit's own: the paper has no such result, and its mIoU is unmeasured.
_base_ = [
    'mmseg::_base_/models/fpn_r50.py',
    'mmseg::_base_/datasets/ade20k.py',
    'mmseg::_base_/schedules/schedule_80k.py',
    'mmseg::_base_/default_runtime.py',
]

custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'

model = dict(
    data_preprocessor=dict(size=(512, 512)),
    pretrained=None,
    backbone=dict(_delete_=True, type='EViT', arch='small', drop_path_rate=0.2),
    neck=dict(in_channels=[56, 112, 224, 448]),
    decode_head=dict(num_classes=150),
)

train_dataloader = dict(batch_size=2)  # on 8 devices
auto_scale_lr = dict(enable=False, base_batch_size=16)
optim_wrapper = dict(
    _delete_=True,
    type='OptimWrapper',
    constructor='EViTOptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=1e-4),
    paramwise_cfg=dict(norm_decay_mult=0.0, bias_decay_mult=0.0),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=1e-6, by_epoch=False, end=1500),
    dict(type='PolyLR', power=0.9, by_epoch=False),
]
