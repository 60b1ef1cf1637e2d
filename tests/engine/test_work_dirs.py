"""Runs that share a folder never resume, prune or overwrite each other's files."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch

import mmevit
from mmevit import InputError
from mmevit.checkpoints.files import load_from_local
from tests.helpers import mini_config

SHORT = """
train_dataloader['dataset'].update(indices=2)
default_hooks = dict(checkpoint=dict(max_keep_ckpts=1))
tensorboard = False
"""
LABELS = 'annotations/instances_train2017.json'
FIRST, SECOND = Path('work_dirs/mini_retinanet'), Path('work_dirs/mini_retinanet-2')
LONGER = 'train_cfg.update(max_epochs=2)\n'
OTHER = {
    'data': "train_dataloader['dataset'].update(ann_file='other.json')\n",
    'model': "model['backbone']['drop_path_rate'] = 0.3\n",
    'lr': 'optim_wrapper = dict(optimizer=dict(lr=0.01))\n',
}


def write(folder, extra=''):
    Path(folder).mkdir(exist_ok=True)
    return mini_config(folder, extra=SHORT + extra)


def train(config, data_root='data', **options):
    return mmevit.train(config, data_root=data_root, no_validate=True, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob('*.p[yt]*')}


def is_resumed(run):
    return 'resumed epoch: 1' in run.log.read_text()


@pytest.fixture(autouse=True)
def project(isolated, made_once, shapes):
    """A copy of a project in which a/mini_retinanet.py has trained for one epoch."""

    def fill(folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            shutil.copytree(shapes, 'data')
            labels = json.loads(Path('data', LABELS).read_text())
            labels['annotations'].pop()
            Path('data/other.json').write_text(json.dumps(labels))
            train(write('a'))

    shutil.copytree(made_once('project', fill), '.', dirs_exist_ok=True)


@pytest.mark.parametrize(('kind', 'resume'), [('data', True), ('model', False), ('lr', True)])
def test_another_config_of_the_same_name_gets_its_own_folder(kind, resume):
    before = contents(FIRST)
    run = train(write('b', OTHER[kind]), resume=resume)
    assert run.work_dir == SECOND.absolute() and not is_resumed(run)
    assert contents(FIRST) == before and len(before) == 2
    shutil.rmtree(FIRST)
    again = train(write('b', OTHER[kind] + LONGER), resume=True)
    assert again.work_dir == SECOND.absolute() and is_resumed(again)


@pytest.mark.parametrize('kind', ['data', 'model'])
def test_another_run_in_a_named_folder_is_resumed_only_by_its_file(kind):
    before, config = contents(FIRST), write('b', OTHER[kind])
    shutil.rmtree('a')
    with pytest.raises(InputError, match=rf'holds a run with \w*other.* {kind} .*--resume \S+_1'):
        train(config, work_dir=FIRST, resume=True)
    assert contents(FIRST) == before
    assert is_resumed(train(config, work_dir=FIRST, resume=FIRST / 'epoch_1.pth'))


def test_an_edited_config_with_corrected_labels_resumes():
    shutil.copy('data/other.json', Path('data', LABELS))
    run = train(write('a', OTHER['model'] + OTHER['lr'] + LONGER), resume=True)
    assert run.work_dir == FIRST.absolute() and is_resumed(run)
    assert 'max_epochs=2' in (FIRST / 'mini_retinanet.py').read_text()


def test_a_moved_config_on_copied_data_resumes():
    shutil.rmtree('a'), shutil.copytree('data', 'scratch')
    assert is_resumed(train(write('b', LONGER), 'scratch', resume=True))


def test_the_same_config_on_another_data_root_starts_its_own_run():
    shutil.copytree('data', 'more'), shutil.copy('data/other.json', Path('more', LABELS))
    assert not is_resumed(train(write('a'), 'more', resume=True))


def test_a_checkpoint_with_no_origin_is_compared_by_its_config():
    checkpoint = load_from_local(str(FIRST / 'epoch_1.pth'))
    del checkpoint['meta']['origin']
    torch.save(checkpoint, FIRST / 'epoch_1.pth')
    assert not is_resumed(train(write('b', OTHER['data']), resume=True))
    shutil.copytree('data', 'scratch')
    assert is_resumed(train(write('a', LONGER), 'scratch', resume=True))


def test_resuming_into_another_run_s_folder_prunes_none_of_its_files():
    os.mkdir('w'), Path('w/epoch_1.pth').write_text('mine'), Path('w/best_x.pth').write_text('mine')
    train(write('a', LONGER), work_dir='w', resume=FIRST / 'epoch_1.pth')
    (aside,) = Path('w').glob('replaced_*')
    assert contents(aside) == {'epoch_1.pth': b'mine', 'best_x.pth': b'mine'}


def test_the_stock_checkpoint_hook_of_a_custom_loop_overwrites_nothing():
    before = contents(FIRST)['epoch_1.pth']
    train(write('a', "train_cfg.update(type='mmengine.EpochBasedTrainLoop')"))
    assert contents(next(FIRST.glob('replaced_*'))) == {'epoch_1.pth': before}


def test_neither_a_test_nor_a_new_run_replaces_an_edited_dump():
    dump = FIRST / 'mini_retinanet.py'
    before = dump.read_text()
    mmevit.test(write('b', OTHER['lr']), FIRST / 'epoch_1.pth', data_root='data')
    assert dump.read_text() == before
    dump.write_text(before + '# my notes\n')
    train(write('a'))
    assert dump.read_text().endswith('# my notes\n')


def test_another_runner_may_not_dump_over_its_config():
    with pytest.raises(InputError, match='would overwrite a/mini_retinanet'):
        train(write('a', "runner_type = 'Runner'"), work_dir='a')
