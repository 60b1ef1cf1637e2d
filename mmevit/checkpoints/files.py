"""Read checkpoint files safely.

mmengine 0.10 calls `torch.load` with its defaults: before torch 2.6 that runs code from the file,
and from 2.6 on it refuses mmengine's own checkpoints.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from unittest import mock
from urllib.parse import urlparse

import safetensors.torch
import torch
from filelock import FileLock
from mmengine.fileio import get
from mmengine.runner import CheckpointLoader, checkpoint

from ..compat import safe_pickle
from ..utils.errors import InputError
from ..utils.files import make_folder

HEADER_LIMIT = 10**8  # bytes, as in safetensors


class DamagedCheckpoint(InputError):
    """The file is truncated, corrupted, or no checkpoint at all."""


def load_from_local(filename: str, map_location: Any = 'cpu') -> Any:
    path = Path(filename).expanduser()
    if not path.is_file():
        cause = 'is a folder' if path.is_dir() else 'does not exist'
        raise InputError(f'The checkpoint {filename} {cause}. Give the path of a checkpoint file.')
    with path.open('rb') as file:
        return _read(file, filename)


def load_from_url(url: str, map_location: Any = 'cpu') -> Any:
    folder = Path(torch.hub.get_dir(), 'checkpoints')
    name = Path(urlparse(url).path).name or 'checkpoint'
    make_folder(folder)
    with FileLock(folder / f'{name}.lock'):  # one rank downloads, and the others wait for it
        path = _cached_file(folder / name, url)
    try:
        with path.open('rb') as file:
            return _read(file, url)
    except DamagedCheckpoint:
        path.unlink(missing_ok=True)  # so that the next run downloads it again
        raise


def _cached_file(path: Path, url: str) -> Path:
    """Download to torch's cache, under another name if a different URL has taken this one."""
    source = path.with_name(f'{path.name}.source')
    digest = hashlib.sha256(url.encode()).hexdigest()[:8]
    if path.exists() and source.exists() and source.read_text() != digest:
        return _cached_file(path.with_name(f'{digest}-{path.name}'), url)
    if not path.exists():
        try:
            torch.hub.download_url_to_file(url, str(path))
        except OSError as error:
            raise InputError(
                f'Cannot download {url} ({error}). Check the URL, or give a local file.'
            ) from None
        source.write_text(digest)
    return path


def load_from_bucket(url: str, map_location: Any = 'cpu') -> Any:
    return _read(io.BytesIO(get(url)), url)


def _read(file: IO[bytes], name: str) -> Any:
    start, is_intact = file.read(64), False
    file.seek(0)
    try:
        if start[8:10] == b'{"':  # a header's length, then its JSON
            record, state = safetensors_record(file), safetensors.torch.load(file.read())
            meta = record.pop('meta', {}) | {'mmevit': record}
            return {'state_dict': state, 'meta': meta} if record else state
        if start.startswith(b'PK'):
            _check_archive(file)
            is_intact = True
        return torch.load(file, 'cpu', pickle_module=safe_pickle, weights_only=False)
    except safe_pickle.ForbiddenObject as error:
        if start.startswith((b'PK', b'\x80')):  # plain text can read as a pickle by chance
            raise InputError(
                f'{name} holds {error}, which is not plain data. Loading it could run code, so '
                'mmevit refuses. Ask its author for a state dict or a safetensors file. In '
                'Python, you can allow a class with torch.serialization.add_safe_globals.'
            ) from None
        raise _damaged(name, start, error) from None
    except MemoryError:
        raise
    except Exception as error:  # damaged bytes fail with errors of every type
        if is_intact:
            raise InputError(
                f'{name} is intact, but this torch cannot load it ({error}). Upgrade torch, or '
                'ask its author for a state dict or a safetensors file.'
            ) from None
        raise _damaged(name, start, error) from None


def safetensors_record(file: IO[bytes]) -> dict[str, Any]:
    """Return mmevit's record in the header. The library reads headers only from a path."""
    header = json.loads(file.read(min(int.from_bytes(file.read(8), 'little'), HEADER_LIMIT)))
    file.seek(0)
    text = header.get('__metadata__', {}).get('mmevit', '{}')
    return json.loads(text, object_hook=_with_tuples)


def _with_tuples(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(x) if isinstance(x, list) else x for key, x in entries.items()}


def _check_archive(file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as archive:
        if any(name.endswith('/constants.pkl') for name in archive.namelist()):
            raise safe_pickle.ForbiddenObject('a TorchScript program')
        # torch reads altered tensor bytes without complaint. It can also save with no checksums.
        if any(entry.CRC for entry in archive.infolist()) and (entry := archive.testzip()):
            raise zipfile.BadZipFile(f'wrong checksum for {entry}')
    file.seek(0)


def _damaged(name: str, start: bytes, error: Exception) -> DamagedCheckpoint:
    if not start:
        cause = 'is empty'
    elif start.lstrip(b'\xef\xbb\xbf \t\r\n').startswith(b'<'):
        cause = 'is an HTML page, not a checkpoint: the download fetched the page around the file'
    elif start.startswith(b'version https://git-lfs'):
        cause = 'is a Git LFS pointer, not the checkpoint itself'
    else:
        cause = f'is truncated, damaged or not a checkpoint ({error})'
    return DamagedCheckpoint(f'{name} {cause}. Download or copy it again.')


def read_checkpoint(name: str) -> Any:
    """Read a checkpoint onto the CPU, from a path or any URL that mmengine knows."""
    if name.startswith(('http://', 'https://')):
        return load_from_url(name)
    if '://' not in name:
        return load_from_local(name)
    with restricted_loading():
        return CheckpointLoader.load_checkpoint(name, 'cpu', logger='silent')


@contextmanager
def restricted_loading() -> Iterator[None]:
    """Inside the block, mmengine's own loaders accept only plain data."""
    ours = {'': load_from_local, 'http://': load_from_url, 'https://': load_from_url}
    ours |= dict.fromkeys([r'(\S+\:)?s3://', r'(\S+\:)?petrel://'], load_from_bucket)
    with (
        mock.patch.dict(CheckpointLoader._schemes, ours),  # noqa: SLF001
        # torchvision:// and open-mmlab:// names call this function, not the scheme.
        mock.patch.object(checkpoint, 'load_from_http', load_from_url),
    ):
        yield
