# Your own images, in train/CLASS/ and val/CLASS/. Set num_classes to the number of classes.
_base_ = '../_base_/transfer_small.py'

model = dict(head=dict(num_classes=10))
dataset = dict(type='EViTFolderDataset', data_root='data/folder')
train_dataloader = dict(dataset=dict(dataset, data_prefix='train'))
val_dataloader = test_dataloader = dict(dataset=dict(dataset, data_prefix='val'))
val_evaluator = test_evaluator = dict(topk=(1,))
