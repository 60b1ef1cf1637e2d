"""The commands keep their released flags, and answer without torch where they need none."""

import inspect
import json
import shlex
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pytest
from mmengine.config import DictAction
from PIL import Image

import mmevit
from mmevit.analysis.peers import BACKBONES
from mmevit.cli import COMMANDS, function_of, main, parse
from mmevit.cli.signatures import keywords_for
from mmevit.data.layouts.layout import FORMATS
from mmevit.models.variants import BY_NAME
from mmevit.utils.errors import Interrupted
from mmevit.utils.parameters import VARIANT_NAMES, LabelFormat

# Every flag of release 0.1.0. After each: its words in the shell, and the values that they give.
TEXT, SWITCH, COUNT = {'a.b': 'a.b'}, {'': True}, {'3': 3, '0': ValueError, '1.5': ValueError}
PAIR = {'64 32': [64, 32], '64': ValueError, '64 0': ValueError}
SCORE = {'0': 0.0, '0.25': 0.25, '1.5': ValueError, 'nan': ValueError}


def one_of(*names):
    return {name: name for name in names} | {'other': ValueError}


def some_of(*names):
    return {' '.join(names): list(names), names[0]: [names[0]], 'other': ValueError}


SIZES = ['tiny', 'small', 'base', 'large']
VARIANT = one_of(*SIZES, *(f'evit2024-{size}' for size in SIZES)) | {'TINY': 'tiny'}
MODELS = [f'{network}-{size}' for network in ('evit', 'evit2024') for size in SIZES]
MODELS += [f'evit-small-{form}' for form in ('cp', 'plain', 'stock', 'coarse')]
MODELS += ['pvtv2-b2', 'timm-pvtv2-b2', 'swin-t', 'resnet-50']
READING = {'exif': one_of('apply', 'ignore'), 'bit-depth': COUNT}
OVERRIDES = {'cfg-options': {'a.b=1 c=[x,2]': {'a.b': 1, 'c': ['x', 2]}}}
DEVICE = {'device': {'cpu': 'cpu'}}
LAUNCHING = {
    **OVERRIDES,
    'work-dir': TEXT,
    'launcher': one_of('none', 'pytorch', 'slurm', 'mpi'),
    'local_rank': {'1': 1},
    'local-rank': {'1': 1},
}
RUNNING = {**LAUNCHING, 'data-root': TEXT, 'amp': SWITCH, 'compile': SWITCH}
RECIPE = {
    **READING,
    **dict(images=TEXT, pretrained=TEXT, variant=VARIANT, size=PAIR, epochs=COUNT, light=SWITCH),
    'detector': one_of('retinanet', 'mask_rcnn'),
}
RELEASED = {
    'demo': {'out': TEXT, 'data-only': SWITCH},
    'fit data --out out': {**RECIPE, 'from-scratch': SWITCH},
    'check annotations': dict(READING, images=TEXT, draw=TEXT),
    'convert labels --out out': dict(
        READING, images=TEXT, force=SWITCH, format=one_of('coco', 'voc', 'yolo', 'labelme', 'masks')
    ),
    'distill inputs --out out': {
        **LAUNCHING,
        **dict(variant=VARIANT, teacher=TEXT, size=COUNT, samples=COUNT, images=TEXT),
        **{'resume': SWITCH, 'amp': SWITCH, 'no-amp': {'': False}, 'bit-depth': COUNT},
    },
    'new-config --train train --val val --out out': {**RECIPE, 'val-images': TEXT, 'force': SWITCH},
    'train config': {
        **RUNNING,
        **{'resume': TEXT, 'pretrained': TEXT, 'save-every': COUNT},
        **dict.fromkeys(['sync-bn', 'auto-scale-lr', 'no-validate'], SWITCH),
    },
    'test config checkpoint': {
        **RUNNING,
        **dict.fromkeys(['out', 'coco-results', 'annotations', 'images', 'show-dir'], TEXT),
        **{'show': SWITCH, 'tta': SWITCH, 'wait-time': {'0.5': 0.5}},
    },
    'predict checkpoint inputs': {
        **READING,
        **DEVICE,
        **{'config': TEXT, 'out': TEXT, 'annotations': TEXT, 'score-thr': SCORE, 'tile': COUNT},
    },
    'eval annotations results': {'max-dets': COUNT, 'json': TEXT, 'report': TEXT, 'images': TEXT},
    'publish checkpoint --out out': {'annotations': TEXT, 'images': TEXT, 'score-thr': SCORE},
    'attention checkpoint image': {
        **READING,
        **DEVICE,
        **dict(config=TEXT, out=TEXT, point={'0 5': [0, 5]}, stage={'4': 4, '5': ValueError}),
    },
    'complexity config': dict(OVERRIDES, shape=PAIR),
    'benchmark': dict(
        DEVICE,
        models=some_of(*MODELS),
        scopes=some_of('backbone', 'detector', 'step'),
        modes=some_of('inference', 'training'),
        precisions=some_of('fp32', 'bf16'),
        shape={'64 96 --shape 96 64': [[64, 96], [96, 64]]},
        batch=COUNT,
        repeats=COUNT,
        out=TEXT,
    ),
    'export config checkpoint --out out': dict(OVERRIDES, backbone=SWITCH),
    'run script': {},
    'configs': {},
    'env': {},
}


