"""mmevit in another's project: what its import changes, and what a swapped backbone starts from."""

import json
import os
import subprocess
import sys
import threading
from importlib import import_module
from ipaddress import IPv4Address
from pathlib import Path
from unittest import mock

import mmpretrain
import pytest
import torch
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import MODELS, DefaultScope
from torch.utils._python_dispatch import TorchDispatchMode

import mmevit
from mmevit import EViT, InputError
from mmevit.checkpoints.weights import read_weights
from mmevit.compat.singletons import separate_singletons
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.engine.precision import keep_boxes_in_fp32
from mmevit.engine.runner import EViTRunner
from mmevit.plugin import ON_DEMAND, _OnDemand
from tests.helpers import MINI, mini_config

TOOLKIT_DEPENDENCIES = (
    *('av', 'docstring_parser', 'faster_coco_eval', 'imagehash', 'jinja2'),
    *('onnx', 'onnxruntime', 'timm', 'transformers'),
)
HOST = """
import json, os, sys, torch
from mmengine.runner import Runner, load_checkpoint

class Settings:
    color = 'red'

def results():
    from mmpretrain.datasets import CustomDataset
    layer, found = torch.nn.Linear(2, 2), {}
    torch.save(dict(state_dict=layer.state_dict(), meta=Settings()), 'own.pth')
    for name in ('own.pth', 'absent.pth', 'evit-tiny'):
        try:
            found[name] = load_checkpoint(layer, name, logger='silent')['meta'].color
        except Exception as error:
            found[name] = type(error).__name__
    data = CustomDataset(data_prefix='folders/train')
    found['classes'] = [data.CLASSES, data.get_gt_labels().tolist()]
    return found | dict(runner=id(Runner.from_cfg.__func__))

if hasattr(torch.serialization, 'add_safe_globals'):
    torch.serialization.add_safe_globals([Settings])
before = results()
known = set(sys.modules)
import mmevit
from mmpretrain.registry import DATASETS
added = set(sys.modules) - known
own = [sys.modules[name].__file__ for name in added if name.split('.')[0] == 'mmevit']
lines = sum(len(open(file).readlines()) for file in own)
takes_the_name = 'INaturalist' in DATASETS.module_dict
print(json.dumps([before, results(), sorted(added), lines, takes_the_name]))
"""
SPAWN = """
import multiprocessing, sys

def work(names):
    import mmdet.models, torch
    from mmcv.ops import nms
    names.put(nms(torch.tensor([[0.0, 0, 9, 9]] * 2), torch.tensor([0.1, 0.9]), 0.5)[1].tolist())

if __name__ == '__main__':
    import mmevit
    context = multiprocessing.get_context('spawn')
    worker = context.Process(target=work, args=(names := context.Queue(),))
    worker.start(), worker.join()
    print(worker.exitcode or names.get())
"""


