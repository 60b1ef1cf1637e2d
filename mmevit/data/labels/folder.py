"""The files of a labelled folder, and which picture each label file is for."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from ...utils.errors import InputError, first_few
from ..images import EXTENSIONS

MASK_FOLDERS = ('segmentationclass', 'segmentationobject')


def files_below(folder: Path) -> list[Path]:
    """Without hidden files and folders, such as macOS's copies and `.git`."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [  # a link to a folder above would never end
            name
            for name in folders
            if name[0] != '.' and not real.is_relative_to(Path(parent, name).resolve())
        ]
        found += [Path(parent, name) for name in names if name[0] != '.']
    return sorted(found)


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


def stem_of(name: str) -> str:
    """For comparing: a picture's name without its folders, its ending and its letter case."""
    path = PureWindowsPath(name)  # which takes both separators
    return (path.stem if path.suffix.lower() in EXTENSIONS else path.name).casefold()


class Pictures:
    """The pictures below a folder."""

    def __init__(self, folder: Path, leave_out: Iterable[Path] = ()) -> None:
        self.folder = folder
        others = set(leave_out)
        self.paths = [
            path
            for path in with_suffix(files_below(folder), *EXTENSIONS)
            if path not in others and path.parent.name.lower() not in MASK_FOLDERS
        ]
        self._by_stem = defaultdict(list)
        for path in self.paths:
            self._by_stem[path.stem.casefold()].append(path)

    def find(self, label_file: Path, stated: str = '') -> Path | None:
        """The label file's own name comes first: the name inside it goes stale on renaming."""
        stems = (label_file.stem.casefold(), stem_of(label_file.stem), stem_of(stated))
        candidates = next(filter(None, map(self._by_stem.get, stems)), [])

        def nearness(path: Path) -> tuple[int, bool]:
            shared = Counter(path.parent.parts) & Counter(label_file.parent.parts)
            return shared.total(), path.name == PureWindowsPath(stated).name

        best = [path for path in candidates if nearness(path) == max(map(nearness, candidates))]
        if len(best) > 1:
            raise InputError(
                f'{label_file} could be for any of {first_few(best)}. Remove the copies, or give '
                '--images the one folder that was labelled.'
            )
        return best[0] if best else None
