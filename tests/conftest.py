import gc
import os
import shutil
from pathlib import Path

import pytest
import torch

from mmevit.cli import main
from mmevit.data import shapes as shapes_module
from tests.helpers import mini_config, remember_formatted_configs

remember_formatted_configs()


def pytest_runtest_setup(item):
    if item.get_closest_marker('cuda') and not torch.cuda.is_available():
        pytest.skip('no CUDA device')


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    gc.collect()
    gc.freeze()  # every dataset calls the collector, which would scan all of torch each time


@pytest.fixture(scope='session')
def shared():
    if not os.environ.get('MMEVIT_TEST_DATA'):
        pytest.skip('MMEVIT_TEST_DATA is not set')
    return Path(os.environ['MMEVIT_TEST_DATA'])


@pytest.fixture(params=['cpu', pytest.param('cuda', marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope='session')
def shapes(tmp_path_factory):
    root = tmp_path_factory.mktemp('shapes')
    shapes_module.generate(root, train=10, val=5)
    return root


@pytest.fixture
def class_folders(shapes):
    for split in ('train', 'val'):
        for i, path in enumerate(sorted((shapes / f'{split}2017').iterdir())):
            folder = Path('folders', split, 'odd' if i % 2 else 'even')
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    return Path('folders').absolute()


@pytest.fixture
def cli(capsys):
    """Run a command, check its exit status, and return its output, or its error if it failed."""

    def run(*args, status=0):
        capsys.readouterr()
        actual = main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        assert actual == status, err
        return err if status else out

    return run


@pytest.fixture(scope='session')
def trained(tmp_path_factory, shapes):
    """The config and the checkpoint of a miniature detector after one epoch."""
    runs = {}

    def get(detector='retinanet'):
        if detector not in runs:
            folder = tmp_path_factory.mktemp(detector)
            config = mini_config(folder, detector)
            assert (
                main(['train', str(config), f'--data-root={shapes}', f'--work-dir={folder}/run'])
                == 0
            )
            runs[detector] = config, folder / 'run' / 'epoch_1.pth'
        return runs[detector]

    return get
