"""A recipe's batch on any number of processes, and what the header says of a run."""

import re
from unittest import mock

import pytest
import torch
from mmdet.datasets import CocoDataset
from mmengine.runner import Runner

from mmevit.checkpoints.files import load_from_local
from mmevit.compat.singletons import separate_singletons
from mmevit.config.loading import load_config
from mmevit.config.locations import set_data_root
from mmevit.engine import header
from mmevit.engine.effective_batch import divide_batch, target_batch_size
from tests.engine.runs import assert_same_run, config, fault, run_ranks, stopped
from tests.helpers import mini_config

COCO = 'retinanet_evit_small_fpn_1x_coco'
OWN_CLASSES = {'train_dataloader.dataset.metainfo.classes': ('person', 'bolt')}
REPEATED = dict(
    type='RepeatDataset',
    dataset=dict(type='ConcatDataset', datasets=[dict(type='CocoDataset')] * 2),
)
AS_COCO = 'recipe = dict(total_batch_size=4, dataset=dict(_delete_=True, metainfo=metainfo))\n'


def steps_and_lr(path):
    optimizer = load_from_local(path)['optimizer']
    return int(optimizer['state'][0]['step']), optimizer['param_groups'][0]['lr']


@pytest.mark.parametrize(
    ('total', 'processes', 'largest', 'expected'),
    [
        (16, 1, 2, (2, 8)),
        (16, 8, 2, (2, 1)),
        (16, 16, 2, (1, 1)),
        (16, 3, 2, (2, 3)),
        (16, 1, 3, (2, 8)),
        (1024, 2, 128, (128, 4)),
        (1024, 3, 128, (114, 3)),
        (1024, 32, 128, (32, 1)),
    ],
)
def test_a_total_is_divided(total, processes, largest, expected):
    assert divide_batch(total, processes, largest) == expected


@pytest.mark.parametrize(
    ('name', 'changes', 'total'),
    [
        (COCO, {}, 16),
        (COCO, {'train_dataloader.dataset.data_root': 'elsewhere'}, 16),
        (COCO, {'train_dataloader.dataset.ann_file': 'minitrain.json'}, 16),
        (COCO, {'train_dataloader.dataset.metainfo': CocoDataset.METAINFO}, 16),
        (COCO, {'train_dataloader.dataset': dict(REPEATED, _delete_=True)}, 16),
        (COCO, {'train_dataloader.dataset.type': 'LVISV1Dataset'}, None),
        (COCO, OWN_CLASSES, None),
        (COCO, OWN_CLASSES | {'total_batch_size': 8}, 8),
        (COCO, {'optim_wrapper.accumulative_counts': 4}, None),
        (COCO, {'total_batch_size': None}, None),
        ('gfl_evit_small_fpn_lsj-50e_coco', {}, 16),
        ('evit_small_in1k', {}, 1024),
        ('evit_small_folder', {}, None),
        ('retinanet_evit_shapes', {}, None),
    ],
)
def test_data_with_the_recipe_s_classes_gets_its_batch_size(name, changes, total):
    assert target_batch_size(load_config(name, changes)) == total


def test_the_schedule_counts_steps_and_a_resume_is_exact(cli, shapes):
    arguments = config(shapes, AS_COCO, work_dir='whole')
    said = cli('train', *arguments, '--no-validate')
    assert '4 images per step: batch size 2 x 1 process(es) x 2 accumulated' in said
    assert 'the learning rate is for 16' in said
    assert 'AdamW with learning rate 0.0001' in said and 'Size      within 64x64' in said
    assert re.search('Table 3, but starts from random .*; epochs 2, not 12; size 64x64', said)
    # Five batches make three steps, of a warm-up that rises in six from 0.1 to 1.
    assert steps_and_lr('whole/epoch_1.pth') == (3, pytest.approx(1e-4 * 0.55 * 0.1))
    stopped(cli, *config(shapes, AS_COCO + fault('Signal', at=7)), '--no-validate')
    said = cli('train', *config(shapes, AS_COCO), '--no-validate', '--resume')
    assert 'Table 3, but resumes a run' in said
    assert_same_run('run/epoch_2.pth', 'whole/epoch_2.pth')


@pytest.mark.parametrize(
    ('file', 'start'),
    [
        ('mmevit::evit-small', "mmevit's short pretraining"),
        ('EViT-Small', "mmevit's short pretraining"),
        ('my evit-small', 'were never released'),
    ],
)
def test_the_header_knows_the_pretrained_weights_from_a_user_s(file, start):
    runner = mock.Mock(cfg=load_config(COCO))
    with mock.patch.object(header, 'effective_batch_size', return_value=16):
        said = header._differences_from_the_paper(runner, header.StartingWeights('', file))
    assert start in said and ';' not in said


