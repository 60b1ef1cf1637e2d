"""mmdet's scripts, mim and the stock runner, on our configs."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import mmevit
from mmevit.compat.singletons import separate_singletons
from mmevit.toolkit.analysis.commands import complexity


@pytest.fixture(autouse=True)
def own_singletons():
    with separate_singletons():
        yield


@pytest.fixture
def run(trained, shapes):
    """A config and its checkpoint, with the data where the config expects it."""
    os.mkdir('data')
    os.symlink(shapes, 'data/coco')
    return trained('mask_rcnn')


@pytest.mark.integration
def test_browse_dataset_in_a_new_process(run):
    # The command imports the package in two steps, and what it runs must see the whole.
    Path('mine.py').write_text(f"_base_ = '{run[0]}'\nassert __import__('mmevit').EViT")
    arguments = ['run', 'browse_dataset', 'mine.py', '--not-show', '--output-dir', 'seen']
    subprocess.run([sys.executable, '-m', 'mmevit', *arguments], check=True)
    assert len(os.listdir('seen')) == 10


@pytest.mark.compiled
def test_analyze_results_and_confusion_matrix(cli, run):
    config, checkpoint = run
    cli('run', 'mmdet::test', config, checkpoint, '--out', 'results.pkl')
    cli('run', 'analyze_results', config, 'results.pkl', 'ranked', '--topk', 2)
    assert [len(os.listdir(f'ranked/{kind}')) for kind in ('good', 'bad')] == [2, 2]
    cli('run', 'analysis_tools/confusion_matrix.py', config, 'results.pkl', 'matrix')
    assert os.path.getsize('matrix/confusion_matrix.png')


@pytest.mark.compiled
def test_get_flops_counts_attention(cli, trained, run):
    config = str(trained()[0])
    size = ['--cfg-options', 'val_dataloader.dataset.pipeline.1.scale=(512,512)']
    out = cli('run', 'get_flops', config, '--num-images', 1, *size)
    _, costs = complexity(config, shape=(512, 512))
    # mmengine also counts normalization. Without attention it would give under half.
    assert (
        1 <= float(re.search(r'Flops: ([\d.]+)G', out)[1]) * 1e9 / costs['whole model'].macs < 1.1
    )


def test_any_file_runs_as_a_script_and_takes_our_configs_by_name(cli):
    Path('beside.py').write_text('WORD = "found"')
    Path('mine.py').write_text('import sys, beside\nprint(__name__, beside.WORD, *sys.argv[1:])')
    before = list(sys.argv)
    out = cli('run', 'mine.py', 'evit_tiny_in1k', '--help')
    assert out.split() == ['__main__', 'found', mmevit.config_path('evit_tiny_in1k'), '--help']
    assert sys.argv == before


@pytest.mark.parametrize(
    ('script', 'message'),
    [('get_flop', 'Did you mean get_flops?'), ('mmpose::test', 'mmpretrain'), ('', 'nor a script')],
)
def test_an_unknown_script_is_named(cli, script, message):
    assert message in cli('run', script, status=1)


@pytest.mark.integration
@pytest.mark.skipif(not find_spec('mim'), reason='openmim is absent')
def test_mim_trains_and_tests(run):
    def mim(*arguments):
        done = subprocess.run(
            [sys.executable, '-m', 'mim', *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    mim('train', 'mmevit', run[0], '--work-dir', 'run', '--no-validate')
    assert 'coco/segm_mAP' in mim('test', 'mmevit', run[0], '--checkpoint', 'run/epoch_1.pth')
