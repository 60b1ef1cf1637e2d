"""Resuming under a config that has changed, and what else protects a work directory."""

import re
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from mmengine.config import Config
from mmengine.runner import Runner

import mmevit
from mmevit import InputError
from mmevit.checkpoints.files import load_from_local
from mmevit.compat.singletons import separate_singletons
from mmevit.config.loading import load_config
from mmevit.config.locations import set_data_root
from mmevit.engine import work_dir
from mmevit.toolkit.train.runs import open_runner
from tests.engine.runs import assert_same_run
from tests.helpers import mini_config

EXTRA = """
default_hooks = dict(logger=dict(interval=1))
train_cfg = dict(max_epochs=2)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=7),
    dict(type='CosineAnnealingLR', convert_to_iter_based=True),
    dict(type='MultiStepLR', milestones=[8]),
]
tensorboard = False
"""


@pytest.fixture
def earlier(made_once, shapes):
    def train(folder):
        options = dict(work_dir=folder / 'run', no_validate=True, save_every=3)
        mmevit.train(mini_config(folder, extra=EXTRA), data_root=shapes, **options)

    return made_once('earlier', train) / 'run'


@pytest.fixture
def train(shapes):
    def run(folder, resume=False, extra='', **changes):
        config = mini_config('.', extra=EXTRA + extra)
        options = dict(cfg_options=changes, resume=resume, no_validate=True)
        return mmevit.train(config, data_root=shapes, work_dir=folder, **options)

    return run


def rates(run):
    return re.findall(r'Epoch\(train\).* lr: (\S+)', run.log.read_text())


@pytest.mark.parametrize(
    ('start', 'done', 'changes'),
    [
        ('epoch_2.pth', 10, {'train_cfg.max_epochs': 3}),
        ('iter_6.pth', 6, {'param_scheduler.2.milestones': [1]}),
        ('iter_3.pth', 3, {'optim_wrapper.optimizer.lr': 1e-6}),
        ('epoch_1.pth', 2, {'train_dataloader.batch_size': 5}),
    ],
)
def test_the_rates_are_those_of_the_new_config(train, earlier, start, done, changes):
    resumed, whole = train('a', earlier / start, **changes), train('b', **changes)
    assert rates(resumed) == rates(whole)[done:] != []
    assert f'Changed since the checkpoint: {next(iter(changes))}: ' in resumed.log.read_text()


def test_a_change_that_does_not_matter_stays_exact(train, earlier):
    train('a', earlier / 'iter_6.pth', **{'train_cfg.val_interval': 2})
    assert_same_run('a/epoch_2.pth', str(earlier / 'epoch_2.pth'))


def test_other_weight_decays_regroup_the_parameters_with_their_moments(train, earlier):
    def moments(path):
        stored = load_from_local(str(path))['optimizer']
        groups = [group['weight_decay'] for group in stored['param_groups']]
        return groups, [state['exp_avg_sq'] for state in stored['state'].values()]

    changes = {
        'optim_wrapper.optimizer.weight_decay': 0.2,
        'optim_wrapper.paramwise_cfg.bias_decay_mult': 0.5,
    }
    run = train('a', earlier / 'iter_9.pth', **changes)
    (groups, ours), (_, theirs) = moments(run.checkpoint), moments(earlier / 'epoch_2.pth')
    assert sorted(groups) == [0, 0.1, 0.2]
    # The last step has the same gradient in both runs, so the moments are the same, reordered.
    assert sorted(m.sum().item() for m in ours) == sorted(m.sum().item() for m in theirs)


@pytest.mark.parametrize(
    'changes', [{'model.backbone.frozen_stages': 2}, {'optim_wrapper.optimizer.type': 'Adam'}]
)
def test_a_change_that_cannot_be_resumed_is_named(train, earlier, changes):
    with pytest.raises(InputError, match=f'another {next(iter(changes))} .*load_from='):
        train('a', earlier / 'epoch_1.pth', **changes)


def test_one_cycle_resumes_exactly(train):
    extra = "param_scheduler = [dict(type='OneCycleLR', eta_max=1e-3, by_epoch=False)]"
    whole = train('a', extra=extra)
    assert_same_run(str(train('b', 'a/epoch_1.pth', extra).checkpoint), str(whole.checkpoint))


