"""`mmevit predict` on awkward input, and the flags that say how to read an image."""

import json
import os
import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import mmevit
from mmevit.cli import demo
from mmevit.config.loading import load_config
from mmevit.toolkit.inference import predicting as predict
from tests.coco.coco_cases import save


def results(path='p/results.json'):
    return json.loads(Path(path).read_text())


def scores(cli, checkpoint, *arguments):
    cli('predict', checkpoint, *arguments, '--out', 'p')
    return [result['score'] for result in results()]


@pytest.fixture
def image(shapes):
    return Image.open(shapes / 'val2017/val_0001.jpg').resize((128, 96))


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_whole_file_alone(cli, trained, shapes, monkeypatch, number):
    command = ['predict', trained()[1], shapes / 'val2017', '--out', 'p']
    cli(*command)
    whole = results()
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(predict.PredictJob, 'draw', lambda *_: os.kill(os.getpid(), number))
        cli(*command)
    assert stop.value.code == 128 + number
    assert results() == whole
    assert results('p/results.partial.json') == [r for r in whole if r['image_id'] == 1]
    cli(*command)
    assert not Path('p/results.partial.json').exists()


def test_bad_images_are_named_and_the_rest_are_done(cli, trained, image):
    os.makedirs('in/.ipynb_checkpoints')
    for name in ('good.png', 'x' * 240 + '.png', 'é' * 120 + '.png', 'a.tga', 'b.jp2', 'hole.jpg'):
        image.save(f'in/{name}')
    image.save('in/.ipynb_checkpoints/good.png')
    image.resize((9000, 20)).save('in/strip.png')
    Path('in/phone.HEIC').write_bytes(b'\0\0\0\x18ftypheic')
    data = Path('in/hole.jpg').read_bytes()
    Path('in/hole.jpg').write_bytes(data[:1200] + data[1700:])
    error = cli('predict', trained()[1], 'in', '--out', 'p', status=1)
    assert '3 of 8 images' in error
    assert all(name in error for name in ('strip.png', 'phone.HEIC', 'hole.jpg'))
    assert len({r['image_id'] for r in results()}) == len(list(Path('p').glob('*.jpg'))) == 5


def test_images_are_matched_by_path(cli, trained, image):
    names = ['cam2/f.png', 'cam1/f.png', 'f.png']
    for name in names:
        Path('in', name).parent.mkdir(parents=True, exist_ok=True)
        image.save(f'in/{name}')
    classes = mmevit.load(trained()[1]).classes
    labels = save(
        dict(
            images=[dict(id=i, file_name=name) for i, name in enumerate(names, start=1)],
            annotations=[dict(image_id=1, category_id=1, bbox=[5, 5, 20, 20])],
            categories=[dict(id=i, name=name) for i, name in enumerate(classes, start=1)],
        )
    )
    command = ['predict', trained()[1], '--annotations', labels, '--out', 'p']
    cli(*command, 'in')
    assert {r['image_id']: r['file_name'] for r in results()} == {
        i: f'in/{name}' for i, name in enumerate(names, start=1)
    }
    cli('eval', labels, 'p/results.json')
    assert 'cam2/f.png, which is not among' in cli(*command, 'in/cam1', 'in/f.png', status=1)
    shutil.copytree('in', 'copy')
    assert 'could be any of' in cli(*command, 'in', 'copy', status=1)
    cli('predict', trained()[1], 'in', '--out', 'p')  # numbered in its own order
    assert 'is for in/cam1/f.png' in cli('eval', labels, 'p/results.json', status=1)

    os.remove('in/cam1/f.png')
    assert 'cam1/f.png: No such file' in cli('check', labels, '--images', 'in', status=1)


def test_a_video_in_a_folder_is_drawn_with_its_boxes(cli, trained, shapes):
    os.mkdir('in')
    frame = cv2.imread(str(shapes / 'val2017/val_0001.jpg'))
    writer = cv2.VideoWriter('in/clip.avi', cv2.VideoWriter.fourcc(*'FFV1'), 5, (128, 128))
    writer.write(frame), writer.release()
    assert 'clip.drawn.mp4' in cli('predict', trained()[1], 'in', '--out', 'in', '--score-thr', 0.5)
    drawn = cv2.VideoCapture('in/clip.drawn.mp4').read()[1]
    changed = cv2.absdiff(drawn, frame).max(axis=2) > 40
    boxes = mmevit.load(trained()[1])(frame[..., ::-1], score_thr=0.5).boxes
    assert len(boxes)
    for x1, y1, x2, y2 in boxes.astype(int).clip(0, 127):
        assert changed[y1:y2, x1 : x1 + 2].any(axis=1).mean() > 0.6
        assert changed[y2 - 1 : y2 + 1, x1:x2].any(axis=0).mean() > 0.6
    assert cli('predict', trained()[1], 'in', '--out', 'in').count('.mp4') == 1


def test_exif(cli, trained, image):
    checkpoint, exif = trained()[1], Image.Exif()
    exif[274] = 6
    image.save('tagged.png', exif=exif)
    image.save('stored.png')
    image.transpose(Image.Transpose.ROTATE_270).save('upright.png')
    stored, upright = (scores(cli, checkpoint, f'{name}.png') for name in ('stored', 'upright'))
    assert stored != upright
    assert scores(cli, checkpoint, 'tagged.png') == upright
    assert scores(cli, checkpoint, 'tagged.png', '--exif', 'ignore') == stored
    found = mmevit.load(checkpoint)(Image.open('tagged.png'), score_thr=0)
    assert found.scores.tolist() == upright


def test_bit_depth(cli, trained, image):
    checkpoint = trained()[1]
    image.save('plain.png')
    cv2.imwrite('deep.png', np.array(image)[..., ::-1].astype(np.uint16) << 4)
    assert '--bit-depth' in cli('predict', checkpoint, 'deep.png', status=1)
    expected = scores(cli, checkpoint, 'plain.png')
    assert scores(cli, checkpoint, 'deep.png', '--bit-depth', 12) == expected


def test_an_empty_drawing_is_explained(cli, untrained, shapes):
    out = cli('predict', untrained()[1], shapes / 'val2017', '--out', 'p')
    assert f'the best score is {max(r["score"] for r in results()):.4f}' in out


def test_demo(cli, shapes, monkeypatch):
    cfg = load_config(demo.CONFIG, {'train_cfg.max_epochs': 1, 'model.test_cfg.score_thr': 0.0})
    monkeypatch.setattr(demo, 'CONFIG', cfg)
    monkeypatch.setattr(
        'mmevit.toolkit.datasets.shapes.generate',
        lambda root: shutil.copytree(shapes, root, dirs_exist_ok=True),
    )
    cli('demo', '--out', 'd', '--data-only')
    assert os.listdir('d') == ['data']
    assert 'coco/bbox_mAP' in cli('demo', '--out', 'd')
    assert len({result['image_id'] for result in results('d/pictures/results.json')}) == 5
    assert 'resumed epoch: 1' in cli('demo', '--out', 'd')
