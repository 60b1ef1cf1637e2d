# EViT-Small in mmdet's FCOS.
_base_ = 'mmdet::fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py'

custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'

model = dict(
    backbone=dict(_delete_=True, type='EViT', arch='small', pretrained=True),
    neck=dict(in_channels=[56, 112, 224, 448]),
    # The base normalizes for Caffe's ResNet: BGR, unscaled. EViT's weights expect ImageNet's RGB.
    data_preprocessor=dict(
        mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True
    ),
)
optim_wrapper = dict(optimizer=dict(_delete_=True, type='AdamW', lr=1e-4, weight_decay=0.05))
