"""`fit` and `publish`, in miniature."""

import json
import os
import random
import re
import shutil
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from mmengine.optim import build_optim_wrapper
from PIL import Image, ImageDraw
from torch import nn

import mmevit
from mmevit import InputError
from mmevit.checkpoints.files import load_from_local
from mmevit.config.building import build_model
from mmevit.config.changes import config_changes
from mmevit.config.detection import scale_of
from mmevit.config.loading import load_config
from mmevit.engine.header import OutOfMemory
from mmevit.models.timm_backbone import EViTTimmBackbone
from mmevit.toolkit.datasets.hashes import TrainingImages
from mmevit.toolkit.datasets.reading import read_dataset
from mmevit.toolkit.fit.folder import FitFolder
from mmevit.toolkit.fit.results import choose_nms
from mmevit.toolkit.fit.timing import time_a_step
from mmevit.toolkit.inference.publishing import save_published
from mmevit.toolkit.inference.records import Predicted
from mmevit.utils.errors import TrainingStopped
from tests.checkpoints.test_upgrade import four_images
from tests.engine import faults  # noqa: F401
from tests.engine.runs import fault
from tests.helpers import MINI, ROOT, classifier_config, small_teacher
from tests.toolkit.datasets import examples

COMMAND = ['fit', 'd', '--out', 'out', '--light', '--size', 64, 64]
MINIATURE = f"""
model['backbone'].update(arch=dict(_delete_=True, **{MINI}), drop_path_rate=0.0)
model['neck'] = dict(
    in_channels={MINI['widths']}, out_channels=16, norm_cfg=dict(type='GN', num_groups=2)
)
for loader in (train_dataloader, val_dataloader):
    loader.update(num_workers=0, persistent_workers=False)
optim_wrapper = dict(optimizer=dict(lr=8e-3))
train_cfg.update(val_interval=10)
default_hooks = dict(checkpoint=dict(interval=10))
"""
MINI_HEADS = dict(
    retinanet="model['bbox_head'].update(in_channels=16, feat_channels=16)",
    mask_rcnn="""
model['rpn_head'].update(in_channels=16, feat_channels=16)
model['roi_head'].update(
    bbox_roi_extractor=dict(out_channels=16),
    bbox_head=dict(num_classes=1, in_channels=16),
    mask_roi_extractor=dict(out_channels=16),
    mask_head=dict(num_classes=1, in_channels=16, conv_out_channels=16),
)
few = dict(max_per_img=20)
model['train_cfg'] = dict(rpn_proposal=few, rcnn=dict(sampler=dict(num=16)))
model['test_cfg'] = dict(rpn=few)
""",
)


class Planned(Exception):
    pass


def planned(cli, *flags, command=COMMAND):
    """The calls that `fit` makes, up to the start of training."""
    calls = mock.Mock(**{'train.side_effect': Planned})
    patches = dict(train=calls.train, distill=calls.distill, check_transformers=calls.check)
    with mock.patch.multiple('mmevit.toolkit.fit.run', **patches), pytest.raises(Planned):
        cli(*command, *flags)
    return calls


def squares():
    """One bright square an image, as YOLO polygons. No name is UTF-8."""
    rng = random.Random(0)
    for number, split in enumerate(['train'] * 16 + ['val'] * 4 + ['test'] * 4):
        side, x, y = rng.randint(22, 30), rng.randint(0, 33), rng.randint(0, 33)
        image, name = Image.new('RGB', (64, 64)), os.fsdecode(b'caf\xe9%d' % number)
        ImageDraw.Draw(image).rectangle((x, y, x + side - 1, y + side - 1), 'white')
        os.makedirs(f'd/images/{split}', exist_ok=True)
        image.save(f'd/images/{split}/{name}.png')
        corners = np.array([x, y, x + side, y, x + side, y + side, x, y + side]) / 64
        examples.write(f'd/labels/{split}/{name}.txt', ' '.join(map(str, [0, *corners])))
    examples.write(
        'd/data.yaml', 'train: images/train\nval: images/val\ntest: images/test\nnames: [a]'
    )


