"""EViT2024 against what the authors' code computes and stores."""

import pickle

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from mmevit.checkpoints.key_names import from_authors, model_state
from mmevit.checkpoints.weights import load_model
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.models.evit2024 import CFFN2024
from tests.helpers import CONFIGS, scrambled

MINIATURE = {
    'model.backbone.arch': dict(
        _delete_=True,
        stem_widths=[4, 4, 4],
        widths=[8, 16, 32, 64],
        depths=[2, 1, 2, 1],
        expansion=[3, 3, 3.5, 2],
    ),
    'model.backbone.out_indices': (0, 1, 2, 3),
    'model.neck.in_channels': 64,
    'model.head.in_channels': 64,
    'model.head.num_classes': 10,
}


def classifier(arch, overrides=None):
    return build_model(load_config(str(CONFIGS / f'evit2024/evit2024_{arch}_in1k.py'), overrides))


def arrays(path):
    return {key: torch.from_numpy(value) for key, value in np.load(path).items()}


def test_reproduces_the_authors_outputs(shared):
    model = classifier('tiny', MINIATURE)
    load_model(model, model_state(arrays(shared / 'evit2024/mini_weights.npz'), 'mini'), {}, 'mini')
    expected = arrays(shared / 'evit2024/mini_outputs.npz')
    features = []
    for stage in model.backbone.stages:
        stage.register_forward_hook(lambda module, inputs, output: features.append(output))
    close = dict(atol=1e-4, rtol=0)
    torch.testing.assert_close(model(expected['image']), expected['logits'], **close)
    for i, out in enumerate(model.backbone(expected['image'])):
        theirs = expected[f'stage{i + 1}'].permute(0, 2, 3, 1)
        torch.testing.assert_close(features[i], theirs, **close)
        normalized = F.layer_norm(theirs, theirs.shape[-1:], eps=1e-6)
        torch.testing.assert_close(out.permute(0, 2, 3, 1), normalized, **close)


@pytest.mark.parametrize(
    ('arch', 'parameters'),
    [('tiny', 11_796_560), ('small', 24_884_648), ('base', 42_814_376), ('large', 61_928_992)],
)
def test_every_released_key_finds_its_place(shared, arch, parameters):
    lines = (shared / f'evit2024/keys_{arch}.txt').read_text().splitlines()
    theirs = {from_authors(key): shape for key, shape in map(str.split, lines)}
    model = classifier(arch)
    ours = {
        key.removeprefix('backbone.'): 'x'.join(map(str, value.shape)) or 'scalar'
        for key, value in model.state_dict().items()
    }
    assert len(theirs) == len(lines)
    assert theirs == ours
    assert sum(p.numel() for p in model.parameters()) == parameters


def test_the_test_command_scores_the_authors_file_with_its_head(cli, shared, tmp_path):
    state = arrays(shared / 'evit2024/mini_weights.npz')
    torch.save(dict(model=state), 'authors.pth')
    for label in range(10):
        (folder := tmp_path / 'data/imagenet/val' / str(label)).mkdir(parents=True)
        cv2.imwrite(str(folder / 'a.png'), np.full((40, 50, 3), (label * 25, 0, 255), np.uint8))
    (tmp_path / 'mini.py').write_text(
        f'_base_ = {str(CONFIGS / "evit2024/evit2024_tiny_in1k.py")!r}\n'
        f'model = dict(backbone=dict(arch={MINIATURE["model.backbone.arch"]}),'
        ' neck=dict(in_channels=64), head=dict(in_channels=64, num_classes=10))\n'
        'data_preprocessor = dict(num_classes=10)\n'
        'test_dataloader = dict(num_workers=0, dataset=dict(classes=list("0123456789")))\n'
    )
    out = cli('test', 'mini.py', 'authors.pth', '--out', 'p.pkl')
    assert f'Loaded {len(state)} tensors' in out
    assert 'accuracy/top1' in out

    model = classifier('tiny', MINIATURE)
    load_model(model, model_state(state, 'mini'), {}, 'mini')
    rgb = (torch.tensor([1.0, 0, 0]) - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    expected = model(rgb[None, :, None, None].expand(1, 3, 224, 224)).softmax(1)[0]
    first = pickle.loads((tmp_path / 'p.pkl').read_bytes())[0]
    torch.testing.assert_close(first['pred_score'], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize('training', [False, True])
def test_bands_change_neither_the_result_nor_the_flops(monkeypatch, training):
    cffn, x = scrambled(CFFN2024(4, 6)).train(training), torch.randn(1, 50, 5, 4)

    def flops():
        with FlopCounterMode(display=False) as counter:
            cffn(x)
        return counter.get_total_flops()

    whole, whole_flops = cffn(x), flops()
    monkeypatch.setattr('mmevit.models.kernels.bands.BAND', 16 * 5 * 6)
    torch.testing.assert_close(cffn(x), whole)
    assert flops() == whole_flops > 0
