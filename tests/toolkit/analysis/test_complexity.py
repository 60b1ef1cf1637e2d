import re

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from mmevit import EViT
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.models.attention import FoveaAttention
from mmevit.toolkit.analysis.complexity import cost
from mmevit.toolkit.analysis.peers import materialized_attention
from tests.helpers import CONFIGS, MINI, mini_config


def millions(module):
    return sum(p.numel() for p in module.parameters()) / 1e6


@pytest.mark.parametrize(
    ('options', 'paper'),
    [
        (dict(arch='tiny'), 12.67),
        (dict(arch='small'), 24.10),
        (dict(arch='base'), 42.47),
        (dict(arch='large'), 55.71),
        (dict(arch='base', connection='parallel'), 40.0),
        (dict(arch='base', connection='cascade'), 41.3),
        (dict(arch='base', reduction='csr'), 39.9),
    ],
)
def test_parameters_match_tables_1_and_6(options, paper):
    backbone = EViT(**options)
    classifier = (backbone.out_channels[-1] + 2 + 1000) * 1280 + 1000
    assert millions(backbone) + classifier / 1e6 == pytest.approx(paper, rel=0.03)


@pytest.mark.parametrize(
    ('name', 'paper'),
    [
        ('retinanet_evit_small', 31.9),
        ('retinanet_evit_base', 50.4),
        ('mask_rcnn_evit_small', 41.7),
        ('mask_rcnn_evit_base', 60.1),
    ],
)
def test_parameters_match_table_3(name, paper):
    model = build_model(load_config(str(CONFIGS / f'{name}_fpn_1x_coco.py')))
    assert millions(model) == pytest.approx(paper, rel=0.015)


@pytest.mark.compiled
def test_attention_is_counted():
    fovea = FoveaAttention(16, heads=2, reduce=torch.nn.AvgPool3d((2, 2, 1), ceil_mode=True))
    projections, attention = 2 * 2 * (30 + 9) * 16 * 16, 2 * 2 * 30 * 9 * 16
    assert cost(fovea, torch.randn(2, 6, 5, 16)).macs == projections + attention


def test_the_count_is_that_of_torch_on_plain_attention():
    backbone, images = EViT(MINI).eval().requires_grad_(False), torch.randn(1, 3, 64, 96)
    macs = cost(backbone, images).macs
    for module in backbone.modules():
        if isinstance(module, FoveaAttention):
            module.attention_fn = materialized_attention
    with FlopCounterMode(display=False) as counter:
        backbone(images)
    assert 2 * macs == counter.get_total_flops()


def test_command_gives_the_flops_of_table_1(cli):
    out = cli('complexity', CONFIGS / 'retinanet_evit_small_fpn_1x_coco.py', '--shape', 224, 224)
    backbone, whole = re.findall(r'([\d.]+) M +([\d.]+) G', out)
    assert float(backbone[1]) == pytest.approx(3.53, rel=0.015)
    assert whole[0] == '31.71'


def test_command_counts_a_two_stage_detector(cli, tmp_path):
    out = cli('complexity', mini_config(tmp_path, 'mask_rcnn'), '--shape', 256, 256)
    backbone, whole = map(float, re.findall(r'([\d.]+) G', out))
    assert whole > backbone > 0