@pytest.mark.integration
@pytest.mark.parametrize(('detector', 'kind'), [('retinanet', 'bbox'), ('mask_rcnn', 'segm')])
def test_a_detector_learns_through_fit(cli, detector, kind):
    squares()
    before = sorted(Path('d').rglob('*'))
    planned(cli, '--from-scratch', '--epochs', 30, '--detector', detector)
    config = Path('out/config.py')  # a rerun takes it as it is edited
    config.write_text(config.read_text() + MINIATURE + MINI_HEADS[detector])
    options = dict(light=True, size=(64, 64), epochs=30, from_scratch=True, detector=detector)
    fitted = mmevit.fit('d', 'out', **options)
    assert fitted.scores['test'][f'{kind}_mAP_50'] > 0.9, fitted.scores
    found = mmevit.load(fitted.checkpoint)(image := next(Path('d/images/test').iterdir()))
    assert found.boxes[0].tolist() == pytest.approx(Image.open(image).getbbox(), abs=6)
    assert 'The validation split chose' in fitted.report.read_text(encoding='utf-8')
    assert os.getcwd().encode() not in fitted.checkpoint.read_bytes()
    assert sorted(Path('d').rglob('*')) == before


@pytest.mark.integration
def test_from_a_folder_to_a_model_and_a_report(cli, shapes, monkeypatch):
    pytest.importorskip('transformers')
    small_teacher('teacher')
    brief = partial(mmevit.distill, teacher='teacher', size=64, samples=16)
    monkeypatch.setattr('mmevit.toolkit.fit.run.distill', brief)
    shutil.copytree(shapes / 'train2017', 'd')
    shutil.copy(shapes / 'annotations/instances_train2017.json', 'd/labels.json')
    said = cli(*COMMAND, '--distill', '--epochs', 1)
    steps = ['10 images found', 'Distill the backbone', 'Write model.pth', 'Epoch 1/1  loss']
    assert sorted(steps, key=said.index) == steps
    assert 'Nothing to resume' not in said
    assert Path('out/model.pth').stat().st_size < 60e6
    assert mmevit.load('out/model.pth').classes == ['circle', 'square', 'triangle', 'star']
    assert 'out/pretrained.pth' in Path('out/config.py').read_text()
    train, val = (json.loads(Path(f'out/labels/{n}.json').read_text()) for n in ('train', 'val'))
    made = load_from_local('out/pretrained.pth')['meta']['mmevit']['distillation']
    assert made['pictures'] < len(train['images']) == 10 - len(val['images'])
    assert 'Epoch 1/1' not in cli(*COMMAND, '--distill', '--epochs', 1)
    assert sorted(path.name for path in Path('out').rglob('*.pth')) == [
        'model.pth',
        'pretrained.pth',
    ]


@pytest.mark.parametrize(
    ('flags', 'start', 'distilled_from'),
    [
        ([], 'mmevit::evit-tiny-coco', []),
        (['--detector', 'retinanet'], 'auto', []),
        (['--variant', 'small', '--detector', 'gfl'], 'auto', []),
        (['--from-scratch'], False, []),
        (['--variant', 'evit2024-large'], False, []),
        (['--distill'], 'pretrained.pth', ['mmevit::evit-tiny']),
        (['--distill', '--from-scratch'], 'pretrained.pth', [None]),
    ],
)
def test_the_weights_that_fit_starts_from(cli, capsys, flags, start, distilled_from):
    examples.voc(*'pqr', train='pq', val='r')
    calls = planned(cli, *flags)
    cfg = calls.train.call_args.args[0]
    backbone = cfg.model.backbone
    assert backbone.get('max_keys') == (None if 'evit2024-large' in flags else 300)
    assert cfg.model.type == ('GFL' if not flags or 'gfl' in flags else 'RetinaNet')
    file = backbone.get('init_cfg') and os.path.relpath(backbone.init_cfg.checkpoint, 'out')
    assert (cfg.load_from or file or backbone.pretrained) == start
    assert [call.kwargs['pretrained'] for call in calls.distill.mock_calls] == distilled_from
    assert ('has no weights for' in capsys.readouterr().out) == ('evit2024-large' in flags)


