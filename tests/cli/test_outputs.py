"""No command destroys a file that it did not write, and each replaces its own."""

import json
import os
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path

import cv2
import pytest
import torch

import mmevit
from mmevit.toolkit.inference.detector import Detector
from tests.helpers import classifier_config
from tests.segmenters import as_ade20k, segmenter_config
from tests.toolkit.datasets import examples

TEST = 'test {config} {model} --data-root {shapes}'
COMMANDS = {
    'scores.json': 'eval {labels} found.json --json scores.json',
    'r.html': 'test {model} {shapes} --report r.html',
    'm.pth': 'publish {model} --out m.pth --score-thr 0.5',
    'c.json': 'convert {labels} --out c.json --force',
    'c.py': 'new-config --train {shapes} --epochs 1 --out c.py --force',
    'o/results.json': 'predict {model} {image} --out o',
    'o/results.csv': 'predict {model} {image} --out o --format csv',
    'o/val_0001.drawn.jpg': 'predict {model} {image} --out o',
    'o/clip.drawn.mp4': 'predict {model} clip.avi --out o',
    'o/clip.drawn.jsonl': 'predict {model} clip.avi --out o',
    'seen/val_0001.drawn.jpg': 'check {shapes} --split val --draw seen',
    'a.png': 'attention {model} {image} --out a.png',
    'p.bbox.json': TEST + ' --coco-results p',
    'p.pkl': TEST + ' --out p.pkl',
    'seen/val_0001.jpg': TEST + ' --show-dir {here}/seen',
    'o/benchmark.json': 'benchmark --files {model} --pictures {image} --repeats 1 --out o',
}
ONLY_REFUSED = {  # these take long to run, or write as one of the above does
    'q.bbox.json': TEST + ' --cfg-options test_evaluator.outfile_prefix=q',
    'q.segm.json': 'train {config} --data-root {shapes} '
    '--cfg-options val_evaluator.outfile_prefix=q',
    'up/val_0001.jpg': TEST + ' --work-dir run --show-dir ../../up',
    'run/test_labels.json': TEST + ' --work-dir run --annotations {shapes}',
    'o/results.partial.json': 'predict {model} {image} --out o',
    'o/clip.drawn.partial.mp4': 'predict {model} clip.avi --out o',
    'o/benchmark.png': 'benchmark --out o',
    'o/data/train2017/train_0001.jpg': 'demo --out o',
    'm.onnx': 'export {model} --out m.onnx',
    'w.pth': 'distill {image} --out w.pth',
    'o/model.pth': 'fit {shapes} --out o',
    'o/labels/val.json': 'fit {shapes} --out o',
    'o/report.html': 'fit {shapes} --out o',
    'o/data/annotations/instances_val2017.json': 'demo --out o',
}


@pytest.mark.parametrize('output', [*COMMANDS, *ONLY_REFUSED])
def test_only_a_command_s_own_output_is_replaced(cli, trained, shapes, output):
    labels, (config, model) = shapes / 'annotations/instances_val2017.json', trained()
    found = [a | {'score': 0.9} for a in json.loads(labels.read_text())['annotations']]
    Path('found.json').write_text(json.dumps(found))
    image = shapes / 'val2017/val_0001.jpg'
    video = cv2.VideoWriter('clip.avi', cv2.VideoWriter.fourcc(*'MJPG'), 5, (128, 128))
    video.write(cv2.imread(str(image))), video.release()
    places = dict(labels=labels, shapes=shapes, image=image, here=os.getcwd())
    words = (COMMANDS | ONLY_REFUSED)[output].split()
    command = [word.format(config=config, model=model, **places) for word in words]
    path = Path(output)

    def assert_is_kept(content):
        path.write_bytes(content)
        assert path.name in cli(*command, status=1)
        assert path.read_bytes() == content

    path.parent.mkdir(parents=True, exist_ok=True)
    is_weights = output.endswith('.pth')
    assert_is_kept(model.read_bytes() if is_weights else examples.coco_text(['a.jpg']).encode())
    if output in COMMANDS:
        path.unlink()
        cli(*command), cli(*command)
        assert_is_kept(path.read_bytes() + b' ')  # the user has edited it


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob('*') if path.is_file()}


def test_a_checkpoint_that_looks_like_a_published_one_is_kept(cli, trained):
    torch.save(dict(weights=torch.ones(3), score_thr=0.4), 'theirs.pth')
    before = contents('.')
    cli('publish', trained()[1], '--score-thr', 0.3, '--out', 'theirs.pth', status=1)
    assert contents('.') == before


