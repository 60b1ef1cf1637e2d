# Mask R-CNN with EViT-Small (Table 3).
# pretrained='auto' starts a variant from the weights that come with mmevit. They are our own,
# and not the paper's. Base and Large have none, so give them some with --pretrained.
_base_ = [
    'mmdet::_base_/models/mask-rcnn_r50_fpn.py',
    'mmdet::_base_/datasets/coco_instance.py',
    '_base_/schedule_1x.py',
]

model = dict(
    backbone=dict(_delete_=True, type='EViT', arch='small', drop_path_rate=0.1, pretrained='auto'),
    neck=dict(in_channels=[56, 112, 224, 448]),
)

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type='EViTCocoDataset'))
val_evaluator = test_evaluator = dict(type='EViTCocoMetric')