def test_with_no_flags_each_job_gets_a_folder(cli, capsys):
    def work_dir(*flags):
        return planned(cli, *flags, command=['fit', 'd']).train.call_args.kwargs['work_dir'].parent

    examples.voc(*'pqr', train='pq', val='r')
    assert work_dir() == Path('work_dirs/d').absolute()
    assert 'allow more: --time 120' in capsys.readouterr().out
    assert [work_dir('--seed', 1).name, work_dir().name] == ['d-2', 'd']
    assert load_config('work_dirs/d-2/config.py').randomness.seed == 1


def test_nothing_is_written_beside_data_yaml(cli, monkeypatch):
    squares()
    assert 'never written to' in cli('fit', 'd/data.yaml', '--out', 'd/run', status=1)
    monkeypatch.chdir('d')
    planned(cli, command=['fit', 'data.yaml'])
    assert (sorted(os.listdir()), os.listdir('../work_dirs')) == (
        ['data.yaml', 'images', 'labels'],
        ['d'],
    )


def test_the_schedule_ends_within_the_time(cli):
    squares()
    cfg = planned(cli, '--time', 3, '--batch-size', 2).train.call_args.args[0]
    assert cfg.train_dataloader.batch_size == 2
    assert 0.8 * 180 < cfg.train_cfg.max_epochs * 8 < 0.9 * 180  # a second for each of 8 steps
    assert 'Give --time 1 or more' in cli('fit', 'd', '--out', 'o', '--time', 0.3, status=1)


@pytest.mark.parametrize('format', [1, 2])
def test_a_released_folder_continues_where_it_is_moved(cli, format):
    examples.voc(*'pqr', train='pq', val='r')
    shutil.copytree(ROOT / f'tests/fixtures/format{format}_fit', 'out')
    text = Path('out/config.py').read_text()
    calls = planned(cli, '--epochs', 3)
    cfg = calls.train.call_args.args[0]
    for loader, name in ((cfg.train_dataloader, 'train'), (cfg.val_dataloader, 'val')):
        assert loader.dataset.ann_file == os.path.abspath(f'out/labels/{name}.json')
        first = json.loads(Path(loader.dataset.ann_file).read_text())['images'][0]
        assert Path(loader.dataset.data_prefix.img, first['file_name']).is_file()
    assert cfg.val_evaluator.ann_file == cfg.val_dataloader.dataset.ann_file
    assert calls.distill.called == (format == 1)  # as that release did by default
    if format == 1:
        assert cfg.model.backbone.init_cfg.checkpoint == os.path.abspath('out/pretrained.pth')
    assert cfg.model.backbone.pretrained == (False if format == 1 else 'auto')
    assert Path('out/config.py').read_text() == text
    assert 'you ask for --epochs 2' in cli(*COMMAND, '--epochs', 2, status=1)


def test_a_stopped_folder_of_0_2_keeps_its_splits_and_its_recipe(cli):
    four_images()
    shutil.copytree(ROOT / 'tests/fixtures/format3_fit', 'out')
    os.remove('out/model.pth')
    job, labels = json.loads(Path('out/job.json').read_text()), Path('out/labels/val.json')
    Path('out/job.json').write_text(json.dumps(job | dict(finished={})))
    before = labels.read_text()
    shutil.copy('d/images/2.bmp', 'd/images/skipped.bmp')  # today's splits then differ
    examples.write('d/labels/skipped.txt', '0 .5 .5 .5 .5')
    start = ROOT / 'tests/fixtures/format2_published.pth'
    command = ['fit', 'd', '--out', 'out', '--pretrained', start, '--epochs', 1]
    cfg = planned(cli, command=command).train.call_args.args[0]
    assert labels.read_text() == before
    assert [step.type for step in cfg.train_dataloader.dataset.pipeline[2:4]] == [
        'Resize',
        'RandomFlip',
    ]
    examples.write_image('d/images/skipped.bmp')  # 0.2 would have used such a new image
    assert 'other labels or images' in cli(*command, status=1)
    os.remove('d/images/skipped.bmp'), os.remove('d/labels/skipped.txt')
    examples.write('d/labels/0.txt', '0 .5 .5 .4 .4')
    assert 'other labels or images' in cli(*command, status=1)
    four_images()
    shutil.copy('d/images/1.bmp', 'd/images/0.bmp')
    assert 'other labels or images' in cli(*command, status=1)


