_base_ = '../_base_/transfer_base.py'

model = dict(head=dict(num_classes=37))
dataset = dict(type='OxfordIIITPet', data_root='data/oxford_pets')
train_dataloader = dict(dataset=dict(dataset, split='trainval'))
val_dataloader = test_dataloader = dict(dataset=dict(dataset, split='test'))
