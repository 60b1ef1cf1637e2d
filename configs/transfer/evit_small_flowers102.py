_base_ = '../_base_/transfer_small.py'

model = dict(head=dict(num_classes=102))
dataset = dict(type='Flowers102', data_root='data/flowers102')
train_dataloader = dict(dataset=dict(dataset, split='trainval'))
val_dataloader = test_dataloader = dict(dataset=dict(dataset, split='test'))
