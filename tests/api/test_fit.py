"""`fit` and `publish`, in miniature."""

import json
import os
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mmevit
from mmevit import InputError
from mmevit.compat.checkpoints import load_from_local
from tests.helpers import classifier_config, small_teacher


def test_from_a_folder_to_a_model_and_a_report(cli, shapes, monkeypatch):
    pytest.importorskip('transformers')
    small_teacher('teacher')
    brief = partial(mmevit.distill, teacher='teacher', size=64, samples=16)
    monkeypatch.setattr('mmevit.api.fit.distill', brief)
    shutil.copytree(shapes / 'train2017', 'set')
    shutil.copy(shapes / 'annotations/instances_train2017.json', 'set/labels.json')
    before = sorted(os.listdir('set'))
    command = ['fit', 'set', '--out', 'out', '--light', '--size', 64, 64, '--epochs', 1]
    said = cli(*command)
    assert said.index('Distil facebook') < said.index('minute(s)') < said.index('Epoch(train)')
    assert sorted(os.listdir('set')) == before
    assert 'The validation split chose' in Path('out/report.html').read_text(encoding='utf-8')
    assert Path('out/model.pth').stat().st_size < 60e6
    assert os.getcwd().encode() not in Path('out/model.pth').read_bytes()
    assert mmevit.load('out/model.pth').classes == ['circle', 'square', 'triangle', 'star']
    assert 'out/pretrained.pth' in Path('out/config.py').read_text()
    train, val = (json.loads(Path(f'out/labels/{n}.json').read_text()) for n in ('train', 'val'))
    made = load_from_local('out/pretrained.pth')['meta']['mmevit']['distillation']
    assert made['pictures'] < len(train['images']) == 10 - len(val['images'])

    assert 'Nothing to resume' not in said

    original = Path('out/labels/config.original')  # as a release with other anchors wrote it
    older, count = re.subn(r'(anchor_generator=dict)\([^)]*\)', r'\1(a=1)', original.read_text())
    assert count == 1
    original.write_text(older)
    assert 'Epoch(train)' not in cli(*command)
    assert 'other options' in cli(*command[:-1], 2, status=1)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(out='set/out'), 'never written to'),
        (dict(pretrained='w.pth', from_scratch=True), 'exclude each other'),
        (dict(detector='yolo'), 'retinanet'),
        (dict(epochs=0), 'epochs'),
        (dict(from_scratch=True), 'holds no COCO, VOC'),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(options, message):
    os.mkdir('set')
    with pytest.raises(InputError, match=message):
        mmevit.fit('set', **dict(out='out') | options)
    assert [str(path) for path in Path().rglob('*')] == ['set']


def test_a_published_model_keeps_its_results_and_gains_a_threshold(cli, trained, shapes):
    checkpoint, pictures = trained('mask_rcnn')[1], shapes / 'val2017'
    picture = pictures / 'val_0001.jpg'
    found = mmevit.load(checkpoint)(picture, score_thr=0)
    # Labels by which its first three results are right.
    labels = dict(
        images=[dict(id=1, file_name=picture.name)],
        annotations=[
            dict(image_id=1, category_id=int(label), bbox=found.coco_fields(index)['bbox'])
            for index, label in enumerate(found.labels[:3])
        ],
        categories=[
            dict(id=i, name=name) for i, name in enumerate(mmevit.load(checkpoint).classes)
        ],
    )
    Path('val.json').write_text(json.dumps(labels))
    cli('publish', checkpoint, '--out', 'm.pth', '--annotations', 'val.json', '--images', pictures)
    assert set(load_from_local('m.pth')) == {'state_dict', 'meta'}
    for path in (shapes, checkpoint.parent):
        assert str(path).encode() not in Path('m.pth').read_bytes()
    kept = mmevit.load('m.pth')(picture)
    assert np.array_equal(kept.boxes, found.boxes[:3])
    assert np.array_equal(kept.masks, found.masks[:3])

    cli('publish', 'm.pth', '--out', 'strict.pth', '--score-thr', 0.99)
    assert 'the threshold 0.99' in cli('predict', 'strict.pth', picture)
    assert 'm.pth' in cli('publish', 'm.pth', '--out', 'm.pth', status=1)


def test_a_classifier_is_published(cli, class_folders):
    run = mmevit.train(classifier_config(), data_root=class_folders)
    cli('publish', run.checkpoint, '--out', 'm.pth')
    picture = next(class_folders.rglob('*.jpg'))
    before, after = (mmevit.load(file)(picture) for file in (run.checkpoint, 'm.pth'))
    assert before.names.tolist() == after.names.tolist()
    assert before.scores.tolist() == after.scores.tolist()
