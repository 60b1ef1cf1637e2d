"""`mmevit.train` and `mmevit.test` inside a program, and what they print."""

import errno
import gc
import multiprocessing
import re
import signal
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.registry import DefaultScope
from mmengine.visualization import LocalVisBackend, Visualizer

import mmevit
from mmevit import InputError
from tests.engine import runs
from tests.helpers import classifier_config, mini_config


def test_runs_in_one_process_keep_to_themselves(shapes, trained, class_folders, monkeypatch):
    detector = mini_config('.', extra=f'load_from = {str(trained()[1])!r}')
    clock = SimpleNamespace(time=lambda: 1e9, strftime=time.strftime, localtime=time.localtime)
    monkeypatch.setattr('mmengine.runner.runner.time', clock)  # all in one second
    monkeypatch.setattr(MMLogger, '_instance_dict', MMLogger._instance_dict.copy())
    monkeypatch.setattr(Visualizer, '_instance_dict', OrderedDict())
    own_logger = MMLogger.get_instance('the program')
    scope = DefaultScope.get_instance('the program', scope_name='mmdet')
    first = mmevit.train(detector, data_root=shapes, work_dir='run')
    second = mmevit.train(classifier_config(), data_root=class_folders, work_dir='other')
    third = mmevit.train(detector, data_root=shapes, work_dir='run', resume=True)
    assert len({first.log, second.log, third.log}) == 3
    for run, model in ((first, 'RetinaNet'), (second, 'ImageClassifier'), (third, 'RetinaNet')):
        assert re.findall(r'Model +(\w+) on', run.log.read_text()) == [model]
        assert (run.log.parent / 'vis_data/scalars.json').exists()
    assert third.checkpoint == first.checkpoint == Path('run/epoch_1.pth').absolute()
    assert third.metrics == first.metrics
    assert first.metrics['coco/bbox_mAP'] > 0.3
    assert 'accuracy/top1' in second.metrics

    models = [mmevit.load(run.checkpoint) for run in (first, second)]
    photo = shapes / 'val2017/val_0001.jpg'
    assert set(models[0](photo, score_thr=0).names) <= {'circle', 'square', 'triangle', 'star'}
    assert set(models[1](photo).names) == {'even', 'odd'}
    assert MMLogger.get_current_instance() is own_logger
    assert DefaultScope.get_current_instance() is scope
    assert not Visualizer.check_instance_created('visualizer')


def test_threads_get_what_the_main_thread_gets(shapes, trained):
    config, checkpoint = trained()

    def work(name):
        start = {'load_from': str(checkpoint)}
        run = mmevit.train(config, data_root=shapes, work_dir=name, cfg_options=start)
        metrics = mmevit.test(config, run.checkpoint, data_root=shapes, work_dir=name)
        assert metrics == run.metrics
        assert metrics['coco/bbox_mAP'] > 0.3
        return scores(run.checkpoint)

    def scores(path):
        return mmevit.load(path)(shapes / 'val2017/val_0001.jpg', score_thr=0).scores.tolist()

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(work, 'ab'))
    assert results == [pytest.approx(work('c'), abs=1e-5)] * 2


def test_a_config_object_is_left_as_it_is(shapes):
    cfg = Config.fromfile(mini_config('.'))
    before = cfg.to_dict()
    options = {'train_dataloader.batch_size': 10}
    run = mmevit.train(cfg, data_root=shapes, cfg_options=options, no_validate=True)
    assert cfg.to_dict() == before
    assert run.metrics == {}
    assert 'in 1 batches' in run.log.read_text()


def test_a_signal_raises_and_does_not_exit(shapes):
    path = runs.config(shapes, runs.fault('Signal', at=1, number=int(signal.SIGTERM)))[0]
    with pytest.raises(KeyboardInterrupt, match=r'continue from .*iter_2\.pth'):
        mmevit.train(path, data_root=shapes)


