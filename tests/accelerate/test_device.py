import os

import pytest
import torch

import mmevit
from mmevit import InputError
from mmevit.accelerate.device import check_gpu_is_usable, warn_if_bf16_is_emulated
from tests.helpers import mini_config


@pytest.mark.parametrize(
    ('kind', 'has_kernels', 'warns'),
    [('cpu', False, True), ('cpu', True, False), ('cuda', False, False)],
)
def test_only_emulated_bf16_gets_a_warning(capsys, monkeypatch, kind, has_kernels, warns):
    monkeypatch.setattr('mmevit.accelerate.device.cpu_has_bf16', lambda: has_kernels)
    warn_if_bf16_is_emulated(kind)
    assert ('slower than fp32' in capsys.readouterr().out) == warns


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A stand-in for nvidia-smi, on a machine where torch sees no GPU."""

    def install(version, torch_build):
        script = tmp_path / 'nvidia-smi'
        script.write_text(f'#!/bin/sh\necho "| Driver Version: 535.1   CUDA Version: {version} |"')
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