def test_a_stopped_folder_of_the_current_format_resumes(cli):
    four_images()
    shutil.copytree(ROOT / 'tests/fixtures/format4_fit', 'out')
    cfg = planned(cli, '--epochs', 2, '--flip').train.call_args.args[0]
    assert cfg.train_dataloader.dataset.ann_file == os.path.abspath('out/labels/train.json')
    assert type(build_model(cfg).bbox_head.assigner).__name__ == 'EViTATSSAssigner'
    assert 'with --flip, and you ask for no --flip' in cli(*COMMAND, '--epochs', 2, status=1)


@pytest.mark.integration
def test_it_fine_tunes_a_model_and_knows_its_classes_by_name(cli, capsys, shapes):
    options = ['--epochs', 1, '--batch-size', 10]
    cli('fit', shapes, '--out', 'first', *COMMAND[4:], '--detector', 'retinanet', *options)
    shutil.copytree(shapes, 'd')
    for file in Path('d/annotations').iterdir():
        labels = json.loads(file.read_text())
        labels['categories'] = labels['categories'][::-1]
        labels['categories'][0]['name'] = 'comet'
        file.write_text(json.dumps(labels))
    command = ['fit', 'd', '--out', 'second', '--pretrained', 'first/model.pth', *options]
    planned(cli, command=command)
    assert 'are dropped from the new model: star.' in capsys.readouterr().out
    with open('second/config.py', 'a') as config:
        config.write('optim_wrapper = dict(optimizer=dict(lr=0.0))\n')
    assert 'over the 3 class(es) that it knows. New: comet.' in cli(*command)
    first, second = (mmevit.load(f'{name}/model.pth') for name in ('first', 'second'))
    assert second.classes == ['comet', 'triangle', 'square', 'circle']
    old, new = (m.model.bbox_head.retina_cls.weight.unflatten(0, (-1, 4)) for m in (first, second))
    assert new[:, 1:].equal(old[:, [2, 1, 0]])
    assert not new[:, 0].equal(old[:, 3])
    assert second.model.bbox_head.retina_reg.weight.equal(first.model.bbox_head.retina_reg.weight)


@pytest.mark.integration
def test_a_backbone_of_timm_runs_the_same_recipe(cli, shapes):
    pytest.importorskip('timm')
    command = ['fit', shapes, '--out', 'out', '--light', '--size', 64, 64, '--epochs', 1]
    assert 'timm has no model' in cli(*command, '--backbone', 'timm/hf-hub:a/b', status=1)
    cli(*command, '--backbone', 'timm/test_resnet', '--from-scratch')
    assert mmevit.load('out/model.pth').model.backbone.model_name == 'test_resnet'
    assert not EViTTimmBackbone('test_resnet', pretrained=True).train().network.bn1.training
    assert time_a_step(load_config('out/config.py'), 'cpu', amp=False, seconds=0) > 0
    assert 'Weights   random' in next(Path('out/train').glob('*/*.log')).read_text()


def test_a_timm_backbone_gets_its_own_normalization_and_no_sync_bn_that_would_break_it(cli):
    pytest.importorskip('timm')
    examples.voc(*'pqr', train='pq', val='r')
    cfg = planned(cli, '--backbone', 'timm/mobilevit_xxs.cvnets_in1k').train.call_args.args[0]
    assert (cfg.model.data_preprocessor.mean, cfg.model.data_preprocessor.std) == (
        [0] * 3,
        [255] * 3,
    )
    with pytest.raises(InputError, match='would drop the activation'):
        mmevit.train(cfg, sync_bn=True)


