"""Distillation, with generated teachers and with DINOv2."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import mmevit
from mmevit import InputError
from mmevit.checkpoints.files import load_from_local
from mmevit.checkpoints.stored_config import stored_config
from mmevit.checkpoints.weights import read_weights
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.engine.header import OutOfMemory
from mmevit.models.variants import BY_NAME
from mmevit.toolkit.datasets.reading import read_dataset
from mmevit.toolkit.distill.images import EViTUnlabelledDataset, list_images
from mmevit.toolkit.distill.setup import CPU, GPU, default_samples
from mmevit.toolkit.distill.teacher import Teacher
from tests.engine import faults  # noqa: F401
from tests.engine.runs import assert_same_run
from tests.helpers import MINI, ROOT, mini_config, small_teacher

transformers = pytest.importorskip('transformers')

SMALL = {'model.backbone.arch': dict(MINI, _delete_=True)}


@pytest.fixture
def configs_only(monkeypatch):
    """The config that `distill` would train."""

    def stop(cfg, **_):
        raise StopIteration(cfg)

    def get(inputs, **options):
        with pytest.raises(StopIteration) as caught:
            mmevit.distill(inputs, 'w.pth', **options)
        return caught.value.value

    monkeypatch.setattr('mmevit.toolkit.distill.commands.train', stop)
    return get


@pytest.mark.integration
def test_dinov2_teaches_a_backbone_that_starts_a_detector(shapes):
    labels = shapes / 'annotations/instances_train2017.json'
    options = dict(size=64, samples=480, teacher='facebook/dinov2-small', cfg_options=SMALL)
    run = mmevit.distill(labels, 'w.pth', **options)
    losses = [float(x) for x in re.findall(r' loss: ([\d.]+)', run.log.read_text())]
    assert losses[-1] < 0.9 * losses[0]
    assert run.metrics['held_out/similarity'] > 0.3
    images = len(read_dataset(labels).for_training().splits['train'].paths()) - 1  # held out
    with Image.open(run.work_dir / 'features.png') as preview:
        assert preview.width > 300
    assert not run.warnings

    file = load_from_local('w.pth')
    made = file['meta']['mmevit']['distillation']
    assert (made['teacher'], made['pictures'], made['samples']) == (
        options['teacher'],
        images,
        480,
    )
    assert str(shapes).encode() not in Path('w.pth').read_bytes()
    frozen = {'model.backbone.frozen_stages': 4}
    detector = mmevit.train(
        mini_config('.'), data_root=shapes, pretrained='w.pth', cfg_options=frozen
    )
    state = load_from_local(str(detector.checkpoint))['state_dict']
    assert file['state_dict'].keys() == {key for key in state if key.startswith('backbone.')}
    assert all(torch.equal(state[key], value) for key, value in file['state_dict'].items())
    for checkpoint in ('w.pth', run.work_dir / 'epoch_1.pth'):
        with pytest.raises(InputError, match='--pretrained'):
            mmevit.load(checkpoint)


@pytest.mark.parametrize(
    ('kind', 'settings', 'leading'),
    [
        ('Dinov2WithRegisters', dict(patch_size=14, num_register_tokens=3), 4),
        ('ViT', dict(patch_size=8), 1),
        ('DeiT', dict(patch_size=16), 2),
        ('SiglipVision', dict(patch_size=16), 0),
    ],
)
def test_a_teacher_gives_one_token_for_each_cell(kind, settings, leading):
    network = small_teacher('t', kind, mean=[0.2, 0.3, 0.4], std=[0.5, 0.6, 0.7], **settings)
    side = settings['patch_size']
    rgb = torch.rand(2, 3, 3 * side, 5 * side)
    mean, std = (torch.tensor(x).view(3, 1, 1) for x in ([0.2, 0.3, 0.4], [0.5, 0.6, 0.7]))
    options = {} if 'Dino' in kind else dict(interpolate_pos_encoding=True)
    tokens = network((rgb - mean) / std, **options).last_hidden_state[:, leading:]
    torch.testing.assert_close(
        Teacher('t')(rgb, (3, 5)), F.layer_norm(tokens, (16,)).view(2, 3, 5, 16)
    )


def test_a_teacher_that_does_not_fit_gets_the_remedy():
    with pytest.raises(InputError, match=r'Cannot load the teacher \./absent.*model\.safetensors'):
        Teacher('./absent')
    transformers.ResNetModel(transformers.ResNetConfig(hidden_sizes=[8] * 4)).save_pretrained('r')
    Path('r/preprocessor_config.json').write_text('{}')
    with pytest.raises(InputError, match='no patch features'):
        Teacher('r')
    small_teacher('masked', 'ViTMAE', patch_size=16, mask_ratio=0.0)
    with pytest.raises(InputError, match='one token for each patch'):
        Teacher('masked')

    torch.save(small_teacher('pickled').state_dict(), 'pickled/pytorch_model.bin')
    Path('pickled/model.safetensors').unlink()
    with pytest.raises(InputError, match='safetensors'):
        Teacher('pickled')
    small_teacher('remote')
    config = json.loads(Path('remote/config.json').read_text())
    config |= dict(model_type='own', auto_map=dict(AutoConfig='own.C', AutoModel='own.M'))
    Path('remote/config.json').write_text(json.dumps(config))
    Path('remote/own.py').write_text('import os; os.mkdir("ran")')
    with pytest.raises(InputError, match='custom code'):
        Teacher('remote')
    assert not Path('ran').exists()


def test_the_teacher_sees_the_pixels_of_the_student():
    small_teacher('t')
    cfg = load_config('distill_evit_tiny_folder', SMALL | {'model.teacher': 't'})
    model = build_model(cfg)
    bgr = torch.randint(256, (3, 64, 64), dtype=torch.uint8)
    (sample,) = model.val_step(dict(inputs=[bgr]))
    torch.testing.assert_close(sample['image'], bgr.flip(0) / 255)
    torch.testing.assert_close(sample['teacher'], model.teacher(bgr.flip(0)[None] / 255, (4, 4))[0])
    assert not any('teacher' in key for key in model.state_dict())


@pytest.mark.integration
def test_the_command_resumes_exactly_after_a_signal(cli, shapes):
    small_teacher('t')
    command = ['distill', shapes / 'train2017', '--teacher', 't', '--size', 64, '--samples', 96]
    command += ['--variant', 'evit2024-tiny', '--no-amp']
    cli(*command, '--out', 'whole.pth')
    with pytest.raises(KeyboardInterrupt):
        mmevit.distill(
            shapes / 'train2017',
            'run.pth',
            variant='evit2024-tiny',
            teacher='t',
            size=64,
            samples=96,
            amp=False,
            cfg_options={'custom_hooks': [dict(type='Signal', at=1)]},
        )
    assert not Path('run.pth').exists()
    assert 'iter: 2' in cli(*command, '--out', 'run.pth', '--resume')
    assert_same_run('work_dirs/run/epoch_1.pth', 'work_dirs/whole/epoch_1.pth')


def test_a_later_leg_goes_on_from_the_head_with_new_views(shapes, monkeypatch):
    monkeypatch.setattr('mmevit.checkpoints.weights.variant_of', lambda *_: BY_NAME['tiny'])
    small_teacher('t')
    options = dict(teacher='t', size=64, samples=32, amp=False)
    still = {'optim_wrapper.optimizer.lr': 0.0}
    start = read_weights(str(ROOT / 'tests/fixtures/format2_distilled.safetensors'))
    mmevit.distill(
        shapes / 'train2017',
        'w.safetensors',
        pretrained=start.name,
        cfg_options=SMALL | still,
        **options,
    )
    state, meta, _ = read_weights('w.safetensors')
    for key in ('backbone.stem.conv1.weight', 'projector.fc1.weight', 'hints.0.weight'):
        assert torch.equal(state[key], start.state[key])
    made = meta['mmevit']['distillation']
    assert (made['seed'], made['samples'], made['after']['samples']) == (1, 32, 64)
    with pytest.raises(InputError, match='another length'):
        mmevit.distill(
            shapes / 'train2017', 'w.safetensors', resume=True, **options | dict(samples=96)
        )


@pytest.mark.parametrize('name', ['evit-tiny', 'evit-tiny-coco'])
@pytest.mark.parametrize(('teacher', 'has_head'), [('facebook/dinov2-small', True), ('t', False)])
def test_it_adapts_the_pretrained_weights(shapes, configs_only, name, teacher, has_head):
    cfg = configs_only(shapes / 'train2017', pretrained=name, teacher=teacher)
    start = cfg.load_from if has_head else cfg.model.backbone.init_cfg.checkpoint
    assert (start, cfg.model.backbone.arch) == (f'mmevit::{name}', 'tiny')
    assert cfg.optim_wrapper.optimizer.lr == 1.5e-3


def test_a_run_that_began_with_adamw_goes_on_with_it(shapes, configs_only):
    cfg = load_config('distill_evit_tiny_folder', {'model.hint_weight': 0.0})
    cfg.optim_wrapper.optimizer.type = 'AdamW'
    cfg.train_dataloader.batch_size, cfg.train_dataloader.dataset.samples = 16, 48
    cfg.custom_hooks.append(dict(type='EViTTemperingHook'))
    Path('work_dirs/w').mkdir(parents=True)
    saved = dict(state_dict={'a': torch.zeros(1)}, meta=dict(cfg=cfg.pretty_text))
    torch.save(saved, 'work_dirs/w/epoch_1.pth')
    assert configs_only(shapes / 'train2017').optim_wrapper.optimizer.type == 'EViTMuon'
    resumed = configs_only(shapes / 'train2017', samples=48, resume=True)
    assert (resumed.optim_wrapper.optimizer.type, resumed.model.hint_weight) == ('AdamW', 0)
    assert resumed.train_dataloader.batch_size == 16
    assert 'Tempering' not in stored_config(saved['meta'], 'it').pretty_text


def test_the_config_of_the_pretrained_weights_is_what_the_command_runs(shared, configs_only):
    stated = load_config('distill_evit_tiny_photos')
    first_leg = read_weights('evit-tiny').meta['mmevit']['distillation']
    while 'after' in first_leg:
        first_leg = first_leg['after']
    samples = first_leg['samples']
    assert samples == stated.train_dataloader.dataset.samples * stated.train_cfg.max_epochs
    cfg = configs_only(
        shared / 'data/photos', samples=samples, size=128, teacher=stated.model.teacher
    )
    for key in ('model', 'optim_wrapper', 'param_scheduler', 'train_cfg', 'randomness'):
        assert cfg[key] == stated[key]
    assert cfg.train_dataloader.batch_size == stated.train_dataloader.batch_size


def test_unreadable_images_are_named_and_held_out_ones_stay_out(shapes, capsys):
    shutil.copytree(shapes / 'train2017', 'in')
    Path('in/empty.jpg').touch()
    Image.new('RGB', (50, 50)).save('in/late.png')
    held_out = EViTUnlabelledDataset(['in'], [])
    data = EViTUnlabelledDataset(['in'], [], samples=200)
    Path(data.paths[0]).write_text('damaged since the check')
    np.random.seed(0)
    seen = {data[i]['img'].tobytes() for i in range(len(data))}
    assert len(seen) == 9
    assert held_out[0]['img'].tobytes() not in seen
    out = capsys.readouterr().out
    assert 'empty.jpg is empty' in out
    assert data.paths[0] in out


def test_large_photographs_are_shrunk_upright_and_kept_within_a_bound(monkeypatch):
    monkeypatch.setattr('mmevit.toolkit.distill.images.KEPT_BYTES', 2 * 40 * 80 * 3)
    exif, photograph = Image.Exif(), Image.new('RGB', (800, 400), 'red')
    exif[274] = 6
    for name in ('a.jpg', 'b.jpg', 'c.jpg', 'd.png', 'e.png', 'f.png'):
        photograph.save(name, exif=exif)
    data = EViTUnlabelledDataset(['.'], [], samples=40, shrink_to=40)
    for index in range(len(data)):
        pixels = data[index]['img']
        assert pixels.shape == (80, 40, 3)
        assert pixels.mean((0, 1)) == pytest.approx([0, 0, 255], abs=2)
        pixels[:] = 0  # as a step may
    assert len(data._shrunk) == 2


def test_a_label_file_keeps_validation_images_out(shapes):
    data = Path(shutil.copytree(shapes, 'data')).absolute()
    shutil.copytree(data / 'val2017', data / 'train2017', dirs_exist_ok=True)
    labels = str(data / 'annotations/instances_train2017.json')
    assert list_images([str(shapes)]) == sorted(map(str, shapes.glob('train2017/*')))
    assert list_images([str(shapes)], split='val') == sorted(map(str, shapes.glob('val2017/*')))
    assert list_images([labels], split='all') == sorted(map(str, data.glob('train2017/train_*')))
    drawn = read_dataset(labels).for_training().splits
    assert list_images([labels]) == sorted(drawn['train'].paths())
    shutil.copytree(data / 'train2017', data / 'copy')
    with pytest.raises(InputError, match='--images'):
        list_images([labels])
    assert len(list_images([labels], str(data / 'copy'), 'all')) == 10


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(size=100), 'multiple of 32'),
        (dict(variant='huge'), 'variant must be'),
        (dict(samples=0), 'positive'),
        (dict(out='labels.json'), r'must end in \.pth'),
        (dict(inputs='absent'), 'does not exist'),
    ],
)
def test_bad_options_are_refused_before_any_work(shapes, options, message):
    with pytest.raises(InputError, match=message):
        mmevit.distill(**dict(inputs=shapes, out='w.pth') | options)
    assert not Path('work_dirs').exists()


def test_the_default_length_follows_the_device_and_the_data():
    def samples(defaults, images, variant='tiny'):
        return default_samples(defaults, images, BY_NAME[variant], defaults.size)

    assert samples(CPU, 20) < samples(CPU, 10**5) <= 40_000
    assert samples(CPU, 10**5, 'base') < samples(CPU, 10**5) / 2
    assert samples(GPU, 140) > 10 * samples(CPU, 140)


@pytest.mark.parametrize('arch', ['small', 'base'])
def test_the_coco_configs_train_in_miniature(shapes, arch):
    small_teacher('t')
    cfg = load_config(f'distill_evit_{arch}_coco')
    assert cfg.model.backbone.arch == arch
    assert cfg.train_dataloader.batch_size * 8 == cfg.auto_scale_lr.base_batch_size
    options = SMALL | {'model.teacher': 't', 'train_cfg.max_epochs': 1}
    cfg.optim_wrapper.type = 'OptimWrapper'
    cfg.train_dataloader.update(batch_size=2, num_workers=0)
    cfg.train_dataloader.dataset.samples = 4
    assert 'held_out/similarity' in mmevit.train(cfg, data_root=shapes, cfg_options=options).metrics


def test_running_out_of_memory_advises_its_own_flags(cli, shapes, monkeypatch):
    def fail(*args, **options):
        raise OutOfMemory('Use --total-batch-size.')

    monkeypatch.setattr('mmevit.toolkit.distill.commands.train', fail)
    error = cli('distill', shapes / 'val2017', '--out', 'w.pth', status=1)
    assert '--size' in error and '--total-batch-size' not in error
