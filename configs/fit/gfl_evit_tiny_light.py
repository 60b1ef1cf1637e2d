# What `fit` inherits for a GFL detector. As it stands, it is the model `evit-tiny-coco`.
_base_ = [
    '../_base_/gfl_light.py',
    'mmdet::_base_/datasets/coco_detection.py',
    '../_base_/schedule_1x.py',
]

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(type='EViTCocoDataset'))
val_evaluator = test_evaluator = dict(type='EViTCocoMetric')
recipe = dict(paper=None)