def last_line_of(code):
    Path('host.py').write_text(code)
    done = subprocess.run([sys.executable, 'host.py'], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.integration
def test_the_import_is_small_and_changes_no_result_of_the_host(class_folders):
    os.rename(class_folders / 'val/odd', class_folders / 'train/.hidden')
    before, after, added, lines, takes_the_name = json.loads(last_line_of(HOST))
    assert before == after
    assert (after['own.pth'], after['absent.pth']) == ('red', 'FileNotFoundError')
    assert after['classes'][0] == ['.hidden', 'even', 'odd']
    assert not takes_the_name
    assert not set(added) & {'mmevit.toolkit', 'mmevit.cli', *TOOLKIT_DEPENDENCIES}
    assert 3000 < lines <= 6000


@pytest.mark.parametrize(('registry', 'name', 'module'), ON_DEMAND, ids=[e[1] for e in ON_DEMAND])
def test_each_on_demand_name_has_its_class(registry, name, module):
    kind = getattr(import_module(module, 'mmevit'), name)
    assert registry.module_dict[name].__module__ == kind.__module__


def test_an_on_demand_class_can_be_read_and_subclassed():
    stand_in = _OnDemand('EViTCocoDataset', '.coco.dataset')

    class Own(stand_in):
        pass

    assert Own.__mro__[1].__name__ == 'EViTCocoDataset'
    assert stand_in.METAINFO['classes'][0] == 'person'


@pytest.mark.integration
def test_a_spawned_worker_has_mmcv_s_operators():
    assert last_line_of(SPAWN) == '[1]'


@pytest.mark.skipif(torch.__version__ < '2.6', reason='this torch has no list of allowed classes')
def test_our_loading_is_restricted_and_honours_torch_s_list(cli, shapes):
    torch.save(dict(state_dict=dict(a=torch.ones(1)), note=IPv4Address(1)), 'a.pth')
    with pytest.raises(InputError, match='could run code'):
        read_weights('a.pth')
    with torch.serialization.safe_globals([IPv4Address]):
        assert read_weights('a.pth').state['a'] == 1
    neck = "model['neck']['init_cfg'] = dict(type='Pretrained', checkpoint='a.pth')"
    command = ['train', mini_config('.', extra=neck), '--data-root', shapes]
    assert 'could run code' in cli(*command, status=1)


def test_load_leaves_the_log_and_the_hub_of_a_host_that_trains(trained):
    checkpoint, seen, build = trained()[1], [], EViT.make_stem

    def look_from_another_thread(backbone):
        def look():
            seen.extend(kind.get_current_instance() for kind in (MMLogger, MessageHub))

        (thread := threading.Thread(target=look)).start(), thread.join()
        return build(backbone)

    with separate_singletons():
        own = [MMLogger.get_instance('host', log_file='host.log'), MessageHub.get_instance('host')]
        with mock.patch.object(EViT, 'make_stem', look_from_another_thread):
            mmevit.load(checkpoint)
    assert seen == own
    assert Path('host.log').read_text() == ''


def test_pretrained_takes_what_the_flag_takes_and_random_weights_get_a_warning(capsys):
    own = EViT(MINI)
    torch.save(own.state_dict(), 'own.pth')
    for file in ('own.pth', Path('own.pth')):
        assert torch.equal(EViT(MINI, pretrained=file).stem.conv1.weight, own.stem.conv1.weight)
    named, default = (EViT('tiny', out_indices=0, pretrained=x) for x in ('evit-tiny', True))
    named.init_weights()
    assert torch.equal(named.stem.conv1.weight, default.stem.conv1.weight)
    assert 'random' not in capsys.readouterr().out
    EViT('tiny', out_indices=0, pretrained=None).init_weights()
    assert "starts from random weights. Pass pretrained='evit-tiny'." in capsys.readouterr().out


def test_the_flag_overrides_it_and_a_resume_needs_no_file(cli, shapes):
    torch.save(EViT(MINI).state_dict(), 'own.pth')
    config = mini_config('.', extra="model['backbone']['pretrained'] = 'gone.pth'")
    command = ['train', config, '--data-root', shapes, '--work-dir', 'w', '--no-validate']
    assert 'the backbone from own.pth' in cli(*command, '--pretrained', 'own.pth')
    assert 'resumed' in cli(*command, '--resume')
    assert mmevit.load('w/epoch_1.pth', config=config).classes


@pytest.mark.parametrize('is_our_runner', [True, False])
def test_a_model_s_own_init_cfg_does_not_undo_them(shapes, is_our_runner):
    torch.save((own := EViT(MINI)).state_dict(), 'own.pth')
    extra = """
model['backbone']['pretrained'] = 'own.pth'
model['init_cfg'] = dict(type='Constant', layer='Linear', val=7.0)
optim_wrapper = dict(optimizer=dict(lr=0.0))"""
    config, key = mini_config('.', extra=extra), 'stages.0.blocks.0.cffn.fc1.weight'
    if is_our_runner:
        state = read_weights(str(mmevit.train(config, data_root=shapes).checkpoint)).state
    else:
        with separate_singletons(), DefaultScope.overwrite_default_scope('mmdet'):
            (model := MODELS.build(load_config(config).model)).init_weights()
        state = model.state_dict()
    assert torch.equal(state[f'backbone.{key}'], own.state_dict()[key])


@torch.no_grad()
def test_color_weights_start_a_backbone_of_other_channels():
    gray, options = torch.randn(1, 1, 32, 48), dict(out_indices=0, pretrained=True)
    one, three, six = (EViT('tiny', in_channels=n, **options).eval() for n in (1, 3, 6))
    expected = three(gray.expand(-1, 3, -1, -1))
    torch.testing.assert_close(one(gray), expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(six(gray.expand(-1, 6, -1, -1)), expected, atol=1e-3, rtol=0)
    assert (one.mean, six.std) == ((114.495,), (58.395, 57.12, 57.375) * 2)


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        (['model.neck.in_channels=[96,192,384,768]'], 'in_channels is [96, 192, 384, 768]'),
        (['model.backbone.out_indices=(1,2,3)'], 'Set it to [96, 192, 384]'),
        (['model.data_preprocessor.bgr_to_rgb=False'], 'bgr_to_rgb=True'),
        (['model.data_preprocessor.std=[1,1,1]'], 'std=[58.395, 57.12, 57.375]'),
    ],
)
def test_a_part_that_does_not_suit_the_backbone_is_refused(cli, shapes, changes, message):
    command = ['train', 'retinanet_evit_tiny_fpn_1x_coco', '--data-root', shapes]
    assert message in cli(*command, '--cfg-options', *changes, status=1)