@pytest.mark.compiled
def test_the_dumped_config_names_what_ran(shapes):
    extra = """
train_cfg = dict(_delete_=True, by_epoch=True, max_epochs=1)
optim_wrapper = dict(
    type='AmpOptimWrapper', dtype='bfloat16', constructor='DefaultOptimWrapperConstructor',
    paramwise_cfg=dict(layer_decay_rate=0.5),
)
"""
    cfg = load_config(mini_config('.', extra=extra), {'work_dir': 'run'})
    set_data_root(cfg, str(shapes))
    with open_runner(cfg) as runner:
        loop, wrapper = runner.train_loop, runner.build_optim_wrapper(runner.optim_wrapper)
    dumped = Config.fromfile('run/mini_retinanet.py')
    assert dumped.train_cfg.type == type(loop).__name__ == 'EViTTrainLoop'
    assert dumped.optim_wrapper.type == type(wrapper).__name__ == 'EViTBf16OptimWrapper'
    assert dumped.optim_wrapper.constructor == 'EViTOptimWrapperConstructor'
    assert dumped.optim_wrapper.optimizer.get('fused') == wrapper.optimizer.defaults['fused']
    assert dumped.default_hooks.checkpoint.type == 'EViTCheckpointHook'
    assert {h.type for h in dumped.default_hooks.values()} <= {
        type(h).__name__ for h in runner.hooks
    }
    assert dumped.tensorboard == bool(runner.visualizer.get_backend('TensorboardVisBackend'))


@pytest.mark.compiled
def test_the_dumped_config_continues_the_run_even_with_the_kernel_of_another_torch(earlier):
    fused = {'optim_wrapper.optimizer.fused': True}
    options = dict(work_dir='a', resume=earlier / 'iter_6.pth', cfg_options=fused)
    run = mmevit.train(earlier / 'mini_retinanet.py', **options)
    assert 'Changed since' not in run.log.read_text()
    assert_same_run('a/epoch_2.pth', str(earlier / 'epoch_2.pth'))


def test_the_dumped_config_runs_under_the_stock_runner(earlier):
    start = dict(work_dir='a', resume=True, load_from=str(earlier / 'epoch_1.pth'))
    with separate_singletons():
        Runner.from_cfg(load_config(earlier / 'mini_retinanet.py', start)).train()
    assert load_from_local('a/epoch_2.pth')['optimizer']['state'][0]['step'] == 10


def test_a_run_that_stored_the_stock_names_has_not_changed(train, earlier):
    checkpoint = load_from_local(str(earlier / 'iter_6.pth'))
    text = re.sub(r'fused=True,\s*', '', checkpoint['meta']['cfg'])
    checkpoint['meta']['cfg'] = text.replace('EViTTrainLoop', 'EpochBasedTrainLoop')
    torch.save(checkpoint, 'released.pth')
    assert 'Changed since' not in train('a', 'released.pth').log.read_text()
    assert_same_run('a/epoch_2.pth', str(earlier / 'epoch_2.pth'))


def test_a_new_seed_is_taken_and_named(train, earlier):
    run = train('a', earlier / 'iter_9.pth', **{'randomness.seed': 7})
    assert 'Changed since the checkpoint: seed: 0 -> 7' in run.log.read_text()
    assert load_from_local(str(run.checkpoint))['meta']['seed'] == 7


def test_a_config_in_the_work_directory_is_not_overwritten(shapes):
    config = mini_config('.', extra='# my notes')
    text = config.read_text()
    Path('child').mkdir()
    Path('child', config.name).write_text(f"_base_ = '../{config.name}'")
    for path in (config, Path('child', config.name)):
        run = mmevit.train(path, data_root=shapes, work_dir='.', no_validate=True)
        assert config.read_text() == text
        assert 'optim_wrapper' in (run.log.parent / config.name).read_text()


def test_a_live_run_keeps_others_out(train, monkeypatch):
    monkeypatch.setattr(work_dir, 'LOCK_PATIENCE', 0)
    checkpoint = train('a').checkpoint
    with FileLock('a/.lock'), pytest.raises(InputError, match='Another run is training'):
        train('a')
    assert checkpoint.exists()
