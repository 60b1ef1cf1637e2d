import os
import shutil
import signal
from pathlib import Path

import pytest
import torch

from mmevit.checkpoints.files import load_from_local
from mmevit.coco.images import ImageReader
from tests.engine.runs import WORKERS, assert_same_run, checkpoints, config, fault, stopped


@pytest.mark.parametrize(
    ('detector', 'extra', 'stop', 'saved'),
    [
        pytest.param('retinanet', WORKERS, dict(at=2), 'iter_3.pth', marks=pytest.mark.compiled),
        ('retinanet', '', dict(at=4, number=2), 'epoch_1.pth'),
        (
            'retinanet',
            'default_hooks = dict(checkpoint=dict(interval=9))',
            dict(at=5, phase='val'),
            'epoch_1.pth',
        ),
        ('retinanet', 'optim_wrapper = dict(accumulative_counts=3)', dict(at=5), 'iter_8.pth'),
        ('retinanet', 'optim_wrapper = dict(accumulative_counts=3)', dict(at=3), 'epoch_1.pth'),
        pytest.param('mask_rcnn', '', dict(at=6), 'iter_7.pth', marks=pytest.mark.compiled),
    ],
)
def test_a_stopped_run_with_no_seed_resumes_exactly(cli, shapes, detector, extra, stop, saved):
    extra += '\nrandomness = dict(seed=None)\n'
    status = stopped(cli, *config(shapes, extra + fault('Signal', **stop), detector))
    assert status == 128 + stop.get('number', signal.SIGTERM)
    assert checkpoints()[-1] == saved

    os.rename('run', 'moved')
    out = cli('train', *config(shapes, extra, detector, 'moved'), '--resume')
    assert f'moved/{saved}' in out
    assert ('Epoch(val) [1]' in out) == (saved in ('iter_3.pth', 'epoch_1.pth'))

    seed = load_from_local(f'moved/{saved}')['meta']['seed']
    extra = extra.replace(WORKERS, '') + f'randomness = dict(seed={seed})\n'
    cli('train', *config(shapes, extra, detector, 'whole'), '--no-validate')
    assert_same_run('moved/epoch_2.pth', 'whole/epoch_2.pth')


def test_a_classifier_resumes_exactly(cli, shapes):
    for split in ('train', 'val'):
        for i, path in enumerate(sorted((shapes / f'{split}2017').iterdir())):
            os.makedirs(f'data/{split}/{i % 2}', exist_ok=True)
            shutil.copy(path, f'data/{split}/{i % 2}')
    Path('mixup.py').write_text("""
_base_ = 'mmevit::evit_tiny_in1k'
arch = dict(_delete_=True, stem_widths=[4] * 3, widths=[8] * 4, depths=[1] * 4, expansion=1)
model = dict(backbone=dict(arch=arch), neck=dict(in_channels=8), head=dict(num_classes=2))
data_preprocessor = dict(num_classes=2)
train_dataloader = dict(batch_size=2, num_workers=0, dataset=dict(classes=['0', '1']))
train_cfg = dict(max_epochs=2)
param_scheduler = [dict(type='CosineAnnealingLR', convert_to_iter_based=True)]
""")
    command = ['train', 'mixup.py', '--data-root', 'data', '--no-validate', '--save-every', 7]
    cli(*command, '--work-dir', 'whole')
    cli(*command, '--work-dir', 'run', '--resume', 'whole/iter_7.pth')
    assert_same_run('run/epoch_2.pth', 'whole/epoch_2.pth')


def test_skipping_ahead_decodes_nothing(cli, shapes, monkeypatch):
    arguments = ['train', *config(shapes), '--no-validate']
    cli(*arguments, '--save-every', 4)
    assert checkpoints() == ['epoch_1.pth', 'epoch_2.pth', 'iter_4.pth', 'iter_8.pth']
    decoded, decode = [], ImageReader.decode
    monkeypatch.setattr(ImageReader, 'decode', lambda *a: decoded.append(a[2]) or decode(*a))
    cli(*arguments, '--resume', 'run/iter_8.pth')
    assert len(decoded) == 4


def test_each_epoch_and_seed_augments_differently(cli, shapes, monkeypatch):
    from mmdet.datasets.transforms import PhotoMetricDistortion

    seen, transform = [], PhotoMetricDistortion.transform

    def record(self, results):
        results = transform(self, results)
        seen.append(torch.rand(()).item())
        return results

    monkeypatch.setattr(PhotoMetricDistortion, 'transform', record)
    for seed in (0, 1):
        cli('train', *config(shapes, f'randomness = dict(seed={seed})'), '--no-validate')
    assert len(set(seen)) == 40


