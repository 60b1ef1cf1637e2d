"""A file is replaced only if the same command wrote it, and it has not changed since."""

import os
import shutil
from pathlib import Path

import pytest

from mmevit import InputError
from mmevit.utils.outputs import MANIFEST, OutputGuard, unused_path


@pytest.fixture
def ours():
    path = Path('out/caf\xe9 "1".txt')
    path.parent.mkdir()
    path.write_text('ours')
    OutputGuard('a').record(path)
    return path


def test_the_proof_moves_with_the_folder(ours):
    os.rename('out', 'moved')
    OutputGuard('a').check(Path('moved', ours.name), 'moved/new.txt', None)


@pytest.mark.parametrize('change', ['edit', 'copy', 'link', 'other command', 'damaged manifest'])
def test_any_other_file_is_kept(ours, change):
    path, command = ours, 'b' if change == 'other command' else 'a'
    if change == 'edit':
        before = path.stat()
        path.write_text('mine')
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == 'copy':
        path = Path(shutil.copy(ours, 'out/best.txt'))
    elif change == 'link':
        ours.symlink_to(ours.rename('archived.txt').absolute())
    elif change == 'damaged manifest':
        ours.with_name(MANIFEST).write_bytes(b'\xff\0[')
    with pytest.raises(InputError, match='exists and is not replaced'):
        OutputGuard(command).check(path)


def test_an_input_is_kept_even_if_it_is_ours(ours):
    with pytest.raises(InputError, match='overwrite an input'):
        OutputGuard('a', inputs=[ours.absolute(), None, 'evit-tiny']).check(ours)


def test_a_check_creates_nothing_and_finds_a_bad_folder():
    Path('empty').touch()
    OutputGuard('a').check('new/folder/file', 'empty')
    assert os.listdir() == ['empty']
    with pytest.raises(InputError, match='Cannot write in empty: it is a file'):
        OutputGuard('a').check('empty/file')
    with pytest.raises(InputError, match='it is a folder'):
        OutputGuard('a').check('..')


def test_a_default_output_gets_a_number(ours):
    assert unused_path('new') == Path('new')
    assert unused_path('out') == Path('out-2')
    os.mkdir('out-2')
    Path('out-2/a.png').touch()
    assert unused_path('out') == Path('out-3')
    assert unused_path('out-2/a.png') == Path('out-2/a-2.png')
