"""The manual's links lead somewhere, and its commands exist."""

import os
import re
import shlex
import shutil

import pytest

import mmevit
from mmevit.cli import COMMANDS, parse
from tests.helpers import ROOT, mini_config

PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md')), *ROOT.glob('examples/*/README.md')]


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_and_commands(page):
    text = page.read_text()
    for path, anchor in re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r'^#+ (.*)', target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r'[^\w ]', '', t).lower().replace(' ', '-') for t in titles]
    assert all(
        (ROOT / path).exists()
        for path in re.findall(r'\b(?:configs|tools)/\w+/?\w+_\w+\.(?:py|sh)', text)
        if 'examples' not in page.parts
    )
    for block in re.findall(r'```bash\n(.*?)```', text, re.DOTALL):
        script = re.sub(r'python tools/(\w+)\.py', r'mmevit \1', block.replace('\\\n', ' '))
        for command in re.findall(r'^mmevit (.*)', script, re.MULTILINE):
            assert parse(shlex.split(command, comments=True)).command


def test_the_api_page_lists_every_command():
    text = (ROOT / 'docs/api.md').read_text()
    assert all(f'`{command}`' in text for command in COMMANDS)


def test_the_python_of_the_readme_runs(shapes):
    (code,) = re.findall(r'```python\n(.*?)```', (ROOT / 'README.md').read_text(), re.DOTALL)
    os.makedirs('data')
    os.symlink(shapes, 'data/coco')
    mini_config('.').rename('cells.py')
    shutil.copy(shapes / 'annotations/instances_val2017.json', 'val.json')
    shutil.copy(shapes / 'val2017/val_0001.jpg', 'photo.jpg')
    names = {}
    exec(code, names)
    assert os.path.exists('found.jpg')
    assert names['metrics'] == names['run'].metrics
    assert names['metrics']['coco/bbox_mAP_50'] == round(names['scores']['bbox_mAP_50'], 3)


def test_the_api_page_lists_every_public_name():
    text = (ROOT / 'docs/api.md').read_text()
    assert [name for name in mmevit.__all__ if f'`mmevit.{name}' not in text] == []
