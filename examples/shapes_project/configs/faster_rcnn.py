# EViT-Small in mmdet's Faster R-CNN.
_base_ = 'mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py'

custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'

model = dict(
    backbone=dict(_delete_=True, type='EViT', arch='small', pretrained=True),
    neck=dict(in_channels=[56, 112, 224, 448]),
)
optim_wrapper = dict(optimizer=dict(_delete_=True, type='AdamW', lr=1e-4, weight_decay=0.05))
