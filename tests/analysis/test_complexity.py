import re

import pytest
import torch

from mmevit import EViT
from mmevit.analysis.complexity import count_macs
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.models.attention import multi_head_attention
from tests.helpers import CONFIGS, mini_config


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


def test_attention_is_counted():
    q, k = torch.randn(2, 6, 5, 16), torch.randn(2, 3, 2, 16)
    assert count_macs(lambda: multi_head_attention(q, k, k, heads=2)) == 2 * 2 * 30 * 6 * 16


def test_command_gives_the_flops_of_table_1(cli):
    out = cli('complexity', CONFIGS / 'retinanet_evit_small_fpn_1x_coco.py', '--shape', 224, 224)
    backbone, whole = re.findall(r'([\d.]+) M +([\d.]+) G', out)
    assert float(backbone[1]) == pytest.approx(3.53, rel=0.015)
    assert whole[0] == '31.71'


def test_command_counts_a_two_stage_detector(cli, tmp_path):
    out = cli('complexity', mini_config(tmp_path, 'mask_rcnn'), '--shape', 256, 256)
    backbone, whole = map(float, re.findall(r'([\d.]+) G', out))
    assert whole > backbone > 0
