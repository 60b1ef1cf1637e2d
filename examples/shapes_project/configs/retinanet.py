# mmevit's RetinaNet on this project's data. This form of `_base_` works under any train.py.
_base_ = __import__('mmevit').config_path('demo/retinanet_evit_shapes.py')

data_root = 'shapes/data/'
metainfo = dict(classes=('circle', 'star'))  # two of the four shapes
model = dict(bbox_head=dict(num_classes=2))

dataset = dict(data_root=data_root, metainfo=metainfo)
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dataset)
val_evaluator = test_evaluator = dict(ann_file=data_root + 'annotations/instances_val2017.json')

train_cfg = dict(max_epochs=1)
param_scheduler = [dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=50)]
