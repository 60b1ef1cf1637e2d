import argparse
import datetime
import functools
import http.server
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from mmengine.logging import HistoryBuffer

from mmevit.checkpoints.files import read_checkpoint
from mmevit.utils.errors import InputError

pytestmark = pytest.mark.compiled  # torch's unpickling differs


def read(path):
    return read_checkpoint(str(path))


class Calls:
    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize('zipped', [True, False])
def test_what_training_scripts_store_is_read(zipped):
    stored = dict(
        weight=torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)),
        history=HistoryBuffer([1.0, 3.0], [1, 1]),
        array=np.arange(6, dtype=np.float32).reshape(2, 3),
        score=np.float64(0.5),
        args=argparse.Namespace(lr=0.1),
        empty=np.array([]),
    )
    torch.save(stored, 'a.pth', _use_new_zipfile_serialization=zipped)
    loaded = read('a.pth')
    assert torch.equal(loaded['weight'], stored['weight'])
    assert loaded['history'].mean() == 2
    assert loaded['array'].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (loaded['score'], loaded['args'].lr, loaded['empty'].size) == (0.5, 0.1, 0)


@pytest.mark.parametrize(
    'value',
    [
        datetime.datetime(2024, 1, 2, tzinfo=datetime.timezone.utc),
        datetime.date(2024, 1, 2),
        torch.__version__,
        bytearray(b'ab'),
        frozenset([range(3)]),
        torch.eye(2).to_sparse(),
        Calls(torch._utils._rebuild_tensor, torch.ones(2)._typed_storage(), 0, (2,), (1,)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_plain_values_are_read_as_torch_reads_them(value):
    torch.save(dict(a=value), 'a.pth')
    assert repr(read('a.pth')) == repr(torch.load('a.pth', weights_only=False))


def test_safetensors_is_known_by_its_contents():
    safetensors.torch.save_file(dict(a=torch.arange(3)), 'a.pth')
    assert read('a.pth')['a'].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    'save',
    [
        torch.save,
        functools.partial(torch.save, _use_new_zipfile_serialization=False),
        pickle.dump,
    ],
)
@pytest.mark.parametrize(
    'payload',
    [
        Calls(os.mkdir, 'ran'),
        Calls(exec, 'import os; os.mkdir("ran")'),
        Calls(getattr, HistoryBuffer, '__init__'),
        np.array([{}]),
    ],
)
def test_code_in_a_file_never_runs(save, payload):
    with open('a.pth', 'wb') as file:
        save(dict(state_dict=payload), file)
    with pytest.raises(InputError, match=r'a\.pth holds .* could run code'):
        read('a.pth')
    assert not os.path.exists('ran')


@pytest.mark.filterwarnings('ignore:.*torch.jit')
def test_torchscript_is_refused():
    torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save('a.pth')
    with pytest.raises(InputError, match='TorchScript'):
        read('a.pth')


@pytest.mark.parametrize(
    ('damage', 'cause'),
    [
        (lambda data: data[: len(data) // 2], 'is truncated'),
        (lambda data: data[:9000] + b'\0' * 8 + data[9008:], 'is truncated, damaged.*checksum'),
        (lambda data: b'', 'is empty'),
        (lambda data: b'\n<!DOCTYPE html><title>Quota exceeded</title>', 'is an HTML page'),
        (lambda data: b'version https://git-lfs.github.com/spec/v1', 'is a Git LFS pointer'),
        (lambda data: b'cannot\nfind\nit', 'is truncated, damaged or not a checkpoint'),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, cause):
    path = tmp_path / 'a.pth'
    torch.save(dict(a=torch.ones(5000)), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=rf'a\.pth {cause}'):
        read(path)


def test_a_download_is_read_the_same_way(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    torch.save(dict(a=torch.ones(1)), 'good.pth')
    torch.save(Calls(os.mkdir, 'ran'), 'bad.pth')
    with http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f'http://127.0.0.1:{server.server_port}'
        assert read(f'{address}/good.pth')['a'] == 1
        assert Path('cache/hub/checkpoints/good.pth').exists()  # torch's own name
        os.mkdir('other')
        torch.save(dict(a=torch.zeros(1)), 'other/good.pth')
        downloads, download = [], torch.hub.download_url_to_file
        monkeypatch.setattr(
            torch.hub, 'download_url_to_file', lambda *a: downloads.append(a) or download(*a)
        )
        with ThreadPoolExecutor(4) as ranks:
            assert [f['a'] for f in ranks.map(read, [f'{address}/other/good.pth'] * 4)] == [0] * 4
        assert read(f'{address}/good.pth')['a'] == 1
        assert len(downloads) == 1
        with monkeypatch.context() as broken, pytest.raises(InputError, match='is intact'):
            broken.setattr(torch, 'load', lambda *_, **__: 1 / 0)
            read(f'{address}/good.pth')
        assert Path('cache/hub/checkpoints/good.pth').exists()
        with pytest.raises(InputError, match='could run code'):
            read(f'{address}/bad.pth')
        with pytest.raises(InputError, match='Cannot download'):
            read(f'{address}/absent.pth')
        server.shutdown()
