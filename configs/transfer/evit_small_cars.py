_base_ = '../_base_/transfer_small.py'

model = dict(head=dict(num_classes=196))
dataset = dict(type='StanfordCars', data_root='data/stanford_cars')
train_dataloader = dict(dataset=dict(dataset, split='train'))
val_dataloader = test_dataloader = dict(dataset=dict(dataset, split='test'))
