_base_ = '../_base_/transfer_base.py'

model = dict(head=dict(num_classes=8142))
dataset = dict(type='EViTINaturalist', data_root='data/inat2018')
train_dataloader = dict(dataset=dict(dataset, ann_file='train2018.json'))
val_dataloader = test_dataloader = dict(dataset=dict(dataset, ann_file='val2018.json'))
