# GFL (Generalized Focal Loss) with EViT-Small, on the paper's 1x schedule.
# This recipe is mmevit's own: the paper has no such result, and its AP is unmeasured.
_base_ = ['mmdet::gfl/gfl_r50_fpn_1x_coco.py', '_base_/plugin.py']

model = dict(
    backbone=dict(_delete_=True, type='EViT', arch='small', drop_path_rate=0.1, pretrained='auto'),
    neck=dict(in_channels=[56, 112, 224, 448]),
)

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type='EViTCocoDataset'))
val_evaluator = test_evaluator = dict(type='EViTCocoMetric')

optim_wrapper = dict(
    constructor='EViTOptimWrapperConstructor',
    optimizer=dict(_delete_=True, type='AdamW', lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(norm_decay_mult=0.0, bias_decay_mult=0.0),
)

# On data with COCO's classes, this hook accumulates gradients up to the recipe's effective batch
# size, on any number of GPUs.
default_hooks = dict(param_scheduler=dict(type='EViTEffectiveBatchHook'))
recipe = dict(
    total_batch_size=16,
    dataset=dict(type='CocoDataset'),
)
