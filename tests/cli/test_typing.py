"""A type checker sees the real signatures of the public API."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT

CALLS = {  # each call, and an argument of it
    "mmevit.fit('data', {}=3)": 'epochs',
    "mmevit.train('c.py', {}='run')": 'work_dir',
    "mmevit.test('c.py', 'm.pth', {}='seen')": 'show_dir',
    "mmevit.evaluate('a.json', 'r.json', {}=10)": 'max_dets',
    "mmevit.distill('images', 'w.pth', {}=100)": 'samples',
    "mmevit.load('m.pth', {}='cpu')": 'device',
    "model('a.jpg', {}=0.5).boxes": 'score_thr',
    "model(['a.jpg'], {}=0.5)[0].names": 'iou_thr',
    "model.stream('a.mp4', {}=['cat'])": 'classes',
    "model.evaluate('data', {}=True)": 'agnostic_nms',
}


def test_mypy_finds_each_misspelt_argument_and_nothing_else():
    pytest.importorskip('mypy')
    lines = ['import mmevit', "model = mmevit.load('m.pth')"]
    lines += [call.format(name) for call, name in CALLS.items()]
    lines += [call.format(name[:-1]) for call, name in CALLS.items()]
    Path('script.py').write_text('\n'.join(lines))
    # Analyzing torch and numpy would take a minute.
    flags = ['--no-site-packages', '--ignore-missing-imports', '--follow-imports=silent']
    done = subprocess.run(
        [sys.executable, '-m', 'mypy', *flags, '--cache-dir', os.devnull, 'script.py'],
        env=os.environ | {'MYPYPATH': str(ROOT)},
        capture_output=True,
        text=True,
    )
    errors = re.findall(r'error: (.*?)(?: for .*)?$', done.stdout, re.MULTILINE)
    assert errors == [f'Unexpected keyword argument "{name[:-1]}"' for name in CALLS.values()]
    assert done.returncode == 1
