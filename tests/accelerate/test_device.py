import pytest

from mmevit.accelerate.device import warn_if_bf16_is_emulated


@pytest.mark.parametrize(
    ('kind', 'has_kernels', 'warns'),
    [('cpu', False, True), ('cpu', True, False), ('cuda', False, False)],
)
def test_only_emulated_bf16_gets_a_warning(capsys, monkeypatch, kind, has_kernels, warns):
    monkeypatch.setattr('mmevit.accelerate.device.cpu_has_bf16', lambda: has_kernels)
    warn_if_bf16_is_emulated(kind)
    assert ('slower than fp32' in capsys.readouterr().out) == warns
