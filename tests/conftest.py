import gc
import hashlib
import io
import os
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from mmengine.utils import ManagerMixin

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.cli import main
from mmevit.compat import singletons
from mmevit.toolkit.datasets import shapes as shapes_module
from tests.helpers import LESSONS, ROOT, mini_config, remember_formatted_configs

remember_formatted_configs()


def pytest_runtest_setup(item):
    if item.get_closest_marker('cuda') and not torch.cuda.is_available():
        pytest.skip('no CUDA device')


@pytest.fixture
def tmp_path(tmp_path):
    """One level down, as images are also looked for beside a label file's folder."""
    (tmp_path / 'test').mkdir()
    return tmp_path / 'test'


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    gc.collect()
    gc.freeze()  # every dataset calls the collector, which would scan all of torch each time
    # A stock runner or inferencer leaves its logger, scope and visualizer behind for the next test.
    for kind in singletons._kinds(ManagerMixin):
        monkeypatch.setattr(kind, '_instance_dict', kind._instance_dict.copy())


@pytest.fixture(scope='session')
def shared():
    if not os.environ.get('MMEVIT_TEST_DATA'):
        pytest.skip('MMEVIT_TEST_DATA is not set')
    return Path(os.environ['MMEVIT_TEST_DATA'])


@pytest.fixture(params=['cpu', pytest.param('cuda', marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope='session')
def made_once(tmp_path_factory):
    """`made_once(name, fill)` is a folder that `fill(folder)` has filled, once for all workers.

    Tests only read it. With MMEVIT_TEST_CACHE=FOLDER it also lasts from run to run, until the
    networks or the helpers change. Other changes then go unnoticed, so CI does not set that.
    """
    root = tmp_path_factory.getbasetemp()
    if cache := os.environ.get('MMEVIT_TEST_CACHE'):
        sources = [ROOT / 'tests/helpers.py', *sorted(ROOT.glob('mmevit/models/**/*.py'))]
        key = hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest()[:12]
        root = ROOT / cache / f'{torch.__version__}-{key}'
    elif 'PYTEST_XDIST_WORKER' in os.environ:
        root = root.parent
    root.mkdir(parents=True, exist_ok=True)

    def get(name, fill):
        folder, done = root / name, root / f'{name}.done'
        with FileLock(root / f'{name}.lock'):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                with redirect_stdout(io.StringIO()), torch.random.fork_rng():
                    fill(folder)
                done.touch()
        return folder

    return get


@pytest.fixture(scope='session')
def shapes(made_once):
    return made_once('shapes', lambda root: shapes_module.generate(root, train=10, val=5))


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
def trained(made_once, shapes):
    """`trained(detector)` is the config and the checkpoint of a miniature that finds shapes.

    It knows the first four validation images of `shapes` by heart, and guesses on any other.
    """
    return lambda detector='retinanet': _run(made_once, shapes, detector, LESSONS[detector])


@pytest.fixture(scope='session')
def untrained(made_once, shapes):
    """As `trained`, but after five steps: its scores are all low."""
    return lambda detector='retinanet': _run(made_once, shapes, detector, '')


def _run(made_once, shapes, detector, lesson):
    def train(folder):
        config = mini_config(folder, detector, lesson)
        mmevit.train(config, data_root=shapes, work_dir=folder / 'run')
        for file in folder.glob('run/epoch_*.pth'):  # tests score it on what it knows by heart
            checkpoint = load_from_local(str(file))
            del checkpoint['meta']['mmevit']['training_images']
            torch.save(checkpoint, file)
        mini_config(folder, detector)  # a test that trains with it wants one short epoch

    folder = made_once(f'{detector}_{"trained" if lesson else "untrained"}', train)
    return folder / f'mini_{detector}.py', next(folder.glob('run/epoch_*.pth'))