def options(line):
    return json.loads(json.dumps(parse(shlex.split(line)).options))  # tuples as lists


def status_of(line):
    try:
        return main(shlex.split(line))
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize('line', RELEASED, ids=lambda line: line.split()[0])
def test_released_flags(line):
    for word in line.split()[1:]:  # each required value is its own name
        assert word.startswith('--') or options(line)[word] in (word, [word])
    for flag, cases in RELEASED[line].items():
        name = 'amp' if flag == 'no-amp' else flag.replace('-', '_')
        for words, expected in cases.items():
            if expected is ValueError:
                assert status_of(f'{line} --{flag} {words}') == 2
            else:
                assert options(f'{line} --{flag} {words}')[name] == expected
    assert status_of(f'{line} --no-such-flag' if line != 'run script' else 'run') == 2
    if ' ' in line:
        assert status_of(line.split()[0]) == 2


@pytest.mark.parametrize(
    ('line', 'expected'),
    [
        ('demo', dict(out='work_dirs/quickstart')),
        ('predict c a b', dict(out='work_dirs/predict', inputs=['a', 'b'])),
        ('predict c --out o a b', dict(checkpoint='c', inputs=['a', 'b'])),
        ('attention c i', dict(out='work_dirs/attention.png', stage=2)),
        ('benchmark', dict(repeats=5, modes=['inference', 'training'], out='work_dirs/benchmark')),
        ('test a --amp b', dict(config='a', checkpoint='b')),
        ('export a --out o b', dict(config='a', checkpoint='b')),
        ('train --local_rank=1 c --work w --cfg-opt a=1', dict(local_rank=1, work_dir='w')),
        ('run s --help --out x', dict(arguments=['--help', '--out', 'x'])),
    ],
)
def test_released_defaults_orders_and_abbreviations(line, expected):
    assert options(line).items() >= expected.items()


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


@pytest.mark.parametrize('command', COMMANDS)
def test_the_source_is_read_as_python_reads_it(command, capsys):
    function = function_of(command)
    module = import_module('mmevit.' + function.module.removesuffix('.py').replace('/', '.'))
    real = inspect.signature(getattr(module, function.definition.name), eval_str=True).parameters
    assert [argument.name for argument in function.arguments()] == list(real)
    for argument in function.arguments():
        assert argument.description, f'The docstring does not describe {argument.name}.'
        assert argument.keywords == keywords_for(real[argument.name].annotation)
        assert argument.default in (None, real[argument.name].default)
    assert status_of(f'{command} --help') == 0
    assert function.docstring.short_description in ' '.join(capsys.readouterr().out.split())


def test_the_choices_are_those_that_exist():
    assert keywords_for(LabelFormat)['choices'] == tuple(FORMATS)
    assert list(VARIANT_NAMES) == list(BY_NAME)
    assert function_of('benchmark').arguments()[0].keywords['choices'] == tuple(BACKBONES)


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
        ('fit absent --out o', 1, 'absent does not exist. Give a'),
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
    modules, out = imports_of('-m', 'mmevit', *line.split(), status=status)
    assert text in out
    assert 'mmevit.cli' in modules
    assert 'torch' not in modules


def test_the_installed_script_starts_without_torch():
    modules, out = imports_of(Path(sys.executable).with_name('mmevit'), '--version')
    assert out.startswith('mmevit ')
    assert 'torch' not in modules


@pytest.mark.parametrize(
    ('typed', 'argv', 'expected'),
    [
        ('python -u /bin/mmevit fit x', '/bin/mmevit fit x', True),
        ('python -m mmevit', '-m', True),
        ('python -m pytest mmevit', '-m mmevit', False),
        ('python mine.py --name mmevit', 'mine.py', False),  # it changed sys.argv
        ('python -c spawn_main --multiprocessing-fork', '/bin/mmevit train a b c d', False),
        ('', '', False),  # an embedded Python
    ],
)
def test_only_the_command_puts_off_the_import(monkeypatch, typed, argv, expected):
    monkeypatch.setattr(sys, 'orig_argv', typed.split())
    monkeypatch.setattr(sys, 'argv', argv.split())
    assert mmevit._is_the_command() == expected


def test_an_interruption_is_caught_as_one_or_else_gives_the_status_of_the_shell():
    with pytest.raises(KeyboardInterrupt, match=r'^saved$') as caught:
        raise Interrupted('saved', 15)
    assert isinstance(caught.value, SystemExit)
    assert caught.value.code == 143
