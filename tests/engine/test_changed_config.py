"""Resuming under a config that has changed, and what else protects a work directory."""

import re
from pathlib import Path

import pytest
from filelock import FileLock

import mmevit
from mmevit import InputError
from mmevit.compat.checkpoints import load_from_local
from mmevit.engine import lock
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


@pytest.fixture(scope='module')
def earlier(tmp_path_factory, shapes):
    folder = tmp_path_factory.mktemp('earlier')
    config = mini_config(folder, extra=EXTRA)
    mmevit.train(config, data_root=shapes, work_dir=folder / 'run', no_validate=True, save_every=3)
    return folder / 'run'


@pytest.fixture
def train(shapes):
    def run(work_dir, resume=False, extra='', **changes):
        config = mini_config('.', extra=EXTRA + extra)
        options = dict(cfg_options=changes, resume=resume, no_validate=True)
        return mmevit.train(config, data_root=shapes, work_dir=work_dir, **options)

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
    monkeypatch.setattr(lock, 'PATIENCE', 0)
    checkpoint = train('a').checkpoint
    with FileLock('a/.lock'), pytest.raises(InputError, match='Another run is training'):
        train('a')
    assert checkpoint.exists()
