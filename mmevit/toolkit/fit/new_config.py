"""Write the files of `new-config`."""

from collections.abc import Mapping
from pathlib import Path

from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.files import FilePath, write_text
from ...utils.outputs import OutputGuard
from ..datasets.formats.coco import write_coco
from ..datasets.split import Split
from .child_config import child_config
from .recipe import Recipe


def check_config_path(out: FilePath, force: bool, guard: OutputGuard) -> None:
    if Path(out).suffix != '.py':
        raise InputError(f'A config is a Python file, so {out} must end in .py.')
    _check_is_free(Path(out), force, guard)


def write_config(
    out: FilePath, recipe: Recipe, splits: Mapping[str, Split], force: bool, guard: OutputGuard
) -> None:
    """Training reads COCO files, so other labels are converted to such files beside the config."""
    out = Path(out)
    labels = {name: splits[name].labels for name in ('train', 'val')}
    converted = {
        name: out.with_suffix(f'.{name}.json') for name in labels if not labels[name].is_whole_file
    }
    for file in converted.values():
        _check_is_free(file, force, guard)
    files = [converted.get(name, labels[name].path) for name in labels]
    text = child_config(splits, files, recipe)
    for name, file in converted.items():
        write_coco(labels[name], file)
        guard.record(file)
        inform(f'Converted the {name} labels of {labels[name].path} to {file}.')
    write_text(out, text)
    guard.record(out)


def _check_is_free(path: Path, force: bool, guard: OutputGuard) -> None:
    if path.exists() and not force:
        raise InputError(f'{path} exists. Choose another name, or pass --force.')
    guard.check(path)