def test_the_console_is_short_and_the_log_is_whole(cli, shapes):
    out = cli('train', mini_config('.'), '--data-root', shapes, '--work-dir', 'a run')
    lines = [line for line in out.splitlines() if line]
    assert next(i for i, line in enumerate(lines) if 'loss' in line) <= 11
    for text in ('RetinaNet on EViT', '10 samples', 'circle', 'fp32', 'Weights   random'):
        assert text in '\n'.join(lines[:11])
    assert out.count('WARNING: The backbone starts from random weights') == 2  # and at the end
    assert re.search(r'coco/bbox_mAP +0\.\d+\n', out)
    assert lines[-1].endswith(f"mmevit predict '{Path('a run/epoch_1.pth').absolute()}' IMAGES")
    log = next(Path('a run').glob('*/*.log')).read_text()
    for text in ('System environment', 'optim_wrapper = dict(', 'Hooks will be'):
        assert text in log
        assert text not in out


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(cfg_options={'train_cfg.max_epoch': 2}), "wrong entry.*'max_epoch'"),
        (dict(cfg_options={'model.backbone.frozen_stage': 2}), "wrong entry.*'frozen_stage'"),
        (dict(cfg_options={'train_dataloader.batchsize': 2}), "wrong entry.*'batchsize'"),
        (dict(cfg_options={'model.neck.type': 'FNP'}), 'wrong entry: FNP is not in'),
        (dict(cfg_options={'optim_wrapper.optimizer.type': 'Adamw'}), 'Adamw'),
        (dict(work_dir='mini_retinanet.py'), 'it is a file'),
        (dict(work_dir='mini_retinanet.py/run'), 'Cannot write in'),
        (dict(launcher='pytorch'), 'dist_train.sh'),
        (dict(launcher='slurm'), 'srun'),
        (dict(launcher='torch'), 'must be one of'),
        (dict(save_every=0), 'positive'),
    ],
)
def test_an_ordinary_mistake_gets_one_line(shapes, options, message):
    with pytest.raises(InputError, match=message) as error:
        mmevit.train(mini_config('.'), data_root=shapes, **options)
    assert '\n' not in str(error.value)


def test_a_setting_that_nothing_reads_gets_a_warning(cli):
    config = mini_config('.', extra='param_schedulers = None')
    out = cli('complexity', config, '--shape', 64, 64, '--cfg-options', 'max_epochs=3')
    assert 'Did you mean param_scheduler?' in out
    assert 'has no `max_epochs`' in out


def test_a_disk_too_full_for_the_curves_gets_one_line(shapes, monkeypatch):
    def fail(*args, **options):
        raise OSError(errno.ENOSPC, 'No space left on device')

    monkeypatch.setattr(LocalVisBackend, 'add_scalars', fail)
    with pytest.raises(InputError, match='Cannot write in run: No space left'):
        mmevit.train(mini_config('.'), data_root=shapes, work_dir='run')


@pytest.mark.compiled
def test_a_worker_error_has_no_traceback(shapes):
    extra = """
custom_imports = dict(imports=['mmevit', 'tests.engine.faults'])
_base_.train_pipeline.insert(1, dict(type='Refuse'))
train_dataloader.update(num_workers=1)
"""
    with pytest.raises(InputError, match=r'^Refused in a worker\.$'):
        mmevit.train(mini_config('.', extra=extra), data_root=shapes)


def test_a_last_batch_of_one_and_hidden_files_do_not_stop_a_classifier(class_folders):
    (class_folders / 'train/.ipynb_checkpoints').mkdir()
    (class_folders / 'train/odd/._train_0001.jpg').write_text('not an image')
    extra = """
_base_.train_pipeline[1].scale = 32
data = dict(pipeline=_base_.train_pipeline)
train_dataloader = dict(train_dataloader, batch_size=3, dataset=data)
"""
    run = mmevit.train(classifier_config(extra), data_root=class_folders)
    assert '10 samples in 4 batches, 2 class(es): even, odd' in run.log.read_text()


@pytest.mark.compiled
def test_a_run_leaves_no_worker_behind(shapes):
    extra = 'val_dataloader.update(num_workers=2, persistent_workers=True)\n'
    gc.disable()
    try:
        mmevit.train(mini_config('.', extra=extra), data_root=shapes)
        assert multiprocessing.active_children() == []
    finally:
        gc.enable()