def test_a_second_run_leaves_the_default_folder_of_the_first(cli, trained, shapes):
    for command in ('predict', 'attention'):
        cli(command, trained()[1], shapes / 'val2017/val_0001.jpg')
    before = contents('work_dirs')
    second = [trained()[1], shapes / 'val2017/val_0002.jpg']
    assert 'work_dirs/predict-2' in cli('predict', *second)
    assert 'work_dirs/attention-2.png' in cli('attention', *second)
    after = contents('work_dirs')
    assert all(after[path] == before[path] for path in before if not path.name.startswith('.'))
    assert Path('work_dirs/predict-2/results.json') in after


def assert_drawings_are_replaced_until_edited(cfg, checkpoint, **options):
    for _ in range(2):
        mmevit.test(cfg, checkpoint, **options)
    edited = next(Path('seen').rglob('*.png'))
    edited.write_text('mine')
    with pytest.raises(mmevit.InputError, match=edited.name):
        mmevit.test(cfg, checkpoint, **options)
    assert edited.read_text() == 'mine'


@pytest.mark.integration
def test_the_show_dir_of_a_classifier(class_folders):
    config, options = classifier_config(), dict(data_root=class_folders)
    checkpoint = mmevit.train(config, no_validate=True, **options).checkpoint
    assert_drawings_are_replaced_until_edited(config, checkpoint, show_dir='seen', **options)


@pytest.mark.integration
@pytest.mark.skipif(not find_spec('mmseg'), reason='the extra `seg` is absent')
def test_the_outputs_of_a_segmenter(cli, shapes):
    classes, ade = ['circle', 'square', 'triangle', 'star'], Path('ade').absolute()
    ade.mkdir(), as_ade20k(shapes, ade, classes)
    cfg = segmenter_config('upernet_evit_small_160k_ade20k', classes)
    checkpoint = mmevit.train(cfg, data_root=ade, no_validate=True).checkpoint
    assert_drawings_are_replaced_until_edited(cfg, checkpoint, show_dir='seen', data_root=ade)

    before = contents(ade)  # mmseg names each predicted map as its label file is named
    over_the_labels = {'test_evaluator.output_dir': str(ade / 'annotations/validation')}
    with pytest.raises(mmevit.InputError, match='not replaced'):
        mmevit.test(cfg, checkpoint, data_root=ade, cfg_options=over_the_labels)
    assert contents(ade) == before

    command = ['predict', checkpoint, shapes / 'val2017/val_0001.jpg', '--out', 'o']
    cli(*command), cli(*command)
    Path('o/val_0001.labels.png').write_text('corrected')
    assert 'val_0001.labels.png' in cli(*command, status=1)


def test_a_link_to_an_input_is_that_input(cli, trained):
    cli('publish', trained()[1], '--out', 'm.pth', '--score-thr', 0.5)
    os.link('m.pth', 'same.pth')
    assert 'overwrite an input' in cli('publish', 'm.pth', '--out', 'same.pth', status=1)


@pytest.mark.parametrize('change', ['labels/train/p.txt', 'labels/train/new.txt', 'notes.md'])
def test_a_converted_dataset_that_a_person_has_worked_on_is_kept(cli, change):
    examples.voc(*'pqr', train='pq', val='r')
    command = ['convert', 'd', '--to', 'yolo', '--out', 'y', '--force']
    cli(*command), cli(*command)
    examples.write(f'y/{change}', '0 .1 .1 .1 .1')
    assert change in cli(*command, status=1)
    assert Path('y', change).read_text() == '0 .1 .1 .1 .1'


@pytest.mark.parametrize(
    ('format', 'saved'), [('yolo', 'labels/train/*.txt'), ('csv', 'results.partial.csv')]
)
def test_what_was_done_before_ctrl_c_is_saved(cli, trained, shapes, monkeypatch, format, saved):
    run, calls = Detector.run, []

    def interrupted(model, batch):
        calls.append(batch)
        if len(calls) == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return run(model, batch)

    monkeypatch.setattr(Detector, 'run', interrupted)
    shutil.copytree(shapes / 'val2017', 'new')
    with pytest.raises(SystemExit) as stop:
        cli('predict', trained()[1], 'new', '--format', format, '--out', 'o', '--score-thr', 0)
    assert stop.value.code == 130
    rows = [row for file in Path('o').glob(saved) for row in file.read_text().splitlines()]
    assert len(rows) == 2 * 10 + (format == 'csv')
