"""check, new-config, predict and eval, and the checks that training runs by itself."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import cv2
import pytest
import torch
from mmengine.runner import CheckpointLoader

import mmevit
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.toolkit.datasets.reading import read_dataset
from tests.coco.coco_cases import change, clean, dataset, plain_pycocotools, save
from tests.helpers import MINI, mini_config

EXPORTS = ['cvat_1', 'cvat_2', 'labelme2coco_1', 'labelme_1', 'labelstudio_1', 'via_1']
EXPORTS += ['roboflow_1', 'roboflow_2', 'roboflow_3']
TRAIN, VAL = (f'data/annotations/instances_{split}2017.json' for split in ('train', 'val'))
NEW = ['new-config', '--train', TRAIN, '--val', VAL, '--images', 'data/train2017']
NEW += ['--val-images', 'data/val2017', '--out', 'mine.py']


def read(path):
    return json.loads(Path(path).read_text(encoding='utf-8'))


def edit(path, step):
    content = read(path)
    step(content)
    save(content, path)


@pytest.fixture
def data(shapes):
    return Path(shutil.copytree(shapes, 'data'))


@pytest.mark.parametrize('name', EXPORTS)
def test_an_export_scores_1_against_itself(cli, shared, name):
    path = shared / f'data/coco_exports/{name}.json'
    annotations = read(path)['annotations']
    out = cli('check', path)
    assert f'{len(annotations)} annotations' in out
    cli('eval', path, save([a | {'score': 1} for a in annotations]), '--json', 'scores.json')
    scores = read('scores.json')
    assert scores['bbox_mAP'] == 1
    assert scores.get('segm_mAP') == (1 if all(a['segmentation'] for a in annotations) else None)

    used = [c for c, ap in scores['bbox_mAP_per_class'].items() if ap is not None]
    loaded = dataset(path, used)
    assert sum(len(loaded.get_data_info(i)['instances']) for i in range(len(loaded))) > 0


def test_an_export_with_no_categories_is_refused(cli, shared):
    error = cli('check', shared / 'data/coco_exports/makesense_1.json', status=1)
    assert "makesense_1.json has no list of 'categories'" in error


def test_eval_of_nothing_and_of_the_wrong_file(cli):
    cli('eval', save(clean()), save([], 'r.json'), '--json', 's.json')
    assert read('s.json')['bbox_mAP'] == read('s.json')['segm_mAP_50'] == 0
    result = dict(image_id=1, category_id=1, score=1, bbox=[0, 0, 5, 5])
    error = cli('eval', 'labels.json', save([result], 'r.json'), status=1)
    assert 'results[0] has image_id 1, which is not in labels.json' in error
    result |= dict(image_id=8, category_name='Dog')
    assert "is a 'Dog', but its category_id is 'cat'" in cli(
        'eval', 'labels.json', save([result], 'r.json'), status=1
    )
    result |= dict(file_name='a/9.png')
    assert 'is that of set/8.png' in cli('eval', 'labels.json', save([result], 'r.json'), status=1)
    assert 'not a COCO annotation file' in cli('eval', 'r.json', 'labels.json', status=1)
    assert 'overwrite' in cli('eval', 'labels.json', 'r.json', '--json', 'r.json', status=1)


def test_check_decodes_and_draws(cli, data):
    command = ['check', VAL, '--images', data / 'val2017', '--draw', 'drawn']
    assert 'all its images can be used' in cli(*command)
    assert len(list(Path('drawn').glob('*.jpg'))) == 5
    (data / 'val2017/val_0002.jpg').write_bytes(b'')
    (data / 'val2017/val_0004.jpg').unlink()
    error = cli(*command, status=1)
    assert 'val_0002.jpg is empty' in error
    assert 'val_0004.jpg: No such file' in error


@pytest.mark.parametrize(
    ('fault', 'detector', 'message'),
    [
        (
            lambda: os.remove('data/train2017/train_0003.jpg'),
            'retinanet',
            'train_0003.jpg: No such',
        ),
        (lambda: os.truncate('data/val2017/val_0001.jpg', 2000), 'retinanet', 'is cut short'),
        (lambda: edit(VAL, change('images', width=lambda _: 99)), 'retinanet', 'RLE of size'),
        (lambda: edit(VAL, lambda c: c.update(annotations=[])), 'retinanet', 'no labels to score'),
        (lambda: edit(TRAIN, change('annotations', segmentation=None)), 'mask_rcnn', 'RetinaNet'),
    ],
)
def test_training_refuses_before_its_first_step(cli, data, fault, detector, message):
    fault()
    assert message in cli('train', mini_config('.', detector), '--data-root', data, status=1)
    assert not list(Path('work_dirs').rglob('*.pth'))


def test_a_wrong_num_classes_gives_the_right_option(cli, shapes):
    option = 'model.roi_head.mask_head.num_classes'
    command = ['train', mini_config('.', 'mask_rcnn'), '--data-root', shapes]
    assert f'{option}=4' in cli(*command, '--cfg-options', f'{option}=80', status=1)


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_any_class_name_survives_from_new_config_to_predict(cli, data, detector):
    names = (
        'it\'s "x" \\n\n',
        '{{ fileDirname }} {{{_base_.model}}}',
        '{{$HOME:a}} %s',
        'crème $\\a$ 猫',
    )
    for path in (TRAIN, VAL):
        edit(
            path, lambda c: [k.update(name=n) for k, n in zip(c['categories'], names, strict=True)]
        )
    cli(*NEW, '--detector', detector, '--light', '--epochs', 1)
    assert load_config('mine.py').metainfo.classes == names
    assert 'exists' in cli(*NEW, status=1)

    Path('small.py').write_text(
        f"_base_ = 'mine.py'\nmodel = dict(backbone=dict(arch=dict(_delete_=True, **{MINI})), "
        f'neck=dict(in_channels={MINI["widths"]}))'
    )
    cli('train', 'small.py', '--work-dir', 'run')
    assert load_config('run/small.py').metainfo.classes == names
    meta = CheckpointLoader.load_checkpoint('run/epoch_1.pth')['meta']
    assert meta['dataset_meta']['classes'] == names
    assert 'Saved 5 images' in cli('predict', 'run/epoch_1.pth', data / 'val2017', '--score-thr', 0)


def test_new_config_suits_the_size_of_the_data(cli, shared):
    root = shared / 'data/bccd'
    files = [
        '--train',
        root / 'coco/instances_train.json',
        '--val',
        root / 'coco/instances_val.json',
    ]
    flags = ['--images', root / 'JPEGImages', '--detector', 'retinanet', '--epochs', 58]
    cli('new-config', *files, *flags, '--out', 'a.py')
    cli('new-config', *files, *flags, '--out', 'b.py', '--size', 240, 320)
    full, half = load_config('a.py'), load_config('b.py')
    assert full.metainfo.classes == ('RBC', 'WBC', 'Platelets')
    assert [c.test_dataloader.dataset.pipeline[1].scale for c in (full, half)] == [
        (640, 480),
        (320, 240),
    ]
    assert full.model.bbox_head.anchor_generator.octave_base_scale == 4
    assert half.model.bbox_head.anchor_generator.scales == [2, 2.83, 4, 5.66]
    assert build_model(full).bbox_head.num_classes == 3


@pytest.mark.parametrize(('detector', 'kind'), [('retinanet', 'bbox'), ('mask_rcnn', 'segm')])
def test_predict_gives_the_results_of_test(cli, data, trained, detector, kind):
    config, checkpoint = trained(detector)
    edit(VAL, change('images', id=lambda i: i * 7))
    edit(VAL, change('annotations', image_id=lambda i: i * 7))
    cli('test', config, checkpoint, '--data-root', data, '--coco-results', 'out/r')
    cli('predict', checkpoint, data / 'val2017', '--annotations', VAL, '--out', 'p')
    expected, actual = read(f'out/r.{kind}.json'), read('p/results.json')
    assert {result['image_id'] for result in expected} == {7, 14, 21, 28, 35}
    assert [{k: v for k, v in r.items() if not k.endswith('_name')} for r in actual] == expected
    assert len(plain_pycocotools(VAL, 'p/results.json', kind)) == 6

    cli('predict', checkpoint, data / 'val2017', '--out', 'p')
    assert 'not in' in cli('eval', VAL, 'p/results.json', status=1)


@pytest.mark.parametrize('format', ['coco', 'yolo', 'labelme'])
def test_every_command_takes_a_dataset_in_any_format(cli, shapes, trained, format):
    config, checkpoint = trained()
    expected = mmevit.test(config, checkpoint, data_root=shapes)['coco/bbox_mAP']
    assert expected > 0.5
    cli('convert', shapes, '--to', format, '--out', 'set')
    assert mmevit.test(config, checkpoint, annotations='set')['coco/bbox_mAP'] == expected
    unseen = mmevit.test(config, checkpoint, annotations='set', split='train')['coco/bbox_mAP']
    assert unseen < expected / 2

    assert 'Saved 5' in cli('predict', checkpoint, 'set', '--annotations', 'set', '--out', 'p')
    cli('convert', 'set', '--split', 'val', '--out', 'val.json')
    scored = mmevit.evaluate('val.json', 'p/results.json')['bbox_mAP']
    assert scored == pytest.approx(expected, abs=1e-3)
    publish = ['publish', checkpoint, '--out', 'm.pth', '--annotations']
    tuned = cli(*publish, 'val.json', '--images', read_dataset('set').split().images)
    assert cli(*publish, 'set', '--split', 'val').split()[-1] == tuned.split()[-1] != 'm.pth.'


def test_check_and_convert_import_no_torch(data):
    for command in ('check data --draw drawn', 'convert data --to yolo --out out'):
        start = [sys.executable, '-X', 'importtime', Path(sys.executable).with_name('mmevit')]
        done = subprocess.run([*start, *command.split()], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-500:]
        assert 'mmevit.toolkit.datasets.dataset' in done.stderr and ' torch' not in done.stderr


def test_results_without_labels(cli, data, trained):
    edit(VAL, lambda content: content.pop('annotations'))
    command = ['test', *trained('mask_rcnn'), '--annotations', VAL, '--images', data / 'val2017']
    assert '--coco-results' in cli(*command, status=1)
    cli(*command, '--coco-results', 'dev')
    assert {result['image_id'] for result in read('dev.segm.json')} == {1, 2, 3, 4, 5}


def test_one_unreadable_image_does_not_lose_the_rest(cli, data, trained):
    (data / 'val2017/val_0002.jpg').write_text('no image')
    error = cli('predict', trained()[1], data / 'val2017', '--out', 'p', status=1)
    assert 'val_0002.jpg is damaged' in error
    assert {result['image_id'] for result in read('p/results.json')} == {1, 3, 4, 5}
    assert len(list(Path('p').glob('*.jpg'))) == 4


@pytest.mark.parametrize(
    ('old', 'new'),
    [
        ('model = ', 'import os; os.mkdir("ran")\nmodel = '),
        ('num_classes=4', 'num_classes=__import__("os").mkdir("ran")'),
        ("type='nms'", 'type=\'__import__("os").mkdir("ran")\''),
        ("type='L1Loss'", "type='os.mkdir', path='ran'"),
        ("type='Resize'", "type='os.makedirs', name='ran'"),
    ],
)
def test_a_stored_config_is_never_executed(cli, data, trained, old, new):
    config, source = trained()
    checkpoint = CheckpointLoader.load_checkpoint(str(source))
    assert old in checkpoint['meta']['cfg']
    checkpoint['meta']['cfg'] = checkpoint['meta']['cfg'].replace(old, new)
    torch.save(checkpoint, 'odd.pth')
    assert '--config FILE' in cli('predict', 'odd.pth', data / 'val2017', status=1)
    cli('predict', 'odd.pth', data / 'val2017', '--config', config)
    assert not os.path.exists('ran')


JOINED = """
part = dict(type='EViTCocoDataset', metainfo=metainfo, data_prefix=dict(img='data/val2017'))
{split}_dataloader['dataset'] = dict(_delete_=True, type='ConcatDataset', datasets=[
    dict(part, ann_file=file, pipeline=_base_.{pipeline}_pipeline)
    for file in ({val!r}, 'other.json')
])
"""


def test_two_files_with_other_ids_train_but_do_not_validate(cli, data):
    shutil.copy(VAL, 'other.json')
    edit('other.json', change('categories', id=lambda i: 9 - i))
    edit('other.json', change('annotations', category_id=lambda i: 9 - i))
    rest = f"""
