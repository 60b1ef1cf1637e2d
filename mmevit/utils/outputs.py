"""Keep commands from overwriting the user's files.

A command replaces a file only if that same command wrote it and it has not changed since. The
proof is the file's SHA-256, which is listed in a hidden file in the same folder.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from .errors import InputError
from .files import FilePath, check_writable, explaining_writes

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
