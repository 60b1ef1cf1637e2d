import copy
import sys
from types import SimpleNamespace

import pytest
import torch
from mmdet.models.task_modules import DeltaXYWHBBoxCoder

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.compat import autocast
from mmevit.compat.device import running_on
from mmevit.config.loading import load_config
from mmevit.config.locations import set_data_root
from mmevit.engine import optimizer, precision
from mmevit.engine.guard import NonFiniteGuard
from mmevit.models.stage import Stage
from mmevit.toolkit.train.runs import open_runner
from mmevit.utils.errors import InputError
from tests.engine.runs import config, fault
from tests.helpers import mini_config


@pytest.mark.parametrize('wrapper', ['OptimWrapper', 'AmpOptimWrapper'])
@pytest.mark.parametrize('what', ['loss', 'gradient'])
def test_a_non_finite_value_never_reaches_the_weights(shapes, tmp_path, what, wrapper):
    path = config(shapes, fault('Poison', at=1, what=what))[0]
    options = {'work_dir': 'run', 'optim_wrapper.type': wrapper}
    cfg = load_config(path, options | {'train_dataloader.dataset.indices': 2})
    set_data_root(cfg, str(shapes))
    message = f'The {what} is not finite at iteration 2'
    with open_runner(cfg) as runner, pytest.raises(InputError, match=message) as error:
        runner.train()
    (poison,) = (hook for hook in runner.hooks if type(hook).__name__ == 'Poison')
    assert all(image in str(error.value) for image in poison.images)
    assert all(map(torch.equal, runner.model.parameters(), poison.weights))
    assert [path.name for path in tmp_path.glob('run/*.pth')] == ['epoch_1.pth']


@pytest.mark.skipif(not hasattr(torch.amp, 'GradScaler'), reason='this torch scales only on CUDA')
def test_a_loss_scale_skip_is_no_fault():
    model = torch.nn.Linear(1, 1)
    before = model.weight.clone()
    # A fused optimizer is called even for a step that it is to skip, and so reaches the guard.
    optimizer = torch.optim.AdamW(model.parameters(), lr=1, fused=True)
    scaler = torch.amp.GradScaler('cpu', init_scale=2.0**127)
    wrapper = SimpleNamespace(optimizer=optimizer, loss_scaler=scaler)
    with NonFiniteGuard(SimpleNamespace(model=model, optim_wrapper=wrapper)).watching():
        scaler.scale(model(torch.tensor([9.0]))).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() == 2.0**126
    assert torch.equal(model.weight, before)


@pytest.mark.compiled
def test_validation_sees_weights_that_ema_swapped_in(monkeypatch):
    monkeypatch.setattr(precision, 'get_device', lambda: 'cuda')
    layer, outputs = torch.nn.Linear(1, 1, bias=False), []
    with precision.default_autocast_dtype(torch.bfloat16):
        assert autocast.swap_cuda_dtype(torch.bfloat16) == torch.bfloat16
        for value in (1, 2):
            layer.weight.data.fill_(value)
            with torch.autocast('cpu'):
                outputs.append(layer(torch.ones(1)).item())
    assert outputs == [1, 2]
    assert autocast.swap_cuda_dtype(torch.float16) == torch.float16


