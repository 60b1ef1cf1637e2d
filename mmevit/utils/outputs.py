"""Keep commands from overwriting the user's files.

A command replaces a file only if that same command wrote it and it has not changed since. The
proof is the file's SHA-256, which is listed in a hidden file in the same folder.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .files import FilePath, check_writable, explaining_writes, make_folder

MANIFEST = '.mmevit-outputs'  # one JSON line for each write: [command, file name, SHA-256]


class OutputGuard:
    """The outputs of one command. Call `check` before the work, and `record` after each write.

    Args:
        command: The name under which files are recorded, such as 'export'.
        inputs: The files that the command reads. They are never replaced, whoever wrote them.
    """

    def __init__(self, command: str, inputs: Iterable[FilePath | None] = ()) -> None:
        self.command = command
        self._inputs = {_identity(path) for path in inputs if path and os.path.exists(path)}
        self._manifests: dict[Path, set[str]] = {}

    def check(self, *paths: FilePath | None) -> None:
        """Raise an InputError unless every path may be written. None is skipped."""
        files = [Path(path) for path in paths if path]
        for folder in {file.parent for file in files}:
            check_writable(folder)
        for file in files:
            if file.is_dir():
                raise InputError(f'Cannot write {file}: it is a folder. Give the name of a file.')
            if file.exists() and _identity(file) in self._inputs:
                raise InputError(f'Writing {file} would overwrite an input. Choose another name.')
            if not self.can_replace(file):
                raise InputError(
                    f'{file} exists and is not replaced: `mmevit {self.command}` did not write it, '
                    'or it has changed since. Choose another output path, or remove the file.'
                )

    def can_replace(self, path: FilePath) -> bool:
        """Whether the file is absent, empty (as from `mktemp`), or as this command wrote it."""
        file = Path(path)
        if not os.path.lexists(file):
            return True
        if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
            return False
        if not file.stat().st_size:
            return True
        manifest = self._manifest(file.parent)
        return bool(manifest) and self._entry(file) in manifest

    def record(self, *paths: FilePath | None) -> None:
        """Note that the command has written these files, so that a rerun may replace them."""
        for file in (Path(path) for path in paths if path):
            entry, entries = self._entry(file), self._manifest(file.parent)
            if entry not in entries:
                entries.add(entry)
                # Appending needs no lock, and keeps the entries of a run that is killed.
                manifest = file.with_name(MANIFEST)
                with explaining_writes(manifest), manifest.open('a', encoding='ascii') as lines:
                    lines.write(f'{entry}\n')

    def _entry(self, file: Path) -> str:
        digest = hashlib.sha256()
        with file.open('rb') as content:
            while block := content.read(2**20):
                digest.update(block)
        return json.dumps([self.command, file.name, digest.hexdigest()])

    def _manifest(self, folder: Path) -> set[str]:
        if folder not in self._manifests:
            file = folder / MANIFEST
            text = file.read_text('ascii', errors='replace') if file.is_file() else ''
            self._manifests[folder] = set(text.splitlines())
        return self._manifests[folder]


def _identity(path: FilePath) -> tuple[int, int]:
    """Return what all the names and links of one file have in common."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def unused_path(path: FilePath) -> Path:
    """Return the first of NAME, NAME-2, NAME-3... that does not exist."""
    first = candidate = Path(path)
    number = 1
    while os.path.lexists(candidate):
        number += 1
        candidate = first.with_stem(f'{first.stem}-{number}')
    return candidate


# The rest goes once every command uses OutputGuard.
ENDS = 2**22  # bytes at each end of a file, in which it shows its kind
STAMP = 'Written by mmevit'


class Kind(NamedTuple):
    """A kind of output, known by its content, and so also on another machine."""

    noun: str
    mark: bytes  # a regular expression


ANYTHING = Kind('output', rb'')  # under a name that only we give, such as NAME.drawn.jpg
NOTHING = Kind('output', rb'(?!)')
BENCHMARK = Kind('benchmark', rb'\A\{\s*"machine": ')
CHART = Kind('chart', STAMP.encode())
COCO_LABELS = Kind('conversion', rb'\A\{"mmevit": ')
COCO_RESULTS = Kind('file of results', rb'\A\[(\]|\{"image_id": [^,]+, "bbox": )')
CONFIG = Kind('config of `new-config`', rb'\A# ' + STAMP.encode())
DISTILLED = Kind('distillation', rb'\x0c\0\0\0distillation|\\"distillation\\"')
DUMP = Kind('dump of predictions', rb'(?s)\A\x80.*pred_(instances|label|score|sem_seg)')
ONNX = Kind('export', rb'\x0a(\x0dchannel_order|\x0cagnostic_nms)\x12')
PREDICTIONS = Kind('prediction', rb'\A\[(\]|\{"image_id": .{0,99999}?"category_name": )')
PUBLISHED = Kind('published model', rb'X\x09\0\0\0score_thr')  # a key of its own in the pickle
REPORT = Kind('report', rb'<footer>Made by mmevit|\A\{\s*"mmevit_report"')
SCORES = Kind('file of scores', rb'\A\{\s*"bbox_mAP": ')
TABLE = Kind('table', rb'\A\xef\xbb\xbffile,frame,class,score,')


class Outputs:
    """Knows a command's inputs. Claim each output before the work begins."""

    def __init__(self, *inputs: FilePath | None) -> None:
        self.inputs: list[str] = []
        self.add_inputs(inputs)

    def add_inputs(self, inputs: Iterable[FilePath | None]) -> None:
        self.inputs += [os.fspath(path) for path in inputs if path]

    def claim(self, path: FilePath, kind: Kind) -> None:
        """Check it, and make sure that its folder can be written."""
        self.check(path, kind)
        make_folder(Path(path).parent)

    def check(self, path: FilePath, kind: Kind) -> None:
        if os.path.isdir(path):
            raise InputError(f'Cannot write {path}: it is a folder. Give the name of a file.')
        if not os.path.exists(path):
            return
        if any(os.path.exists(each) and os.path.samefile(each, path) for each in self.inputs):
            raise InputError(f'Writing {path} would overwrite an input. Choose another name.')
        if not is_of_kind(path, kind):
            raise InputError(
                f'{path} exists, and is no earlier {kind.noun} of this command, so it is not '
                'replaced. Choose another name, or remove it.'
            )


def is_of_kind(path: FilePath, kind: Kind) -> bool:
    """An empty file, as `mktemp` makes one, is of every kind."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, 'rb') as file:
        start = file.read(ENDS)
        file.seek(max(file.seek(0, os.SEEK_END) - ENDS, len(start)))
        return not start or bool(re.search(kind.mark, start + file.read()))