val_dataloader['dataset'].update(data_root='data')
val_evaluator = dict(ann_file={VAL!r})
"""
    config = mini_config('.', extra=rest + JOINED.format(split='train', pipeline='train', val=VAL))
    cli('train', config, '--work-dir', 'run')
    assert 'Saved 5' in cli('predict', 'run/epoch_1.pth', data / 'val2017')

    rest += "train_dataloader['dataset'].update(data_root='data')"
    config = mini_config('.', extra=rest + JOINED.format(split='val', pipeline='test', val=VAL))
    assert 'merge them into one' in cli('train', config, '--work-dir', 'two', status=1)
    assert not list(Path('two').glob('*.pth'))


def test_what_training_leaves_out_and_a_limit_that_binds_are_named(cli, data):
    edit(TRAIN, lambda c: c.update(annotations=[a for a in c['annotations'] if a['image_id'] > 3]))
    options = ['--cfg-options', 'model.test_cfg.max_per_img=1']
    out = cli('train', mini_config('.'), '--data-root', data, *options)
    assert 'leaves out 3 of 10 images: 3 with no labels' in out
    assert 'the model keeps only 1. Raise model.test_cfg.max_per_img' in out
    edit(TRAIN, change('annotations', iscrowd=lambda _: 1))
    assert 'is a crowd' in cli('train', mini_config('.'), '--data-root', data, status=1)


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_coco_s_limit_is_raised_for_a_crowded_image(cli, data, untrained, detector):
    edit(VAL, lambda c: c.update(annotations=c['annotations'] + c['annotations'][:1] * 120))
    config, checkpoint = untrained(detector)
    stage = 'model.test_cfg.rcnn' if detector == 'mask_rcnn' else 'model.test_cfg'
    options = [f'{stage}.max_per_img=100', f'{stage}.nms.iou_threshold=1.0']
    flags = ['--data-root', data, '--coco-results', 'found', '--cfg-options', *options]
    assert 'the model reports up to 200' in cli('test', config, checkpoint, *flags)
    counts = Counter(result['image_id'] for result in read('found.bbox.json'))
    assert max(counts.values()) == 200


@pytest.mark.parametrize('suffix', ['.jpg', '.png'])
def test_what_check_refuses_no_command_trains_on_or_scores(cli, data, untrained, suffix):
    file = data / 'train2017/train_0003.jpg'
    content = cv2.imencode(suffix, cv2.imread(str(file)))[1].tobytes()
    file.write_bytes(content[: len(content) // 3] + content[len(content) // 2 :])
    config, checkpoint = untrained()
    for command in (
        ['check', data],
        ['fit', data, '--out', 'out'],
        NEW,
        ['train', config, '--data-root', data],
        ['test', checkpoint, data, '--split', 'train'],
        ['test', config, checkpoint, '--annotations', data, '--split', 'train'],
        ['convert', data, '--to', 'yolo', '--out', 'out'],
    ):
        assert 'train_0003.jpg is damaged' in cli(*command, status=1), command
    assert not Path('out').exists() and not list(Path().rglob('*.pth'))


def test_check_draws_over_nothing_but_its_own_drawings(cli, data):
    command = ['check', VAL, '--draw', 'drawn']
    cli(*command), cli(*command)
    Path('drawn/val_0002.drawn.jpg').write_text('corrected by hand')
    assert 'val_0002.drawn.jpg exists' in cli(*command, status=1)
    assert Path('drawn/val_0002.drawn.jpg').read_text() == 'corrected by hand'


def test_convert_replaces_only_its_own_unchanged_file(cli, data):
    command = ['convert', VAL, '--out', 'val.json', '--force']
    cli(*command), cli(*command)
    edit('val.json', lambda content: content['annotations'].pop())
    assert 'is not replaced' in cli(*command, status=1)
