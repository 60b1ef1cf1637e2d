# Semantic FPN with EViT-Small on ADE20K, for a batch of 16. It needs the extra `seg`.
# This recipe is mmevit's own: the paper has no such result, and its mIoU is unmeasured.
_base_ = ['mmseg::_base_/models/fpn_r50.py', '_base_/ade20k.py']

model = dict(
    data_preprocessor=dict(size=(512, 512)),
    pretrained=None,
    backbone=dict(_delete_=True, type='EViT', arch='small', drop_path_rate=0.2, pretrained='auto'),
    neck=dict(in_channels=[56, 112, 224, 448]),
    decode_head=dict(num_classes=150),
)

train_cfg = dict(max_iters=80000, val_interval=8000)
default_hooks = dict(checkpoint=dict(interval=8000))
optim_wrapper = dict(optimizer=dict(lr=1e-4, weight_decay=1e-4))
_base_.param_scheduler[1].power = 0.9