def test_the_statistics_of_a_timm_backbone_stay_fixed_under_sync_bn():
    pytest.importorskip('timm')
    backbone = EViTTimmBackbone('test_resnet', pretrained=True)
    norm = nn.SyncBatchNorm.convert_sync_batchnorm(backbone).train().network.bn1
    assert (type(norm), norm.training) == (nn.SyncBatchNorm, False)


@pytest.mark.parametrize(
    ('checkpoint', 'ending'),
    [('iter_2.pth', 'repeat this command as it is.'), (None, 'no checkpoint hook is configured.')],
)
def test_a_stop_promises_to_continue_only_if_it_saved(checkpoint, ending):
    examples.voc(*'pqr', train='pq', val='r')
    stop = TrainingStopped('Stopped', checkpoint, 15)
    with (
        mock.patch('mmevit.toolkit.fit.run.train', side_effect=stop),
        pytest.raises(SystemExit) as raised,
    ):
        mmevit.fit('d', 'out', size=(64, 64), epochs=1)
    assert str(raised.value).endswith(ending)
    assert raised.value.code == 143


def test_agnostic_nms_is_stored_only_for_a_gain_beyond_the_noise(trained, shapes, monkeypatch):
    model, val = mmevit.load(trained()[1]), read_dataset(shapes).split('val')
    right = [a | dict(score=0.9 - 0.01 * i) for i, a in enumerate(val.labels.annotations)]
    right = [{key: a[key] for key in ('image_id', 'category_id', 'bbox', 'score')} for a in right]
    doubled = [
        each
        for a in right
        for each in (a, a | dict(category_id=a['category_id'] % 4 + 1, score=a['score'] - 0.001))
    ]
    for records, expected in ((right, False), ([*doubled[:2], *right[1:]], False), (doubled, True)):
        found = Predicted(records, 0.1)
        monkeypatch.setattr('mmevit.toolkit.inference.detector.records_for', lambda *_, f=found: f)
        agnostic_nms, score = choose_nms(model, val)
        assert (agnostic_nms, score.found.records) == (expected, right if expected else records)
    save_published(model.choosing(agnostic_nms=True), model.cfg, 'm.pth')
    assert mmevit.load('m.pth').selection.agnostic_nms


def test_a_job_is_known_by_its_images_its_weights_and_its_options(cli):
    def folder(*flags):
        calls = planned(cli, '--size', 64, 64, '--epochs', 1, *flags, command=['fit', 'd'])
        return calls.train.call_args.kwargs['work_dir'].parent.name

    examples.voc(*'pqr', train='pq', val='r')
    for name in 'ab':
        os.mkdir(name)
        torch.save(mmevit.EViT('tiny').state_dict(), f'{name}/model.pth')
    assert [folder('--pretrained', f'{name}/model.pth') for name in 'ab'] == ['d', 'd-2']
    os.rename('a', 'moved')
    assert [folder('--pretrained', 'moved/model.pth'), folder('--from-scratch')] == ['d', 'd-3']
    assert folder() == 'd-4'
    for file in ('JPEGImages/p.jpg', 'Annotations/p.xml'):
        os.rename(f'd/{file}', f'd/{file}'.replace('/p.', '/z.'))
    examples.voc(train='zq')
    assert folder() == 'd-4' and 'z.jpg' in Path('work_dirs/d-4/labels/train.json').read_text()
    examples.write_image('d/JPEGImages/q.jpg')
    assert folder() == 'd-5'
    with FitFolder(Path('work_dirs/d-6').absolute()).claimed(0):  # by a run that is still planning
        assert folder('--seed', 1) == 'd-7'


def test_a_size_that_is_given_takes_no_epochs_away(cli, monkeypatch):
    def seconds(cfg, *_):
        return scale_of(cfg)[0] ** 2 / 1e4

    monkeypatch.setattr('mmevit.toolkit.fit.plan.time_a_step', seconds)
    squares()
    usual, larger = (
        planned(cli, *flags, command=['fit', 'd']).train.call_args.args[0].train_cfg.max_epochs
        for flags in ([], ['--size', 640, 640])
    )
    assert larger >= usual >= 60


