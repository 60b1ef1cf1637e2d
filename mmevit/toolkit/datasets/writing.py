"""Write a whole dataset to a folder, without overwriting any file of the user's."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...coco.files import read_json
from ...coco.options import ImageOptions
from ...utils.errors import InputError
from ...utils.files import make_folder
from .dataset import Dataset
from .disjoint_splits import make_disjoint
from .files import digest
from .formats import FORMATS, label_studio
from .formats.dataset_writer import DatasetWriter
from .notes import Remark
from .split import Split

MANIFEST = '.mmevit-files.json'  # the digest of each file as it was written
WRITERS = FORMATS | {'label-studio': label_studio}


def splits_to_write(data: Dataset, format: str) -> dict[str, Split]:
    """Return the dataset's splits. Ultralytics needs a val split, so YOLO may get a drawn one."""
    splits = data.named_splits()
    if format == 'yolo' and 'train' in splits and 'val' not in splits:
        with suppress(InputError):  # too few images
            drawn = make_disjoint({'train': splits['train']}).splits
            return drawn | {name: split for name, split in splits.items() if name != 'train'}
    return splits


def write_dataset(
    splits: Mapping[str, Split], out: Path, format: str, options: ImageOptions
) -> list[Remark]:
    """Write the splits and their images, and return remarks on what the format cannot hold.

    They are written beside `out` first, so that a failure leaves an earlier conversion intact.
    """
    _check_replaceable(out)
    make_folder(out.absolute().parent)
    try:
        with tempfile.TemporaryDirectory(prefix='.mmevit', dir=out.resolve().parent) as temporary:
            new = Path(temporary, 'new')
            writer = DatasetWriter(splits, new, options)
            WRITERS[format].write(writer)
            digests = {name: digest(str(path)).hex() for name, path in _files(new).items()}
            (new / MANIFEST).write_text(json.dumps(digests))
            out.mkdir(exist_ok=True)
            for entry in out.iterdir():
                shutil.move(entry, temporary)
            for entry in new.iterdir():
                shutil.move(entry, out)
    except OSError as error:
        raise InputError(f'Cannot write {out}: {error.strerror}. Choose another folder.') from None
    return Remark.counted(writer.notes)


def check_destination(data: Dataset, out: Path) -> None:
    """Refuse a folder that lies inside the dataset, holds a part of it, or holds other files."""
    source = Path(data.source).resolve()
    if out.is_relative_to(source):
        raise InputError(f'{out} lies inside {source}, which is never written to. Choose another.')
    folders = {Path(folder).resolve() for folder in set(map(os.path.dirname, data.files()))}
    if out.exists() and any(folder.is_relative_to(out) for folder in folders):
        raise InputError(f'Writing {out} would overwrite an input. Choose another name.')
    _check_replaceable(out)


def _check_replaceable(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f'{out} is a file. Give the name of a folder.')
    written = read_json(out / MANIFEST) if (out / MANIFEST).is_file() else {}
    for name, path in _files(out).items():
        if name not in written or path.is_symlink() or written[name] != digest(str(path)).hex():
            cause = 'has changed since it was written' if name in written else 'no conversion wrote'
            raise InputError(
                f'{out} holds {name}, which {cause}, so it is not replaced. Choose another folder.'
            )


def _files(folder: Path) -> dict[str, Path]:
    paths = [path for path in folder.rglob('*') if path.is_symlink() or not path.is_dir()]
    files = {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path for name, path in files.items() if path.name not in (MANIFEST, '.DS_Store')}
