"""Tell whether a checkpoint belongs to a config's run, or to another run in the same folder.

A checkpoint's `meta['origin']` holds the path of its config file, and the path and SHA-256 of each
annotation file. The paths are relative to the work directory, so a project can be moved.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..checkpoints.stored_config import stored_config
from ..config.changes import config_changes
from ..config.locations import data_sources
from ..utils.errors import InputError
from ..utils.files import FilePath
from .logs import is_dumped_config


def origin_of(cfg: Config, work_dir: FilePath) -> dict[str, Any]:
    """Return what the checkpoints of this config's run record as their origin."""
    has_own_file = cfg.filename and not is_dumped_config(cfg.filename)
    return {
        'config': _relative(cfg.filename, work_dir) if has_own_file else None,
        'data': [(_relative(path, work_dir), _digest(path)) for path in data_sources(cfg, 'train')],
    }


def other_config_file(meta: dict[str, Any], cfg: Config, work_dir: FilePath) -> Path | None:
    """Return the checkpoint's config file, if that still exists and is not the file of `cfg`."""
    file = _config_file(meta, work_dir)
    return file if file and file.is_file() and not _is_file_of(cfg, file) else None


def difference_from(meta: dict[str, Any], cfg: Config, work_dir: FilePath) -> str | None:
    """Describe what makes the checkpoint another run's, or return None if `cfg` may resume it.

    The training data must be the same. So must the model, unless the same file was edited.
    """
    try:
        earlier = stored_config(meta, '')
    except InputError:
        return None  # there is nothing to compare
    if origin := meta.get('origin'):
        before = [(_absolute(path, work_dir), digest) for path, digest in origin['data']]
    else:
        before = [(os.path.realpath(path), None) for path in data_sources(earlier, 'train')]
    now = data_sources(cfg, 'train')
    if len(before) != len(now) or not all(map(_is_same_data, before, now)):
        return f'other training data ({", ".join(path for path, _ in before)})'
    if _is_file_of(cfg, _config_file(meta, work_dir)) or is_dumped_config(cfg.filename):
        return None
    changes = config_changes(earlier, cfg, ['model'])
    changes = [change for change in changes if change.matters and '.test_cfg' not in change.key]
    return f'another model ({changes[0]})' if changes else None


def _is_same_data(before: tuple[str, str | None], path: str) -> bool:
    """Labels may be corrected in place, or moved. With no digest, a missing path has moved."""
    old_path, digest = before
    if old_path == os.path.realpath(path):
        return True
    if digest := digest or _digest(old_path):
        return digest == _digest(path)
    return not os.path.exists(old_path)


def _config_file(meta: dict[str, Any], work_dir: FilePath) -> Path | None:
    path = (meta.get('origin') or {}).get('config')
    return Path(_absolute(path, work_dir)) if path else None


def _is_file_of(cfg: Config, file: Path | None) -> bool:
    return bool(cfg.filename) and file == Path(cfg.filename).resolve()


def _relative(path: str, work_dir: FilePath) -> str:
    with suppress(ValueError):  # on Windows, the two may be on different drives
        return os.path.relpath(os.path.realpath(path), os.path.realpath(work_dir))
    return os.path.realpath(path)


def _absolute(path: str, work_dir: FilePath) -> str:
    return os.path.realpath(os.path.join(work_dir, path))


def _digest(path: str) -> str | None:
    """Return a file's SHA-256, or None for a folder or a remote file."""
    if not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    with open(path, 'rb') as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
