# EViT-Small in mmdet's DINO. On a GPU, DINO needs compiled mmcv.
_base_ = 'mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py'

custom_imports = dict(imports=['mmevit'])
runner_type = 'EViTRunner'

model = dict(
    backbone=dict(_delete_=True, type='EViT', arch='small', pretrained=True, out_indices=(1, 2, 3)),
    neck=dict(in_channels=[112, 224, 448]),
)