@pytest.mark.compiled
def test_the_operators_of_mmcv_run_in_fp32(monkeypatch):
    from mmcv.ops import multi_scale_deform_attn as module

    seen, kernel = set(), module.multi_scale_deformable_attn_pytorch
    monkeypatch.setattr(
        module,
        'multi_scale_deformable_attn_pytorch',
        lambda *args: seen.update(a.dtype for a in args if a.is_floating_point()) or kernel(*args),
    )
    monkeypatch.setattr(precision, 'get_device', lambda: 'cpu')
    layer = module.MultiScaleDeformableAttention(16, 2, 1, batch_first=True)
    precision.keep_boxes_in_fp32(layer)
    x = torch.randn(1, 6, 16).bfloat16()
    places = dict(reference_points=torch.rand(1, 6, 1, 2), spatial_shapes=torch.tensor([[2, 3]]))
    with torch.autocast('cpu'):
        copy.deepcopy(layer)(x, value=x, level_start_index=torch.tensor([0]), **places)
    assert seen == {torch.float32}


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
@pytest.mark.compiled
def test_amp_runs_the_backbone_in_half_and_the_boxes_in_fp32(
    shapes, trained, monkeypatch, detector
):
    path, checkpoint = trained(detector)
    exact = mmevit.test(path, checkpoint, data_root=shapes)['coco/bbox_mAP_50']
    seen = {}

    def spy(owner, name, key):
        original = getattr(owner, name)

        def call(*args, **options):
            floats = {a.dtype for a in args if torch.is_tensor(a) and a.is_floating_point()}
            seen.setdefault(key, set()).update(floats)
            return original(*args, **options)

        monkeypatch.setattr(owner, name, call)

    spy(DeltaXYWHBBoxCoder, 'decode', 'decode')
    spy(sys.modules['mmcv.ops.nms'].ext_module, 'nms', 'nms')
    spy(sys.modules['mmcv.ops.roi_align'].ext_module, 'roi_align_forward', 'roi_align')
    embedded, forward = set(), Stage.forward
    monkeypatch.setattr(
        Stage, 'forward', lambda m, x: embedded.add((m.training, m.embed(x).dtype)) or forward(m, x)
    )

    one_step = {'load_from': str(checkpoint), 'train_dataloader.dataset.indices': 2}
    run = mmevit.train(path, data_root=shapes, amp=True, cfg_options=one_step)
    assert mmevit.test(path, run.checkpoint, data_root=shapes, amp=True) == run.metrics
    assert run.metrics['coco/bbox_mAP_50'] > 0.7 * exact > 0
    assert embedded == {(True, precision.amp_dtype()), (False, precision.amp_dtype())}
    expected = ['decode', 'nms', *['roi_align'] * (detector == 'mask_rcnn')]
    assert seen == {key: {torch.float32} for key in expected}


@pytest.mark.parametrize(('major', 'kind'), [(7, 'AmpOptimWrapper'), (8, 'EViTBf16OptimWrapper')])
def test_a_gpu_gets_bf16_only_if_it_has_it(monkeypatch, major, kind):
    monkeypatch.setattr(precision, 'get_device', lambda: 'cuda')
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda: (major, 0))
    assert precision.choose_wrapper(dict(type='AmpOptimWrapper')) == dict(type=kind)
    asked = dict(type='AmpOptimWrapper', dtype='float16')
    assert precision.choose_wrapper(asked) == asked
    dumped_on_an_a100 = dict(type='EViTBf16OptimWrapper')
    assert precision.choose_wrapper(dumped_on_an_a100) == dict(type=kind)


def test_gfl_decodes_its_boxes_in_fp32():
    from mmdet.models.dense_heads.gfl_head import Integral

    integral, logits = Integral(), torch.randn(5, 4 * 17)
    expected = integral(logits)
    precision.keep_boxes_in_fp32(integral)
    with torch.autocast('cpu', torch.bfloat16):
        assert torch.equal(integral(logits), expected)


def test_a_detector_on_a_mac_trains_on_the_cpu(shapes, monkeypatch):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'mps')
    with running_on('mps'), pytest.raises(InputError, match='do not run on an Apple GPU'):
        mmevit.train(mini_config('.'), data_root=shapes)
    assert 'Device    cpu' in mmevit.train(mini_config('.'), data_root=shapes).log.read_text()


@pytest.mark.parametrize(('device', 'dtype'), [('cpu', 'float16'), ('mps', None)])
def test_fp16_without_cuda_is_refused(shapes, monkeypatch, device, dtype):
    for module in (precision, optimizer):
        monkeypatch.setattr(module, 'get_device', lambda: device)
    options = dict(data_root=shapes, amp=True, cfg_options={'optim_wrapper.dtype': dtype})
    with pytest.raises(InputError, match=f'fp16 training needs CUDA, and this run is on {device}'):
        mmevit.train(mini_config('.'), **options)


@pytest.mark.compiled
def test_the_fused_optimizer_trains_as_the_plain_one(shapes):
    path = mini_config('.', extra='param_scheduler = None\n')
    runs = [
        mmevit.train(path, data_root=shapes, work_dir=name, no_validate=True, cfg_options=options)
        for name, options in (('ours', {}), ('plain', {'optim_wrapper.optimizer.fused': False}))
    ]
    ours, plain = (load_from_local(run.checkpoint) for run in runs)
    is_fused = [bool(c['optimizer']['param_groups'][0]['fused']) for c in (ours, plain)]
    assert is_fused == [torch.__version__ >= '2.4' and not torch.cuda.is_available(), False]
    # Adam turns the rounding noise of a gradient that should be 0 into whole steps.
    close = [
        torch.isclose(ours['state_dict'][k], v, atol=1e-5) for k, v in plain['state_dict'].items()
    ]
    assert torch.cat([each.flatten() for each in close]).float().mean() > 0.97
