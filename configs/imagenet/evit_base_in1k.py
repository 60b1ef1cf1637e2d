# EViT-Base on ImageNet-1K at 224 (Table 2). The other classifiers are changes to this one.
# mmpretrain's Swin bases hold the recipe: DeiT's augmentation, AdamW at 1e-3, 300 cosine epochs.
_base_ = [
    'mmpretrain::_base_/datasets/imagenet_bs64_swin_224.py',
    'mmpretrain::_base_/schedules/imagenet_bs1024_adamw_swin.py',
    'mmpretrain::_base_/default_runtime.py',
]

custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'

model = dict(
    type='ImageClassifier',
    backbone=dict(type='EViT', arch='base', out_indices=(3,), drop_path_rate=0.3),
    neck=dict(type='EViTNeck', in_channels=512),
    head=dict(
        type='LinearClsHead',
        num_classes=1000,
        in_channels=1280,
        loss=dict(type='LabelSmoothLoss', label_smooth_val=0.1, mode='original'),
    ),
    train_cfg=dict(augments=[dict(type='Mixup', alpha=0.8), dict(type='CutMix', alpha=1.0)]),
)

# 1024 on 8 devices. Stacking in the workers makes a batch one copy to the device.
train_dataloader = dict(batch_size=128, collate_fn=dict(type='default_collate'))
optim_wrapper = dict(constructor='EViTOptimWrapperConstructor')
default_hooks = dict(
    checkpoint=dict(max_keep_ckpts=3), param_scheduler=dict(type='EViTEffectiveBatchHook')
)

# On data with ImageNet's classes, the hook accumulates gradients up to this effective batch size.
recipe = dict(total_batch_size=1024, dataset=dict(type='ImageNet'))
