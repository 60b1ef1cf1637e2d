# `fit --detector retinanet`. A GIoU loss and a looser NMS learn more in a short run than mmdet's.
_base_ = ['mmdet::_base_/models/retinanet_r50_fpn.py', '../_base_/fit.py']

model = dict(
    backbone=dict(
        _delete_=True, type='EViT', arch='tiny', drop_path_rate=0.1, pretrained='auto', max_keys=300
    ),
    neck=dict(in_channels=[48, 96, 192, 384]),
    bbox_head=dict(reg_decoded_bbox=True, loss_bbox=dict(type='GIoULoss', loss_weight=2.0)),
    test_cfg=dict(nms=dict(iou_threshold=0.6)),
)