def test_a_light_run_spares_norms_and_biases_and_slows_the_backbone(cli):
    examples.voc(*'pqr', train='pq', val='r')
    cfg = planned(cli).train.call_args.args[0]
    model = build_model(cfg)
    optimizer = build_optim_wrapper(model, cfg.optim_wrapper).optimizer
    groups = optimizer.param_groups
    settings = {p: (g['lr'], g['weight_decay']) for g in groups for p in g['params']}
    backbone = model.backbone.stages[3]
    assert settings[backbone.embed.weight] == pytest.approx((3e-4, 0.05))
    assert (
        settings[backbone.norm.weight] == settings[backbone.embed.bias] == pytest.approx((3e-4, 0))
    )
    assert settings[model.bbox_head.gfl_reg.weight] == (1e-3, 0.05)
    is_muon = cfg.optim_wrapper.optimizer.type == 'EViTMuon'
    assert is_muon == hasattr(torch.optim, 'Muon')
    assert settings[model.bbox_head.gfl_cls.weight][0] == pytest.approx(2e-2)
    tower = model.bbox_head.cls_convs[0]
    assert settings[tower.gn.weight] == (1e-3, 0)

    sum(p.sum() for p in model.parameters()).backward()
    optimizer.step()
    with_muon = [n for n, p in model.named_parameters() if 'momentum_buffer' in optimizer.state[p]]
    assert len(with_muon) == (13 if is_muon else 0)  # 8 in the neck, and 5 in the head
    assert not any(name.startswith('backbone') for name in with_muon)


def test_running_out_of_memory_advises_the_flags_of_fit(cli):
    examples.voc(*'pqr', train='pq', val='r')
    with mock.patch('mmevit.toolkit.fit.run.train', side_effect=OutOfMemory('Use --cfg-options.')):
        error = cli(*COMMAND, status=1)
    assert 'smaller --batch-size' in error and '--cfg-options' not in error


@pytest.mark.integration
def test_it_fine_tunes_any_detector_by_its_stored_config(cli, trained, shapes):
    command = [
        'fit',
        shapes,
        '--out',
        'out',
        '--epochs',
        1,
        '--pretrained',
        trained('mask_rcnn')[1],
    ]
    assert 'Train the Mask R-CNN of' in cli(*command)
    model = mmevit.load('out/model.pth')
    assert model.model.backbone.out_channels == tuple(MINI['widths'])
    assert len(model.trained_on) == 10
    assert scale_of(model.cfg) == (64, 64)  # its own, and not the images' 128
    first = {name: Path('out', name).read_bytes() for name in ('model.pth', 'config.py')}
    Path('out/train/epoch_9.pth').write_text('a file of the user')
    assert 'Epoch 1/1' not in cli(*command)
    assert not list(Path('out').glob('previous-*'))
    Path('out/report.html').write_text('annotated')
    cli(*command)
    assert Path('out/previous-1/report.html').read_text() == 'annotated'

    with open('out/config.py', 'a') as config:
        config.write('train_cfg.update(max_epochs=2)\n')
    said = cli(*command)
    assert first == {name: Path('out/previous-2', name).read_bytes() for name in first}
    assert Path('out/previous-2/train/epoch_9.pth').exists()
    logs = next(Path('out/train').glob('*/*.log')).read_text()
    best = max(map(float, re.findall(r'coco/bbox_mAP: ([\d.]+)', logs)))
    assert re.search(rf'Epoch 2/2 .* best box AP {100 * best:.1f} ', said)

    second = Path('out/model.pth').read_bytes()
    with open('out/config.py', 'a') as config:
        config.write("model['test_cfg']['rcnn'].update(max_per_img=7)\n")
    assert 'Epoch' not in cli(*command)
    assert mmevit.load('out/model.pth').max_dets == 7
    assert Path('out/previous-3/model.pth').read_bytes() == second