def test_the_header_names_other_annotations_and_reads_the_recipe_of_an_old_dump():
    changes = {'train_dataloader.dataset.ann_file': 'annotations/minitrain.json'}
    changes['recipe.paper'] = dict(optimiser='AdamW', rate=1e-4)
    changes['recipe.dataset'] = dict(_delete_=True, ann_file='a.json', metainfo=None)
    runner = mock.Mock(cfg=load_config(COCO, changes))
    with mock.patch.object(header, 'effective_batch_size', return_value=16):
        said = header._differences_from_the_paper(runner, header.RANDOM)
    assert said.endswith('weights; annotations minitrain.json, not instances_train2017.json')


@pytest.mark.parametrize(
    ('extra', 'file', 'steps', 'lr'),
    [
        # Ten batches make five steps, of a warm-up from 0.1 to 1 in nine.
        (
            "param_scheduler = [dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=10)]\n"
            'auto_scale_lr = dict(enable=True)',
            'epoch_2.pth',
            5,
            1e-4 / 4 * 0.6,
        ),
        (
            "train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=3)\n"
            "param_scheduler = [dict(type='PolyLR', power=1.0, by_epoch=False)]\n"
            'default_hooks = dict(checkpoint=dict(by_epoch=False, interval=2))',
            'iter_2.pth',
            1,
            0.5e-4,
        ),
    ],
    ids=['epochs', 'iterations'],
)
def test_the_stock_runner_keeps_the_recipe_s_batch_size(shapes, extra, file, steps, lr):
    cfg = load_config(config(shapes, AS_COCO + extra)[0], {'work_dir': 'run'})
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    set_data_root(cfg, str(shapes))
    with separate_singletons():
        Runner.from_cfg(cfg).train()
    assert steps_and_lr(f'run/{file}') == (steps, pytest.approx(lr))


def test_a_run_that_began_without_accumulation_resumes_without_it(cli, shapes):
    stopped(cli, *config(shapes, fault('Signal', at=3)), '--no-validate')
    cli('train', *config(shapes, AS_COCO), '--no-validate', '--resume')
    assert steps_and_lr('run/epoch_2.pth')[0] == 10


def test_a_run_by_iterations_takes_that_many_steps(cli, shapes):
    extra = "train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=3)\n"
    extra += "param_scheduler = [dict(type='PolyLR', power=1.0, by_epoch=False)]\n"
    extra += 'default_hooks = dict(checkpoint=dict(by_epoch=False, interval=2))\n'
    cli('train', *config(shapes, extra), '--no-validate', '--total-batch-size', 4)
    assert steps_and_lr('run/iter_6.pth')[0] == 3
    assert steps_and_lr('run/iter_2.pth') == (1, pytest.approx(0.5e-4))


def test_the_learning_rate_is_scaled_by_the_effective_batch_size(cli, shapes):
    extra = 'param_scheduler = None\ntrain_cfg.update(max_epochs=1)'
    flags = ['--no-validate', '--total-batch-size', 8, '--auto-scale-lr']
    said = cli('train', *config(shapes, extra), *flags)
    assert 'learning rate 5e-05' in said and 'the learning rate is for' not in said
    assert steps_and_lr('run/epoch_1.pth') == (2, pytest.approx(1e-4 * 8 / 16))


@pytest.mark.integration
def test_one_process_that_accumulates_gives_the_update_of_two(cli, shapes):
    extra = """
model['backbone'].update(drop_path_rate=0.0, norm_eval=True)
_base_.train_pipeline.pop(3)  # the flip
train_dataloader.update(batch_size=1, batch_sampler=None)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01, momentum=0.9))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=3),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
]
"""
    command = ['train', mini_config('.', extra=extra), '--data-root', shapes, '--no-validate']
    cli(*command, '--total-batch-size', 2, '--work-dir', 'one')
    cli(*command, '--work-dir', 'plain')
    run_ranks(2, [*command, '--total-batch-size', 2, '--work-dir', 'two'])
    one, two, plain = (
        load_from_local(f'{name}/epoch_1.pth')['state_dict'] for name in ('one', 'two', 'plain')
    )
    torch.testing.assert_close(one, two, atol=1e-5, rtol=0)
    assert (
        one['bbox_head.retina_cls.bias'] - plain['bbox_head.retina_cls.bias']
    ).abs().max() > 1e-3


def test_a_batch_that_does_not_fit_gets_the_remedy(cli, shapes):
    with mock.patch('mmevit.EViT.forward', side_effect=torch.cuda.OutOfMemoryError):
        error = cli('train', *config(shapes, AS_COCO), status=1)
    assert '--cfg-options train_dataloader.batch_size=1 total_batch_size=4' in error
    assert '--amp' in error and 'model.backbone.with_cp=True' in error
    extra = "model['backbone']['with_cp'] = True\ntrain_dataloader['batch_size'] = 1"
    with mock.patch('mmevit.EViT.forward', side_effect=torch.cuda.OutOfMemoryError):
        error = cli('train', *config(shapes, extra), '--amp', status=1)
    assert error.endswith('You can use a smaller image size.\n')
