"""Write a whole dataset, with its images and splits, as each format's own tool opens it."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...coco.files import read_json
from ...coco.notes import Remark
from ...coco.options import ImageOptions
from ...utils.errors import InputError
from ...utils.files import make_folder
from .files import digest
from .formats import FORMATS, label_studio
from .formats.set_writer import SetWriter
from .split import Split

MANIFEST = '.mmevit-files.json'  # the digest of each file as it was written
WRITERS = FORMATS | {'label-studio': label_studio}


def write_set(
    splits: Mapping[str, Split], out: Path, format: str, pictures: ImageOptions
) -> list[Remark]:
    """Replaces an earlier one. It is written beside it first, so a failure leaves no half.

    Returns what the format cannot hold.
    """
    check_replaceable(out)
    make_folder(out.absolute().parent)
    try:
        with tempfile.TemporaryDirectory(prefix='.mmevit', dir=out.resolve().parent) as partial:
            writer = SetWriter(splits, Path(partial, 'set'), pictures)
            WRITERS[format].write(writer)
            Path(partial, 'set', MANIFEST).write_text(json.dumps(_digests(Path(partial, 'set'))))
            out.mkdir(exist_ok=True)
            for entry in out.iterdir():
                shutil.move(entry, partial)
            for entry in Path(partial, 'set').iterdir():
                shutil.move(entry, out)
    except OSError as error:
        raise InputError(f'Cannot write {out}: {error.strerror}. Choose another folder.') from None
    return [Remark(note, count) for note, count in (+writer.notes).items()]


def check_replaceable(out: Path) -> None:
    """Refuses a folder with any file that a person has put there or corrected."""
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


def _digests(folder: Path) -> dict[str, str]:
    return {name: digest(str(path)).hex() for name, path in _files(folder).items()}
