"""What epoch loops have, under IterBasedTrainLoop."""

import signal
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from mmengine.dataset import DefaultSampler, InfiniteSampler
from torch.utils.data import DataLoader

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.engine.batches import endless_batches
from tests.engine.runs import WORKERS, assert_same_run, checkpoints, config, fault, stopped
from tests.other_detectors import other_config

BY_ITERATION = """
train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=8, val_interval=4)
param_scheduler = [dict(type='PolyLR', by_epoch=False)]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=4))
log_processor = dict(by_epoch=False)
"""
INFINITE = "train_dataloader['sampler'] = dict(type='InfiniteSampler')\n"


@pytest.mark.parametrize(
    ('extra', 'stop', 'saved'),
    [
        (INFINITE, dict(at=1), 2),
        ('', dict(at=5), 6),  # in the sampler's second pass
        (INFINITE, dict(at=4, phase='val'), 4),
        # The save and the stop both wait for the optimizer's step.
        ('optim_wrapper = dict(accumulative_counts=3)\n', dict(at=4, phase='val'), 6),
    ],
)
def test_a_stopped_run_resumes_exactly(cli, shapes, extra, stop, saved):
    extra = BY_ITERATION + extra
    first = extra + fault('Signal', **stop) + (WORKERS if 'phase' not in stop else '')
    assert stopped(cli, *config(shapes, first)) == 128 + signal.SIGTERM
    assert checkpoints()[-1] == f'iter_{saved}.pth'
    out = cli('train', *config(shapes, extra), '--resume')
    assert out.count('coco/bbox_mAP:') == (2 if saved <= 4 else 1)
    cli('train', *config(shapes, extra, work_dir='whole'), '--no-validate')
    assert_same_run('run/iter_8.pth', 'whole/iter_8.pth')


def test_save_every_adds_to_the_interval_and_a_longer_run_follows_its_new_schedule(cli, shapes):
    arguments = ['train', *config(shapes, BY_ITERATION), '--no-validate']
    assert '; 8 iterations' in cli(*arguments, '--save-every', 3)
    assert checkpoints() == [f'iter_{n}.pth' for n in (3, 4, 6, 8)]
    cli(*arguments, '--resume', '--cfg-options', 'train_cfg.max_iters=16')
    rate = load_from_local('run/iter_12.pth')['optimizer']['param_groups'][0]['lr']
    assert rate == pytest.approx(1e-4 * (1 - 12 / 15))


def test_a_non_finite_loss_stops_the_run(cli, shapes):
    extra = BY_ITERATION + fault('Poison', at=5, what='loss')
    error = cli('train', *config(shapes, extra), '--no-validate', status=1)
    assert 'The loss is not finite at iteration 6, on these images' in error
    assert checkpoints() == ['iter_4.pth']


def test_mask2former_resumes_exactly_and_its_matching_is_guarded(shapes):
    path = other_config('mask2former', shapes)
    options = dict(no_validate=True, save_every=1)
    mmevit.train(path, work_dir='whole', **options)
    mmevit.train(path, work_dir='run', resume='whole/iter_1.pth', **options)
    assert_same_run('run/iter_2.pth', 'whole/iter_2.pth')
    Path(path).write_text(Path(path).read_text() + fault('Poison', at=1, what='loss'))
    with pytest.raises(mmevit.InputError, match=r'not finite at iteration 2(.|\n)*val_000'):
        mmevit.train(path, work_dir='poisoned', **options)


@pytest.mark.parametrize('kind', [DefaultSampler, InfiniteSampler])
def test_each_pass_shows_every_sample_once_in_a_new_order(kind):
    loader = DataLoader(range(12), 3, sampler=kind(range(12), seed=0), collate_fn=list)
    passes = np.reshape(list(islice(endless_batches(loader, 0, 0, False), 12)), (3, 12))
    assert (np.sort(passes) == np.arange(12)).all()
    assert len(set(map(tuple, passes))) == 3


def test_a_sampler_that_draws_as_it_goes_is_resumed_too():
    class Drawing:  # as mmdet's GroupMultiSourceSampler does
        def __len__(self):
            return 1000

        def __iter__(self):
            while True:
                yield np.random.randint(1000)

    def batches(start):
        loader = DataLoader(range(1000), 2, sampler=Drawing(), collate_fn=list)
        return list(islice(endless_batches(loader, 0, start, False), 6 - start))

    assert batches(0)[4:] == batches(4)
    assert len(set(map(tuple, batches(0)))) == 6


def test_data_that_fills_no_batch_is_refused():
    with pytest.raises(mmevit.InputError, match='fills no batch'):
        next(endless_batches(DataLoader(range(2), 3, drop_last=True), 0, 0, False))
