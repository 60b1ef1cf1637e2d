"""tools/grow_weights.py, which gives a larger variant the start of a smaller one."""

import runpy

import pytest
import torch
import torch.nn.functional as F

from mmevit import EViT
from mmevit.checkpoints.weights import read_weights
from tests.helpers import ROOT, photographs

TOOL = ROOT / 'tools/grow_weights.py'


@torch.no_grad()
def test_the_grown_network_gives_its_head_the_same_features(monkeypatch, shared):
    monkeypatch.setattr('sys.argv', [str(TOOL), 'evit-tiny', 'small', 'grown.safetensors'])
    runpy.run_path(str(TOOL), run_name='__main__')
    images = photographs(shared / 'data/coco_sample/val2017', 4)

    def projected(variant, file):
        start = dict(type='Pretrained', checkpoint=file)
        backbone = EViT(variant, out_indices=(1, 2, 3), init_cfg=start)
        backbone.init_weights()
        head = read_weights(file).state
        return [
            F.linear(level.movedim(1, -1), head[f'laterals.{i}.weight'].float())
            for i, level in enumerate(backbone.eval()(images))
        ]

    before, after = projected('tiny', 'evit-tiny'), projected('small', 'grown.safetensors')
    for old, new in zip(before, after, strict=True):
        assert F.cosine_similarity(old, new, dim=-1).mean() == pytest.approx(1, abs=0.02)
