"""Two fixes to mmpretrain 1.2.

It takes a notebook's `.ipynb_checkpoints` for a class, and macOS's `._a.jpg` for a picture.

It imports its vision-language models whenever transformers is installed. They subclass classes
that transformers has since moved, so the import fails and takes every classifier with it.
"""

from importlib import metadata
from importlib.util import find_spec
from pathlib import PurePath
from typing import Any

from mmpretrain.datasets import CustomDataset, custom
from mmpretrain.utils import dependency
from packaging.version import Version

FIRST_BROKEN = Version('4.57')  # `apply_chunking_to_forward` left `modeling_utils`

_stock_find_folders, _stock_is_valid_file = custom.find_folders, CustomDataset.is_valid_file


def _find_folders(*args: Any, **options: Any) -> tuple[list[str], dict[str, int]]:
    folders = [name for name in _stock_find_folders(*args, **options)[0] if name[0] != '.']
    return folders, {name: label for label, name in enumerate(folders)}


def _is_valid_file(dataset: CustomDataset, filename: str) -> bool:
    is_hidden = any(part.startswith('.') for part in PurePath(filename).parts)
    return not is_hidden and _stock_is_valid_file(dataset, filename)


def install() -> None:
    custom.find_folders, CustomDataset.is_valid_file = _find_folders, _is_valid_file
    if find_spec('transformers') and Version(metadata.version('transformers')) >= FIRST_BROKEN:
        dependency.WITH_MULTIMODAL = False
