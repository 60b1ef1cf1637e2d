import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

import mmevit
from mmevit import InputError
from mmevit.utils.machine import (
    check_gpu_is_usable,
    choose_device,
    gains_from_amp,
    loader_workers,
    warn_if_bf16_is_emulated,
)
from tests.helpers import mini_config


@pytest.mark.parametrize(
    ('kind', 'has_kernels', 'warns'),
    [('cpu', False, True), ('cpu', True, False), ('cuda', False, False)],
)
def test_only_emulated_bf16_gets_a_warning(capsys, monkeypatch, kind, has_kernels, warns):
    monkeypatch.setattr('mmevit.utils.machine.cpu_has_bf16', lambda: has_kernels)
    warn_if_bf16_is_emulated(kind)
    assert ('slower than fp32' in capsys.readouterr().out) == warns


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A stand-in for nvidia-smi, on a machine where torch sees no GPU."""

    def install(version, torch_build, capability=''):
        script = tmp_path / 'nvidia-smi'
        report = f'| Driver Version: 535.1   CUDA Version: {version} |'
        script.write_text(f'#!/bin/sh\n[ -z "$1" ] && echo "{report}" || echo "{capability}"')
        script.chmod(0o755)
        monkeypatch.setattr(torch.version, 'cuda', torch_build)

    monkeypatch.setenv('PATH', str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv('CUDA_VISIBLE_DEVICES', raising=False)
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: False)
    return install


@pytest.mark.parametrize(
    ('version', 'build', 'remedy'),
    [
        ('12.2', '13.0', 'pip install .*/cu126'),
        ('13.1', None, 'built for the CPU.*/cu130'),
        ('10.2', '13.0', 'Upgrade the driver'),
        ('13.0', '13.0', 'was given the GPU'),
    ],
)
def test_a_gpu_that_torch_cannot_use_stops_the_run(driver, monkeypatch, version, build, remedy):
    driver(version, build)
    with pytest.raises(InputError, match=remedy):
        mmevit.train(mini_config('.'))
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '-1')
    check_gpu_is_usable()


@pytest.mark.parametrize(
    ('capability', 'fits'), [((8, 6), True), ((12, 0), True), ((6, 1), False), ((7, 0), False)]
)
def test_a_gpu_that_torch_has_no_kernels_for_is_named(monkeypatch, capability, fits):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda *_: capability)
    monkeypatch.setattr(torch.cuda, 'get_device_name', lambda *_: 'GTX')
    monkeypatch.setattr(torch.cuda, 'get_arch_list', lambda: ['sm_75', 'sm_80', 'compute_100'])
    with nullcontext() if fits else pytest.raises(InputError, match='no kernels for the GTX'):
        check_gpu_is_usable()
    monkeypatch.setattr(torch, 'empty', lambda *args, **options: None)  # which runs no kernel
    with nullcontext() if fits else pytest.raises(InputError, match='no kernels for the GTX'):
        assert choose_device('cuda:1') == 'cuda:1'


@pytest.mark.parametrize(
    ('version', 'build', 'capability', 'advised'),
    [
        ('12.8', '13.0', '12.0', 'cu128'),
        ('12.8', '13.0', '8.6', 'cu126'),
        ('13.0', None, '7.0', 'cu126'),
    ],
)
def test_the_advised_torch_has_kernels_for_the_gpu(driver, version, build, capability, advised):
    driver(version, build, capability)
    with pytest.raises(InputError, match=advised):
        check_gpu_is_usable()


@pytest.mark.parametrize(
    ('name', 'capability', 'gains'),
    [
        ('NVIDIA GeForce GTX 1650', (7, 5), False),
        ('NVIDIA GeForce GTX 1080 Ti', (6, 1), False),
        ('Quadro T1000', (7, 5), False),
        ('Tesla T4', (7, 5), True),
        ('NVIDIA GeForce RTX 2060', (7, 5), True),
        ('NVIDIA A100', (8, 0), True),
    ],
)
def test_amp_is_the_default_only_with_tensor_cores(monkeypatch, name, capability, gains):
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda *_: capability)
    monkeypatch.setattr(torch.cuda, 'get_device_name', lambda *_: name)
    assert gains_from_amp('cuda:0') == gains


def test_the_default_on_a_mac_is_the_cpu(monkeypatch):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'mps')
    assert choose_device() == 'cpu'


def test_workers_fit_the_shared_memory_and_the_system(monkeypatch):
    monkeypatch.setattr('os.sched_getaffinity', lambda _: range(32), raising=False)
    monkeypatch.setattr('os.path.isdir', lambda _: True)
    monkeypatch.setattr('shutil.disk_usage', lambda _: SimpleNamespace(free=64 * 10**6))
    monkeypatch.setattr('sys.platform', 'linux')
    assert [loader_workers('cuda', 200, size) for size in (10**5, 8 * 10**6)] == [12, 2]
    assert loader_workers('cpu', 200, 10**5) == 0
    monkeypatch.setattr('sys.platform', 'win32')
    assert loader_workers('cuda', 200, 10**5) == 0 < loader_workers('cuda', 10**5, 10**5)
