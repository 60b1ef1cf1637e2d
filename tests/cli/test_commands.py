"""The commands read their flags by type, and answer without torch where they need none."""

import inspect
import json
import shlex
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

import pytest
from mmengine.config import DictAction
from PIL import Image

import mmevit
from mmevit.cli import COMMANDS, main, parse
from mmevit.cli.signatures import arguments_of, keywords_for
from mmevit.toolkit.analysis.peers import BACKBONES
from mmevit.toolkit.datasets.formats import FORMATS
from mmevit.utils.errors import Interrupted
from mmevit.utils.parameters import LabelFormat


def options(line):
    return json.loads(json.dumps(parse(shlex.split(line)).options))  # tuples as lists


def status_of(line):
    try:
        return main(shlex.split(line))
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize(
    ('line', 'expected'),
    [
        ('fit d --size 64 32 --no-light', dict(size=[64, 32], light=False)),
        (
            'fit d --variant TINY --time 1.5 --exif apply',
            dict(variant='tiny', time=1.5, exif='apply'),
        ),
        ('predict c --out o a b --classes x y', dict(inputs=['a', 'b'], classes=['x', 'y'])),
        ('benchmark --shape 64 96 --shape 96 64', dict(shape=[[64, 96], [96, 64]])),
        ('test a --amp b', dict(config='a', checkpoint='b', amp=True)),
        ('export a --out o b', dict(config='a', checkpoint='b')),
        ('train --local_rank=1 c', dict(local_rank=1)),
        ('run s --help --out x', dict(arguments=['--help', '--out', 'x'])),
    ],
)
def test_each_kind_of_flag(line, expected):
    assert options(line).items() >= expected.items()


@pytest.mark.parametrize(
    'line',
    ['fit', 'fit d --size 64', 'fit d --epochs 0', 'fit d --exif up', 'test a b --iou-thr nan'],
)
def test_a_bad_flag(line):
    assert status_of(line) == 2


@pytest.mark.parametrize('command', COMMANDS)
def test_every_flag_has_help(command):
    assert [
        each.name for each in arguments_of(COMMANDS[command].function) if not each.description
    ] == []
    assert status_of(f'{command} --help') == 0


def test_python_takes_the_same_options_as_keywords():
    assert {'epochs', 'bit_depth'} <= set(inspect.signature(mmevit.fit).parameters)
    assert 'bit_depth: How many bits' in mmevit.fit.__doc__
    with pytest.raises(TypeError, match='epoch'):
        mmevit.fit('d', epoch=3)


def test_a_bare_resume_takes_the_newest_checkpoint():
    assert options('train c --resume')['resume'] is True


def test_cfg_options_are_read_as_mmdet_reads_them(capsys):
    words = ['--cfg-options', 'a=1', 'b=x=y', 'c=[(1,2),(3,4)]', 'd=None', 'e=1,2', 'f=true']
    words += ['--cfg-options', 'a=1e-3', 'g="[a, b]"']
    stock = ArgumentParser()
    stock.add_argument('--cfg-options', nargs='+', action=DictAction)
    ours = parse(['complexity', 'c', *words]).options
    assert ours['cfg_options'] == stock.parse_args(words).cfg_options
    for entry in ('a', 'a=[1,2'):
        assert status_of(f'complexity c --cfg-options {entry}') == 2
        assert 'is not KEY=VALUE' in capsys.readouterr().err


def test_an_absent_device_is_a_bad_flag(capsys):
    assert status_of('benchmark --device cuda:99') == 2
    assert 'no device' in capsys.readouterr().err


def test_the_choices_are_those_that_exist():
    assert keywords_for(LabelFormat)['choices'] == tuple(FORMATS)
    assert arguments_of(COMMANDS['benchmark'].function)[0].keywords['choices'] == tuple(BACKBONES)


def imports_of(*arguments, status=0):
    """The packages that a new process imports, and its other output."""
    done = subprocess.run(
        [sys.executable, '-X', 'importtime', *arguments], capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr[-2000:]
    lines = done.stderr.splitlines()
    modules = {line.split()[-1] for line in lines if line.startswith('import time:')}
    return modules, done.stdout + '\n'.join(x for x in lines if not x.startswith('import time:'))


@pytest.mark.parametrize(
    ('line', 'status', 'text'),
    [
        ('--help', 0, 'new-config'),
        ('fit --help', 0, '--from-scratch'),
        ('train c.py --epochs 3', 2, 'unrecognized arguments'),
        ('train absent.py', 1, 'absent.py does not exist'),
        ('fit absent --out o', 1, 'absent does not exist. Give the dataset'),
        ('predict absent.pth .', 1, 'absent.pth does not exist. Give a'),
        ('attention absent.pth .', 1, 'absent.pth does not exist. Give a'),
        ('configs', 0, 'evit_tiny_in1k'),
        ('check labels.json --images . --draw seen', 0, 'all its images can be used'),
        ('convert labels.json --images . --out clean.json', 0, '1 images and 1 annotations'),
    ],
)
def test_answers_without_torch(line, status, text):
    Image.new('RGB', (32, 32)).save('a.png')
    labels = dict(
        images=[dict(id=1, file_name='a.png', width=32, height=32)],
        annotations=[dict(id=1, image_id=1, category_id=1, bbox=[1, 1, 9, 9])],
        categories=[dict(id=1, name='cell')],
    )
    Path('labels.json').write_text(json.dumps(labels))
    modules, out = imports_of(
        Path(sys.executable).with_name('mmevit'), *line.split(), status=status
    )
    assert text in out
    assert 'mmevit.cli' in modules
    assert 'torch' not in modules


def test_an_interruption_is_caught_as_one_or_else_gives_the_status_of_the_shell():
    with pytest.raises(KeyboardInterrupt, match=r'^saved$') as caught:
        raise Interrupted('saved', 15)
    assert isinstance(caught.value, SystemExit)
    assert caught.value.code == 143
