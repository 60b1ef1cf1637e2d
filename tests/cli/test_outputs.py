"""No command destroys a file that it did not write, and each replaces its own."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from mmevit.toolkit.inference.detector import Detector
from tests.toolkit.datasets import examples

COMMANDS = {
    'scores.json': 'eval {labels} found.json --json scores.json',
    'r.html': 'test {model} {shapes} --report r.html',
    'm.pth': 'publish {model} --out m.pth --score-thr 0.5',
    'c.json': 'convert {labels} --out c.json --force',
    'c.py': 'new-config --train {shapes} --out c.py --force',
    'o/results.json': 'predict {model} {picture} --out o',
    'o/results.csv': 'predict {model} {picture} --out o --format csv',
    'a.jpg': 'attention {model} {picture} --out a.jpg',
    'a.png': 'attention {model} {picture} --out a.png',
    'p.bbox.json': 'test {config} {model} --data-root {shapes} --coco-results p',
    'p.pkl': 'test {config} {model} --data-root {shapes} --out p.pkl',
    'o/benchmark.json': 'benchmark --files {model} --pictures {picture} --repeats 1 --out o',
}
ONLY_REFUSED = {  # a run of these takes long
    'm.onnx': 'export {model} --out m.onnx',
    'w.pth': 'distill {picture} --out w.pth',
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
    places = dict(labels=labels, shapes=shapes, picture=shapes / 'val2017/val_0001.jpg')
    words = (COMMANDS | ONLY_REFUSED)[output].split()
    command = [word.format(config=config, model=model, **places) for word in words]

    Path(output).parent.mkdir(parents=True, exist_ok=True)
    is_weights = output.endswith('.pth')
    theirs = model.read_bytes() if is_weights else examples.coco_text(['a.jpg']).encode()
    Path(output).write_bytes(theirs)
    assert Path(output).name in cli(*command, status=1)
    assert Path(output).read_bytes() == theirs
    if output in COMMANDS:
        os.remove(output)
        cli(*command), cli(*command)


def test_a_link_to_an_input_is_that_input(cli, trained):
    cli('publish', trained()[1], '--out', 'm.pth', '--score-thr', 0.5)
    os.link('m.pth', 'same.pth')
    assert 'overwrite an input' in cli('publish', 'm.pth', '--out', 'same.pth', status=1)


@pytest.mark.parametrize('change', ['labels/train/p.txt', 'labels/train/new.txt', 'notes.md'])
def test_a_converted_set_that_a_person_has_worked_on_is_kept(cli, change):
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
