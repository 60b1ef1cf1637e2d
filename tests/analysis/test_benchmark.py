import json
from pathlib import Path

import pytest
import torch

from mmevit.analysis import benchmark, contenders
from mmevit.analysis.benchmark import Case, Measurement
from mmevit.analysis.benchmark_report import table
from mmevit.compat.memory import peak_bytes
from mmevit.models.attention import multi_head_attention


def test_peak_memory_is_that_of_the_live_tensors(device):
    def run():
        kept = torch.ones(2**20, device=device)
        for _ in range(3):
            torch.ones(2**19, device=device)
        return kept

    assert peak_bytes(run, device) == pytest.approx(4 * (2**20 + 2**19), rel=0.01)


def test_plain_attention_is_the_same_function(device):
    q, k, v = (torch.randn(2, side, 5, 16, device=device) for side in (7, 3, 3))
    torch.testing.assert_close(
        contenders.materialised_attention(q, k, v, 2), multi_head_attention(q, k, v, 2)
    )


@pytest.mark.parametrize(
    ('name', 'millions'), [('pvtv2-b2', 24.8), ('swin-t', 27.5), ('resnet-50', 23.5)]
)
def test_rivals_have_their_published_sizes(name, millions):
    backbone = contenders.build_detector(name).backbone
    assert sum(p.numel() for p in backbone.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)


def test_models_take_turns(monkeypatch):
    calls = []
    monkeypatch.setattr(
        benchmark, 'build_detector', lambda name: type(name, (torch.nn.Module,), {})()
    )
    monkeypatch.setattr(benchmark, 'workload', lambda m, *_: lambda: calls.append(type(m).__name__))
    list(benchmark.benchmark('ab', [Case('backbone', 'inference', 'fp32', (8, 8), 1)], 2, 'cpu'))
    assert ''.join(calls) == 'ababab'


def test_the_table_gives_ratios_to_pvt():
    results = {'a': Measurement(50, [1, 2, 9]), 'pvtv2-b2': Measurement(200, [5]), 'b': None}
    lines = table(Case('backbone', 'training', 'fp32', (8, 8), 1), results).splitlines()
    assert lines[2].split() == ['a', '2000.0', '400%', '2.50x', '0', '0.25']
    assert 'out of memory' in lines[4]


def test_command(cli, device, monkeypatch):
    arch = dict(stem_widths=[4] * 3, widths=[56, 112, 224, 448], depths=[1] * 4, expansion=1)
    small = dict(type='EViT', arch=arch)
    monkeypatch.setitem(contenders.BACKBONES, 'evit-small-plain', small)
    monkeypatch.setitem(contenders.RIVAL_WIDTHS, 'evit-small-plain', arch['widths'])
    common = ['benchmark', '--models', 'evit-small-plain', '--shape', 64, 64, '--device', device]
    cli(*common, '--scopes', 'backbone', 'detector', '--repeats', 2, '--out', 'b')
    rows = json.loads(Path('b/benchmark.json').read_text())['results']
    assert [len(row['seconds']) for row in rows] == [2] * 4
    peaks = {(row['scope'], row['mode']): row['peak_bytes'] for row in rows}
    assert (
        peaks['detector', 'training']
        > peaks['backbone', 'training']
        > peaks['backbone', 'inference']
    )
    assert Path('b/benchmark.png').read_bytes().startswith(b'\x89PNG')
    assert 'inference, bf16' in cli(*common, '--precisions', 'bf16', '--modes', 'inference')
