import json
from pathlib import Path

import pytest
import torch
from mmengine.device import get_device

from mmevit.compat.profiling import peak_bytes
from mmevit.engine.guard import NonFiniteGuard
from mmevit.models.attention import multi_head_attention
from mmevit.toolkit.analysis import benchmark, peers
from mmevit.toolkit.analysis.benchmark import Case
from mmevit.toolkit.analysis.benchmark_tables import benchmark_table
from mmevit.toolkit.analysis.complexity import cost
from tests.helpers import MINI, mini_config


@pytest.fixture
def light_head(monkeypatch):
    monkeypatch.setattr(peers, 'CONFIG', mini_config('.'))


@pytest.mark.compiled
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
        peers.materialized_attention(q, k, v, 2), multi_head_attention(q, k, v, 2)
    )


@pytest.mark.parametrize(
    ('name', 'millions'),
    [('pvtv2-b2', 24.8), ('timm-pvtv2-b2', 24.8), ('swin-t', 27.5), ('resnet-50', 23.5)],
)
def test_peers_have_their_published_sizes(name, millions):
    if 'timm' in name:
        pytest.importorskip('timm')
    backbone = peers.build_detector(name).backbone
    assert sum(p.numel() for p in backbone.parameters()) / 1e6 == pytest.approx(millions, abs=0.1)


def test_models_take_turns(monkeypatch):
    calls = []
    monkeypatch.setattr(
        benchmark, 'build_detector', lambda name: type(name, (torch.nn.Module,), {})()
    )
    monkeypatch.setattr(
        benchmark, 'single_pass', lambda m, *_: lambda: calls.append(type(m).__name__)
    )
    benchmark.measure('ab', Case('detector', 'inference', 'fp32', (8, 8), 1), 2, 'cpu')
    assert ''.join(calls) == 'ababab'


def test_the_work_is_counted_as_complexity_counts_it():
    backbone = peers.build_detector('evit-small-300').backbone
    expected = cost(backbone.requires_grad_(False), torch.randn(1, 3, 64, 96)).macs
    assert (
        benchmark._macs(backbone, Case('backbone', 'training', 'bf16', (64, 96), 2)) == 6 * expected
    )


def test_the_table_gives_ratios_to_the_fastest_pvt():
    def row(model, median, peak_bytes):
        shares = dict(share=0.2, busy_share=0.5)
        return dict(model=model, median=median, spread=4, peak_bytes=peak_bytes, **shares)

    rows = [row('a', 2, 50), row('pvtv2-b2', 9, 9), row('timm-pvtv2-b2', 5, 200), dict(model='b')]
    lines = benchmark_table('case', rows).splitlines()
    assert lines[3].split() == ['a', '2000.0', '400%', '2.50x', '0', '0.25', '20%', '50%']
    assert 'out of memory' in lines[6]


@pytest.mark.compiled
@pytest.mark.parametrize(('name', 'checks'), [('evit-small', 3), ('evit-small-stock', 0)])
def test_a_step_is_the_runners_own(light_head, monkeypatch, name, checks):
    monkeypatch.setitem(peers.BACKBONES, name, dict(type='EViT', arch=MINI))
    monkeypatch.setitem(peers.PEER_WIDTHS, name, MINI['widths'])
    detector, shapes, checked = peers.build_detector(name), [], []
    monkeypatch.setattr(benchmark, 'build_detector', lambda _: detector)
    monkeypatch.setattr(NonFiniteGuard, '_check_gradients', lambda *_: checked.append(1))
    detector.backbone.register_forward_pre_hook(lambda _, x: shapes.append(tuple(x[0].shape)))
    before = detector.backbone.stem.norm1.bias.clone()
    case = Case('step', 'training', 'fp32', (96, 160), 2)
    benchmark.measure([name], case, 1, get_device())
    assert shapes[:3] == [(2, 3, 96, 160), (2, 3, 96, 128), (2, 3, 96, 160)]
    assert len(checked) * 3 == checks * len(shapes)
    assert not torch.equal(detector.backbone.stem.norm1.bias.cpu(), before)


def test_command(cli, light_head, device, monkeypatch):
    monkeypatch.setitem(peers.BACKBONES, 'evit-small-plain', dict(type='EViT', arch=MINI))
    monkeypatch.setitem(peers.PEER_WIDTHS, 'evit-small-plain', MINI['widths'])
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
