"""List the files of a dataset, and read its text files."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...coco.files import read_bytes
from ...coco.images import EXTENSIONS
from ...coco.paths import PathResolver, fold, is_within
from ...utils.errors import InputError

OUR_DRAWINGS = ('.drawn.jpg', '.drawn.mp4', '.drawn.partial.mp4', '.labels.png')
SUFFIXES = {*EXTENSIONS, '.json', '.txt', '.xml'}  # any other dot is part of the name


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def without_suffix(path: str) -> str:
    start, suffix = os.path.splitext(path)
    return start if suffix.lower() in SUFFIXES else path


def stem_of(path: str) -> str:
    """Return the file's name without its suffix, in lower case."""
    return fold(without_suffix(os.path.basename(path)))


def with_suffix(files: Iterable[str], *suffixes: str) -> list[str]:
    return [file for file in files if suffix_of(file) in suffixes]


def common_folder(files: Iterable[str]) -> str:
    """Return the deepest folder that holds all the files."""
    return os.path.commonpath(list(set(map(os.path.dirname, files))))


def real_paths(paths: Iterable[str]) -> list[str]:
    """Resolve symbolic links, so that two paths of one file compare equal."""
    real_folder = cache(os.path.realpath)
    return [
        os.path.realpath(path)
        if os.path.islink(path)
        else os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path))
        for path in paths
    ]


class Listing(NamedTuple):
    """The sorted paths in one folder."""

    files: list[str]
    folders: list[str]


class FileIndex(PathResolver):
    """Lists each folder once. Hidden files and mmevit's own drawings are left out."""

    def __init__(self) -> None:
        super().__init__()
        self.listing = cache(self._listing)
        self.below = cache(self._below)
        self.unreadable: set[str] = set()

    def _listing(self, folder: str) -> Listing:
        files, folders = [], []
        try:
            for entry in list(os.scandir(folder)):
                if entry.name.startswith('.') or entry.name.endswith(OUR_DRAWINGS):
                    continue
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    folders.append(entry.path)
                elif entry.is_symlink() or entry.is_file():
                    files.append(entry.path)
        except (OSError, ValueError):
            return Listing([], [])
        return Listing(sorted(files), sorted(folders))

    def _below(self, top: str) -> list[str]:
        """Return the files at any depth. A link is followed once, unless it leads upwards."""
        files, followed, waiting = [], set(), [(top, os.path.realpath(top))]
        while waiting:
            folder, real = waiting.pop()
            files += self.listing(folder).files
            if not os.access(folder, os.R_OK):
                self.unreadable.add(folder)
            for child in self.listing(folder).folders:
                place = target = os.path.join(real, os.path.basename(child))
                if os.path.islink(child):
                    target = os.path.realpath(child)
                    if place in followed or is_within(real, target) or is_within(top, target):
                        continue
                    followed.add(place)
                waiting.append((child, target))
        return sorted(files, key=lambda file: file.split(os.sep))


def read_text(path: str) -> str:
    try:
        return read_bytes(path).decode('utf-8-sig')
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.') from None


def read_start(path: str, length: int = 20_000) -> str:
    """Return the ASCII characters at the start of a file, which are enough to tell its format."""
    try:
        with open(path, 'rb') as file:
            return file.read(length).decode('ascii', 'ignore').replace('\0', '')
    except OSError:
        return ''


def read_rows(path: str) -> list[str]:
    """Return the lines that are not blank, stripped."""
    return [row for row in map(str.strip, read_text(path).splitlines()) if row]


def digest(path: str | os.PathLike) -> bytes:
    return hashlib.blake2b(Path(path).read_bytes(), digest_size=16).digest()
