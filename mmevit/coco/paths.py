"""Find the file that a path in an annotation file refers to, which may be another machine's."""

import os
import posixpath
import unicodedata
from functools import cache

from ..utils.console import warn
from ..utils.errors import InputError
from .annotations import Annotations


def fold(name: str) -> str:
    """Normalize letter case and accents, in which Windows and macOS let file names differ."""
    return unicodedata.normalize('NFC', name).casefold()


def parts_of(path: str) -> list[str]:
    return [part for part in path.replace('\\', '/').split('/') if part not in ('', '.')]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ''))


def name_from(folder: str, path: str) -> str:
    """Return `path` as a COCO `file_name`: relative to `folder` if it lies in it."""
    name = path[len(os.path.join(folder, '')) :] if is_within(path, folder) else path
    return name.replace(os.sep, '/')


class PathResolver:
    """Finds paths in any letter case. It lists each folder only once."""

    def __init__(self) -> None:
        self._names_in = cache(_names_in)
        self._locate_folder = cache(self.locate)
        self._candidate_folders = cache(self._find_candidate_folders)

    def locate(self, path: str) -> str | None:
        """Return an absolute path as it is spelled on the disk, or None if it does not exist."""
        parent, name = os.path.split(path)
        if not name:
            return path
        if not (folder := self._locate_folder(parent)):
            return None
        if not (names := self._names_in(folder)):  # it may be one that cannot be listed
            return path if os.path.exists(path) else None
        found = names.get(name) or names.get(fold(name))
        return os.path.join(folder, found) if found else None

    def resolve(self, stated: str, *bases: str) -> str | None:
        """Find a path from a label file, under the first of `bases` that has it.

        Leading folders that do not exist are dropped, as they belong to another machine.
        """
        folder, name = posixpath.split(posixpath.normpath(stated.replace('\\', '/')))
        for base in bases:
            for candidate in self._candidate_folders(folder, base):
                if found := self.locate(os.path.normpath(os.path.join(candidate, name))):
                    return found
        return None

    def _find_candidate_folders(self, stated: str, base: str) -> list[str]:
        parts, folders = parts_of(stated), []
        for tail in dict.fromkeys([stated, *('/'.join(parts[i:]) for i in range(len(parts) + 1))]):
            if folder := self._locate_folder(os.path.abspath(os.path.join(base, tail))):
                folders.append(folder)
                if not os.path.isabs(tail) and not tail.startswith('..'):
                    break  # its own folder exists, so a file of that name elsewhere is another
        return folders


def _names_in(folder: str) -> dict[str, str]:
    """Map the name of each entry, and its folded name, to the entry."""
    try:
        names = sorted(os.listdir(folder))
    except (OSError, ValueError):
        return {}
    return {fold(name): name for name in names} | {name: name for name in names}


def locate_images(labels: Annotations, folder: str, resolver: PathResolver | None = None) -> None:
    """Correct each `file_name` to the path under which the image is found in `folder`."""
    resolver, base = resolver or PathResolver(), os.path.abspath(folder)
    owners: dict[str, str] = {}
    changed = 0
    for image in labels.images.values():
        name = image['file_name']
        found = resolver.resolve(name, base)
        if found and found != os.path.normpath(os.path.join(base, name)):
            image['file_name'] = name_from(base, found)
            changed += 1
        if (other := owners.setdefault(image['file_name'], name)) != name:
            raise InputError(
                f'{labels.path}: {other} and {name} would both be read from {image["file_name"]} '
                f'in {folder}. Keep the images in the folders that the file names give.'
            )
    if changed:
        warn(
            f'{labels.path}: Found {changed} images in {folder} under a shorter path, '
            'or in another letter case.'
        )