def test_a_frozen_stage_gives_no_warning(shapes):
    torch.save(EViT(MINI).state_dict(), 'own.pth')
    extra = "model['backbone'].update(frozen_stages=1, pretrained='own.pth')"
    run = mmevit.train(mini_config('.', extra=extra), data_root=shapes, no_validate=True)
    assert run.warnings == []


@pytest.mark.compiled
def test_mmpretrain_knows_the_names():
    assert {'evit-tiny', 'evit2024-base', 'evit_small_in1k'} <= {*mmpretrain.list_models('evit*')}
    model = mmpretrain.get_model('evit-tiny', pretrained=True)
    expected = EViT('tiny', pretrained=True).stages[3].embed.weight
    assert torch.equal(model.backbone.stages[3].embed.weight, expected)
    for name in ('evit2024-tiny', 'evit_tiny_in1k'):
        with pytest.raises(InputError, match=f'no weights for {name}'):
            mmpretrain.get_model(name, pretrained=True)


def test_each_mpi_rank_takes_its_own_gpu(monkeypatch):
    monkeypatch.setenv('OMPI_COMM_WORLD_LOCAL_RANK', '3'), monkeypatch.setenv('LOCAL_RANK', '0')
    runner = EViTRunner.__new__(EViTRunner)
    runner._launcher, runner._distributed = 'mpi', False
    stock = mock.patch('mmengine.runner.Runner.setup_env', side_effect=StopIteration)
    with stock, mock.patch('mmevit.compat.cpu_distributed.init_gloo'), pytest.raises(StopIteration):
        runner.setup_env({})
    assert os.environ['LOCAL_RANK'] == '3'


class UnsetGradients(TorchDispatchMode):
    """Does on any CPU what torch's bf16 kernel does on some."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function is torch.ops.aten.convolution_backward.default:
            gradient, stride = args[0], args[4]
            if gradient.dtype == torch.bfloat16 and max(stride) > 1 and 1 in gradient.shape[2:]:
                result[1].fill_(torch.nan)
        return result


@pytest.mark.parametrize('size', [(64, 64), (96, 32)])
def test_bf16_never_meets_a_strided_convolution_of_a_map_one_cell_wide(size):
    model = build_model(load_config(mini_config('.'))).train()
    keep_boxes_in_fp32(model)
    with UnsetGradients():
        with torch.autocast('cpu', torch.bfloat16):
            maps = model.extract_feat(torch.randn(2, 3, *size))
        sum(each.float().square().mean() for each in maps).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
