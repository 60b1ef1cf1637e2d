import argparse

import numpy as np
import pytest
import safetensors.torch
import torch
from mmengine.runner import load_checkpoint

from mmevit import EViT, EViT2024
from mmevit.checkpoints.weights import format_record, read_weights
from mmevit.utils.errors import InputError
from tests.helpers import MINI, assert_same_tensors, mini_config, scrambled


def under(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def loaded(checkpoint, network=EViT, arch=MINI, prefix=None, **options):
    torch.save(checkpoint, 'w.pth')
    init_cfg = dict(type='Pretrained', checkpoint='w.pth', prefix=prefix)
    model = network(arch, init_cfg=init_cfg, **options)
    model.init_weights()
    return model.state_dict()


@pytest.fixture
def state():
    return scrambled(EViT(MINI)).state_dict()


@pytest.mark.parametrize('module', ['', 'module.'])
@pytest.mark.parametrize('backbone', ['', 'backbone.'])
@pytest.mark.parametrize('key', [None, 'state_dict', 'model'])
def test_every_layout_loads_without_a_prefix(state, module, backbone, key):
    stored = under(module + backbone, state)
    assert_same_tensors(loaded({key: stored, 'epoch': 3} if key else stored), state)


def test_safetensors(state):
    safetensors.torch.save_file(state, 'w.safetensors')
    model = EViT(MINI, init_cfg=dict(type='Pretrained', checkpoint='w.safetensors'))
    model.init_weights()
    assert_same_tensors(model.state_dict(), state)


@pytest.mark.parametrize('module', ['', 'module.'])
def test_the_authors_training_file(shared, module):
    theirs = {
        k: torch.from_numpy(v) for k, v in np.load(shared / 'evit2024/mini_weights.npz').items()
    }
    ema = {key: value * 0 for key, value in theirs.items()}
    file = dict(model=under(module, theirs), model_ema=ema, args=argparse.Namespace(lr=1), epoch=9)
    arch = dict(MINI, widths=[8, 16, 32, 64], depths=[2, 1, 2, 1], expansion=[3, 3, 3.5, 2])
    ours = loaded(file, EViT2024, arch)
    assert torch.equal(
        ours['stages.0.blocks.1.bfsa.dfa.k.weight'], theirs['blocks_a.1.attn.k_2.weight']
    )


def test_a_prefix_is_honored(state):
    both = under('teacher.', state) | under('backbone.', EViT(MINI).state_dict())
    assert_same_tensors(loaded(both, prefix='teacher'), state)
    assert_same_tensors(loaded(under('module.backbone.', state), prefix='backbone.'), state)
    with pytest.raises(InputError, match=r"no key with the prefix 'student'.*backbone, teacher"):
        loaded(both, prefix='student')


def test_unused_parts_are_skipped(state, capsys):
    extra = {'neck.proj.weight': torch.ones(1), 'head.fc.bias': torch.ones(1)}
    partial = loaded(under('backbone.', state) | extra, out_indices=(2,))
    out = capsys.readouterr().out
    assert f'Loaded {len(partial)} tensors from w.pth.' in out
    assert_same_tensors(partial, {k: x for k, x in state.items() if not k.startswith('stages.3.')})


def test_the_other_network_is_named():
    with pytest.raises(InputError, match='this is EViT2024-Small, the config builds EViT-Small'):
        loaded(EViT2024('small').state_dict(), arch='small')


@pytest.mark.parametrize(
    ('build', 'message'),
    [
        (lambda: EViT('tiny'), 'this is EViT-Tiny, the config builds EViT .widths'),
        (lambda: EViT(dict(MINI, depths=[1, 1, 2, 1])), r'depths \(1, 1, 2, 1\)(.|\n)*unexpected'),
        (lambda: EViT(MINI, reduction='csr'), "with reduction='csr', the config"),
        (lambda: EViT(MINI, connection='cascade'), "'cascade', the config(.|\n)*8 missing"),
        (lambda: EViT(MINI, in_channels=1), r'conv1.weight \(4x1x3x3, not 4x3x3x3\)'),
        (lambda: torch.nn.Linear(1, 1), 'this is a network other than EViT'),
    ],
)
def test_a_mismatch_is_an_error_with_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        loaded(build().state_dict())


def test_the_recorded_architecture_catches_what_shapes_cannot():
    source = EViT(MINI, connection='cascade')
    file = dict(state_dict=source.state_dict(), meta=dict(mmevit=format_record(source)))
    assert_same_tensors(loaded(file, connection='cascade'), source.state_dict())
    with pytest.raises(InputError, match="connection='cascade', the config builds connection='par"):
        loaded(file, connection='parallel')
    with pytest.raises(InputError, match='heads='):
        loaded(file, arch=dict(MINI, heads=[2, 2, 4, 8]), connection='cascade')


@pytest.mark.parametrize('norms', [False, True])
@pytest.mark.parametrize('route', ['torch', 'mmengine', 'init_cfg'])
def test_the_network_takes_the_form_of_its_weights(norms, route, capsys):
    source = scrambled(EViT(MINI, fovea_norms=norms)).eval()
    torch.save(source.state_dict(), 'w.pth')
    init_cfg = dict(type='Pretrained', checkpoint='w.pth')
    model = EViT(MINI, fovea_norms=not norms, init_cfg=init_cfg).eval()
    if route == 'torch':
        model.load_state_dict(source.state_dict())
    elif route == 'mmengine':
        load_checkpoint(model, 'w.pth', strict=True)
    else:
        model.init_weights()
        assert ('runs without them' in capsys.readouterr().out) != norms
    x = torch.randn(1, 3, 64, 64)
    assert torch.equal(model(x)[-1], source(x)[-1])
    assert format_record(model) == format_record(source)


def test_part_of_the_weights_leaves_the_form_alone(state):
    model = EViT(MINI)
    model.load_state_dict({k: v for k, v in state.items() if 'stem' in k}, strict=False)
    assert model.fovea_norms


def test_weights_that_have_lost_their_statistics_are_refused(state):
    stripped = {key: value for key, value in state.items() if 'lia_norm' not in key}
    with pytest.raises(InputError, match='fovea_norms=True'):
        loaded(dict(state_dict=stripped, meta=dict(mmevit=format_record(EViT(MINI)))))


def test_unusable_files_are_refused(state):
    with pytest.raises(InputError, match='holds no weights'):
        loaded([1, 2])
    with pytest.raises(InputError, match='Upgrade mmevit'):
        loaded(dict(state_dict=state, meta=dict(mmevit=dict(format=99))))
    state['stem.conv1.weight'][0] = torch.nan
    with pytest.raises(InputError, match='holds NaN'):
        loaded(state)


def test_pretrained_flag_takes_the_backbone_of_another_detector(cli, trained, shapes, tmp_path):
    source = trained('mask_rcnn')[1]
    options = ['--data-root', shapes, '--pretrained', source, '--no-validate']
    out = cli('train', mini_config(tmp_path), *options)
    backbone = [key for key in read_weights(str(source)).state if key.startswith('backbone.')]
    assert f'Loaded {len(backbone)} tensors from {source}' in out
    assert 'random weights' not in out
    error = cli(
        'train', mini_config(tmp_path), *options, '--cfg-options', 'load_from=a.pth', status=1
    )
    assert 'would overwrite' in error


def test_classes_keep_their_weights_by_name_only_for_training(cli, trained, shapes, tmp_path):
    extra = (
        'metainfo["classes"] = ("star", "Circle")\n'
        'model["roi_head"]["bbox_head"]["num_classes"] = 2\n'
        'model["roi_head"]["mask_head"]["num_classes"] = 2\n'
    )
    config, source = mini_config(tmp_path, 'mask_rcnn', extra), trained('mask_rcnn')[1]
    common = [config, '--data-root', shapes]
    options = [f'load_from={source}', 'optim_wrapper.optimizer.lr=0.0']
    out = cli('train', *common, '--no-validate', '--work-dir', 'w', '--cfg-options', *options)
    assert '2 class(es) keep their weights' in out
    old, new = (read_weights(str(file)).state for file in (source, 'w/epoch_1.pth'))
    rows = {'bbox_head.fc_cls': [3, 0, 4], 'mask_head.conv_logits': [3, 0]}
    rows['bbox_head.fc_reg'] = [12, 13, 14, 15, 0, 1, 2, 3]
    for layer, taken in rows.items():
        for key in (f'roi_head.{layer}.weight', f'roi_head.{layer}.bias'):
            assert torch.equal(new[key], old[key][taken])

    torch.save(old, 'nameless.pth')
    out = cli('train', *common, '--no-validate', '--cfg-options', 'load_from=nameless.pth')
    assert 'Randomly initialized: roi_head.bbox_head.fc_cls.weight' in out
    assert 'another number of classes' in cli('test', *common, source, status=1)


def test_another_detector_is_refused(cli, trained, shapes):
    common = [trained()[0], '--data-root', shapes]
    source = trained('mask_rcnn')[1]
    assert 'the backbone fits, but' in cli('test', *common, source, status=1)
    assert '--pretrained' in cli('train', *common, '--cfg-options', f'load_from={source}', status=1)


def test_classes_in_another_order_than_in_training_are_refused(cli, trained, shapes):
    order = 'test_dataloader.dataset.metainfo.classes=(star,square,triangle,circle)'
    error = cli('test', *trained(), '--data-root', shapes, '--cfg-options', order, status=1)
    assert 'other positions' in error