def test_damaged_files_are_named_and_passed_over(cli, shapes):
    arguments = ['train', *config(shapes), '--no-validate', '--resume']
    assert 'Nothing to resume from' in cli(*arguments)
    shutil.copy('run/epoch_2.pth', 'whole.pth')
    os.truncate('run/epoch_2.pth', 5000)
    Path('run/last_checkpoint').write_text('')
    out = cli(*arguments)
    assert 'run/epoch_2.pth is truncated' in out
    assert 'resumed epoch: 1, iter: 5' in out
    assert_same_run('run/epoch_2.pth', 'whole.pth')

    for name in checkpoints():
        os.truncate(f'run/{name}', 0)
    assert 'Every checkpoint' in cli(*arguments, status=1)


def test_pruning_keeps_the_newest_and_the_best_is_refused_for_resuming(cli, shapes):
    hook = "default_hooks = dict(checkpoint=dict(max_keep_ckpts=2, save_best='auto', rule='less'))"
    arguments = ['train', *config(shapes, hook)]
    cli(*arguments, '--save-every', 3)
    best, *kept = checkpoints()
    assert kept == ['epoch_2.pth', 'iter_9.pth']
    error = cli(*arguments, '--resume', f'run/{best}', status=1)
    assert f'load_from=run/{best}' in error


@pytest.mark.parametrize('metrics', ['coco/bbox_mAP', ['coco/bbox_mAP', 'coco/bbox_mAP_50']])
def test_a_longer_run_keeps_the_best_checkpoint_until_it_is_beaten(cli, shapes, metrics):
    extra = fault('Scores', by_epoch={2: 0.4, 3: 0.5, 4: 0.45, 5: 0.6})
    extra += "train_dataloader['batch_size'] = 10\n"
    extra += f'default_hooks = dict(checkpoint=dict(save_best={metrics!r}))\n'
    for epochs, best in ((3, 3), (4, 3), (5, 5)):  # epoch 3 is validated only as the last one
        length = f'train_cfg = dict(max_epochs={epochs}, val_interval=2)'
        cli('train', *config(shapes, extra + length), '--resume')
        kept = [name for name in checkpoints() if name.startswith('best')]
        assert len(kept) == (1 if isinstance(metrics, str) else 2)
        assert all(name.endswith(f'_epoch_{best}.pth') for name in kept)


def test_an_earlier_run_in_the_folder_is_kept_but_not_resumed(cli, shapes):
    cli('train', *config(shapes), '--no-validate')
    stopped(cli, *config(shapes, fault('Signal', at=1)))
    assert checkpoints(next(Path('run').glob('replaced_*'))) == ['epoch_1.pth', 'epoch_2.pth']
    assert 'iter: 2' in cli('train', *config(shapes), '--no-validate', '--resume')


def test_resume_with_nothing_saved_still_honours_load_from(cli, shapes, trained):
    extra = f'load_from = {str(trained()[1])!r}'
    out = cli('train', *config(shapes, extra), '--no-validate', '--resume')
    assert f'tensors from {trained()[1]}' in out
    assert 'resumed epoch' not in out


def test_another_batch_size_restarts_the_epoch_and_says_so(cli, shapes):
    stopped(cli, *config(shapes, fault('Signal', at=1)))
    extra = 'train_dataloader["batch_size"] = 5'
    assert 'not exact' in cli('train', *config(shapes, extra), '--no-validate', '--resume')
    assert load_from_local('run/epoch_2.pth')['meta']['iter'] == 2 + 2 * 2


def test_curves_go_to_tensorboard(trained):
    events = pytest.importorskip('tensorboard.backend.event_processing.event_accumulator')
    (path,) = trained()[1].parent.rglob('events.out.*')
    assert 'loss' in events.EventAccumulator(str(path)).Reload().Tags()['scalars']


@pytest.mark.compiled
def test_a_run_does_not_take_its_optimizer_kernel_from_the_checkpoint(cli, shapes):
    arguments = ['train', *config(shapes), '--no-validate']
    cli(*arguments)
    shutil.copy('run/epoch_2.pth', 'whole.pth')
    checkpoint = load_from_local('run/epoch_1.pth')
    for group in checkpoint['optimizer']['param_groups']:
        group['fused'] = not group.get('fused')
    torch.save(checkpoint, 'other.pth')
    cli(*arguments, '--resume', 'other.pth')
    assert_same_run('run/epoch_2.pth', 'whole.pth')
