"""The manual's links lead somewhere, its commands parse, and its examples run."""

import json
import os
import re
import shlex
import shutil
from glob import glob
from pathlib import Path

import cv2
import pytest

import mmevit
from mmevit.cli import COMMANDS, parse
from mmevit.compat.singletons import separate_singletons
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.config.names import config_names
from mmevit.models.variants import VARIANTS
from tests.helpers import ROOT, mini_config

README = ROOT / 'README.md'
PAGES = [README, *sorted(ROOT.glob('docs/*.md'))]
PROJECTS = list(ROOT.glob('examples/*/README.md'))  # .ci/check_wheel runs these
QUICK = {'check', 'convert', 'predict', 'eval', 'publish', 'attention', 'test', 'configs', 'env'}
INPUTS = ('checkpoint', 'config', 'annotations', 'labels', 'results', 'images', 'image', 'inputs')


def blocks(page, language):
    return re.findall(rf'```{language}\n(.*?)```', page.read_text(), re.DOTALL)


def commands(page):
    """The arguments of each `mmevit` command on the page, or of the script that stands for it."""
    script = ''.join(blocks(page, 'bash')).replace('\\\n', ' ')
    script = re.sub(r'python tools/(train|test)\.py', r'mmevit \1', script)
    script = re.sub(r'.*tools/dist_(\w+)\.sh (.*?) \d+\b', r'mmevit \1 \2', script)
    script = script.replace('CONFIG', 'CONFIG.py')
    return [shlex.split(line, comments=True) for line in re.findall(r'^mmevit (.*)', script, re.M)]


def quick_commands(page):
    full_size = {Path(name).stem for name in config_names()}
    for arguments in commands(page):
        if arguments[0] in QUICK and not full_size & {Path(word).stem for word in arguments}:
            yield arguments


def pages(where):
    return pytest.mark.parametrize('page', where, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def supply(trained, shapes):
    """`supply(path, role)` puts a stand-in where the reader would have a file of their own."""
    shutil.copytree(shapes, 'data/coco')
    labels, images = shapes / 'annotations/instances_val2017.json', shapes / 'val2017'

    def supply(path, role=''):
        if glob(path):
            return
        path = Path(path.replace('*', ''))
        path.parent.mkdir(parents=True, exist_ok=True)
        if role == 'checkpoint' or path.suffix == '.pth':
            shutil.copy(trained()[1], path)
        elif path.suffix == '.py':
            mini_config('.').rename(path)
        elif role == 'results':
            found = [a | {'score': 0.9} for a in json.loads(labels.read_text())['annotations']]
            path.write_text(json.dumps(found))
        elif path.suffix == '.json':
            shutil.copy(labels, path)
        elif path.suffix in ('.jpg', '.png', '.tif'):
            cv2.imwrite(str(path), cv2.imread(str(images / 'val_0001.jpg')))
        elif path.suffix == '.mp4':
            video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*'mp4v'), 5, (128, 128))
            video.write(cv2.imread(str(images / 'val_0001.jpg')))
            video.release()
        else:
            assert not path.suffix, f'This test has no stand-in for {path}.'
            shutil.copytree(shapes if role in ('annotations', 'labels') else images, path)
            if role == 'labels':
                shutil.copytree(images, path / 'test2017')
                shutil.copy(labels, path / 'annotations/instances_test2017.json')

    return supply


@pages(PAGES + PROJECTS)
def test_links_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r'^#+ (.*)', target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r'[^\w -]', '', t).lower().replace(' ', '-') for t in titles]
    if page not in PROJECTS:
        paths = re.findall(r'\b(?:configs|tools)/[\w/-]+\.(?:py|sh)', text)
        assert [path for path in paths if not (ROOT / path).exists()] == []


@pages([page for page in PAGES + PROJECTS if commands(page)])
def test_commands_parse(page):
    for arguments in commands(page):
        try:
            assert parse(arguments).command == arguments[0]
        except SystemExit as stop:
            assert stop.code == 0, arguments  # --help


@pages([page for page in PAGES if any(quick_commands(page))])
def test_quick_commands_run(page, cli, supply):
    for arguments in quick_commands(page):
        options = parse(arguments).options
        if arguments[0] == 'test' and options['config'].endswith(('.pth', '.onnx')):  # MODEL DATA
            options['labels'], options['checkpoint'] = options['checkpoint'], options.pop('config')
        for role in options.keys() & INPUTS:
            for path in options[role] if role == 'inputs' else [options[role]]:
                supply(path, role)
        assert cli(*(path for word in arguments for path in glob(word) or [word]))


# tests/toolkit/export runs the example of deployment.md, on a file that it has exported anyway.
@pages([page for page in PAGES[1:] if blocks(page, 'python') and page.stem != 'deployment'])
def test_python_runs(page, supply, monkeypatch):
    names, config_path = {}, mmevit.config_path
    monkeypatch.setattr(
        mmevit, 'config_path', lambda n: str(mini_config('.')) if 'demo' in n else config_path(n)
    )
    for code in blocks(page, 'python'):
        for path in re.findall(r"(?<!save\()'([\w/.-]+\.(?:pth|jpg|png|tif))'", code):
            supply(path)
        if not re.search(r'^_base_ = ', code, re.MULTILINE):
            with separate_singletons():
                exec(code, names)
            continue
        for base in re.findall(r"^_base_ = '(\w+\.py)'", code, re.MULTILINE):
            supply(base)
        Path('example.py').write_text(code)
        assert build_model(load_config('example.py')).backbone


def test_the_backbone_prints_what_the_manual_shows(capsys):
    page = ROOT / 'docs/downstream.md'
    code, output = re.search(
        r'```python\n(import torch.*?)```\s+```text\n(.*?)```', page.read_text(), re.DOTALL
    ).groups()
    exec(code, {})
    assert capsys.readouterr().out.endswith(output)


def test_the_python_of_the_readme_runs(trained, shapes):
    """On stand-ins for what the commands above it make."""
    assert ['fit', 'BCCD_Dataset'] in commands(README)
    shutil.copytree(shapes, 'BCCD_Dataset')
    for file, source in (
        ('work_dirs/BCCD_Dataset/model.pth', trained()[1]),
        ('BCCD_Dataset/BCCD/JPEGImages/BloodImage_00007.jpg', shapes / 'val2017/val_0001.jpg'),
    ):
        os.makedirs(os.path.dirname(file))
        shutil.copy(source, file)
    for code in blocks(README, 'python'):
        exec(code, {})  # .ci/check_wheel trains the one that is a config
    assert os.path.exists('found.jpg')


def test_the_widths_in_the_manual_are_the_backbone_s():
    text = (ROOT / 'docs/downstream.md').read_text()
    assert all(str(list(arch.widths)) in text for arch in VARIANTS['EViT'].values())


def test_the_api_page_lists_every_command_and_public_name():
    text = (ROOT / 'docs/api.md').read_text()
    assert [command for command in COMMANDS if f'`{command}`' not in text] == []
    assert [name for name in mmevit.__all__ if f'`mmevit.{name}' not in text] == []
