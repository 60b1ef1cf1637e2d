"""Write a config for a user's labelled images."""

import os
from collections.abc import Mapping
from pathlib import Path

from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.files import write_text
from ...utils.outputs import COCO_LABELS, Kind, Outputs
from ..datasets.formats.coco import write_coco
from ..datasets.split import Split
from .child_config import child_config
from .data_profile import warn_of_tiny_objects
from .recipe import Recipe


def write_config(
    out: Path, recipe: Recipe, splits: Mapping[str, Split], force: bool, outputs: Outputs
) -> None:
    """Training reads COCO files, so other labels are converted to ones beside the config."""
    labels = {name: splits[name].labels for name in ('train', 'val')}
    converted = {
        name: out.with_suffix(f'.{name}.json') for name in labels if not labels[name].is_whole_file
    }
    for file in converted.values():
        check_is_free(file, COCO_LABELS, force, outputs)
    files = [converted.get(name, labels[name].path) for name in labels]
    recipe = recipe.completed_for(labels['train'])
    text = child_config(splits['train'], splits['val'], files, recipe)
    warn_of_tiny_objects(labels['train'], recipe.sides)
    for name, file in converted.items():
        write_coco(labels[name], file)
        inform(f'Converted the {name} labels of {labels[name].path} to {file}.')
    write_text(out, text)


def check_is_free(path: Path, kind: Kind, force: bool, outputs: Outputs) -> None:
    if os.path.exists(path) and not force:
        raise InputError(f'{path} exists. Choose another name, or pass --force.')
    outputs.check(path, kind)