@pytest.mark.integration
def test_the_pretrained_detector_learns_resumes_and_is_scored_on_new_images(cli, monkeypatch):
    squares()
    os.remove('d/data.yaml'), examples.write('d/classes.txt', 'square')
    for kind in ('images', 'labels'):  # a dataset with no splits
        for file in list(Path('d', kind).glob('*/*')):
            file.rename(Path('d', kind, file.name))
    command = ['fit', 'd', '--size', 64, 64, '--epochs', 12]
    planned(cli, command=command)
    with open('work_dirs/d/config.py', 'a') as config:
        config.write('train_cfg.update(val_interval=12)\n')
        config.write('default_hooks = dict(checkpoint=dict(interval=12))\n' + fault('Signal', at=3))
    with pytest.raises(SystemExit):
        cli(*command)
    text = Path('work_dirs/d/config.py').read_text()
    Path('work_dirs/d/config.py').write_text(text.replace(fault('Signal', at=3), ''))
    with mock.patch('mmevit.toolkit.inference.detector.records_for') as second_pass:
        said = cli(*command)
    assert not second_pass.called  # the report reuses the last validation
    assert 'resumed from' in said and 'WARNING' not in said
    report = json.loads(Path('work_dirs/d/report.json').read_text())
    ap, training = report['splits']['val']['bbox']['scores']['mAP'], report['training']
    assert ap > 0.5
    assert training['validation_ap']['bbox'][str(training['chosen_epoch'])] == ap
    model, held_out = 'work_dirs/d/model.pth', report['data']['splits']['val']['pictures']
    assert mmevit.load(model).evaluate('d')['bbox_mAP'] == ap
    cli('predict', model, 'd/images', '--out', 'found')
    for arguments in (
        ['test', model, 'd'],
        ['eval', 'd', 'found/results.json'],
        ['publish', model, '--annotations', 'd', '--out', 'm.pth'],
    ):
        assert f'Scored {held_out} images of the dataset. Left out' in cli(*arguments)
    assert planned(cli, command=command).train.call_args.kwargs['work_dir'].parent.name == 'd-2'


def test_what_the_starting_weights_were_trained_on_is_not_validated_on(cli):
    squares()
    val = read_dataset('d').split('val')
    record = dict(format=2, **TrainingImages.of(val.paths()[:1]).metadata())
    torch.save(dict(state_dict=mmevit.EViT('tiny').state_dict(), meta=dict(mmevit=record)), 'w.pth')
    planned(cli, '--pretrained', 'w.pth')
    kept = json.loads(Path('out/labels/val.json').read_text())['images']
    assert [image['id'] for image in kept] == list(val.labels.images)[1:]


@pytest.mark.integration
def test_masks_are_learned_on_the_pretrained_detector_and_fine_tuned_again(cli, capsys):
    squares()
    planned(cli, '--epochs', 1)
    assert 'The labels have masks. Add --masks' in capsys.readouterr().out
    fitted = mmevit.fit('d', 'masks', masks=True, size=(64, 64), epochs=10)
    assert min(fitted.scores['test'][f'{kind}_mAP_50'] for kind in ('bbox', 'segm')) > 0.9
    again = ['fit', 'd', '--pretrained', fitted.checkpoint, '--epochs', 1]
    kept, dropped = (
        planned(cli, *flags, command=again).train.call_args.args[0]
        for flags in ([], ['--no-masks'])
    )
    assert (kept.model.type, kept.val_evaluator.metric) == ('EViTMaskGFL', ['bbox', 'segm'])
    assert (dropped.model.type, dropped.val_evaluator.metric) == ('GFL', 'bbox')
    assert kept.load_from == dropped.load_from == str(fitted.checkpoint)
    assert not hasattr(build_model(dropped), 'mask_head')


def test_new_config_writes_what_fit_trains(cli):
    squares()
    planned(cli, command=['fit', 'd', '--out', 'out'])
    cli('new-config', '--train', 'd', '--out', 'c.py')
    changes = config_changes(
        *map(load_config, ('out/config.py', 'c.py')), list(load_config('c.py'))
    )
    assert {change.key.rpartition('.')[2] for change in changes} == {'ann_file'}


@pytest.mark.parametrize('flags', [['--detector', 'mask_rcnn'], ['--masks']])
def test_a_refusal_names_the_users_labels(cli, flags):
    examples.voc(*'pqr', train='pq', val='r')
    error = cli(*COMMAND, *flags, status=1)
    assert 'error: d has 2 annotation(s) with no segmentation' in error
    assert not os.path.exists('out')


def test_a_rerun_must_be_the_same_job(cli):
    examples.voc(*'pqrs', train='pq', val='r', test='s')
    planned(cli), planned(cli)
    for flags in (
        ['--epochs', 2],
        ['--from-scratch'],
        ['--exif', 'apply'],
        ['--flip'],
        ['--seed', 1],
    ):
        assert f'you ask for {" ".join(map(str, flags))}.' in cli(*COMMAND, *flags, status=1)
    assert 'with --light, and you ask for --no-light' in cli(*COMMAND, '--no-light', status=1)
    examples.write('d/Annotations/s.xml', examples.voc_text([('a', [1, 1, 9, 9])]))
    assert 'other labels or images in its test split' in cli(*COMMAND, status=1)
    examples.voc(train='pr', val='q')
    assert 'in its train split' in cli(*COMMAND, status=1)
    os.remove('out/job.json')
    assert 'is not from `mmevit fit`' in cli(*COMMAND, status=1)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(out='set/out'), 'never written to'),
        (dict(pretrained='w.pth', from_scratch=True), 'exclude each other'),
        (dict(detector='yolo'), 'retinanet'),
        (dict(masks=True, detector='retinanet'), 'predicts no masks'),
        (dict(epochs=0), 'epochs'),
        (dict(epochs=3, time=5), 'both set the length'),
        (dict(time=float('nan')), 'minutes above 0'),
        (dict(seed=-1), 'seed must be'),
        (dict(backbone='timm/resnet18', distill=True), 'EViT only'),
        (dict(from_scratch=True), 'holds no COCO, VOC'),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(options, message):
    os.mkdir('set')
    with pytest.raises(InputError, match=message):
        mmevit.fit('set', **dict(out='out') | options)
    assert [str(path) for path in Path().rglob('*')] == ['set']


def test_a_published_model_keeps_its_results_and_gains_a_threshold(cli, trained, shapes):
    checkpoint, images = trained('mask_rcnn')[1], shapes / 'val2017'
    image = images / 'val_0001.jpg'
    found = mmevit.load(checkpoint)(image, score_thr=0)
    # Labels by which its first three results are right.
    labels = dict(
        images=[dict(id=1, file_name=image.name)],
        annotations=[
            dict(image_id=1, category_id=int(label), bbox=found.coco_fields(index)['bbox'])
            for index, label in enumerate(found.labels[:3])
        ],
        categories=[
            dict(id=i, name=name) for i, name in enumerate(mmevit.load(checkpoint).classes)
        ],
    )
    Path('val.json').write_text(json.dumps(labels))
    cli('publish', checkpoint, '--out', 'm.pth', '--annotations', 'val.json', '--images', images)
    assert set(load_from_local('m.pth')) == {'state_dict', 'meta'}
    for path in (shapes, checkpoint.parent):
        assert str(path).encode() not in Path('m.pth').read_bytes()
    kept = mmevit.load('m.pth')(image)
    assert np.array_equal(kept.boxes, found.boxes[:3])
    assert np.array_equal(kept.masks, found.masks[:3])

    cli('publish', 'm.pth', '--out', 'strict.pth', '--score-thr', 0.99)
    assert 'the threshold is 0.99' in cli('predict', 'strict.pth', image)
    assert 'm.pth' in cli('publish', 'm.pth', '--out', 'm.pth', status=1)


def test_a_classifier_is_published(cli, class_folders):
    run = mmevit.train(classifier_config(), data_root=class_folders)
    cli('publish', run.checkpoint, '--out', 'm.pth')
    image = next(class_folders.rglob('*.jpg'))
    before, after = (mmevit.load(file)(image) for file in (run.checkpoint, 'm.pth'))
    assert before.names.tolist() == after.names.tolist()
    assert before.scores.tolist() == after.scores.tolist()
