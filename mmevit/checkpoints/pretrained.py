"""Open weights by their path, their URL, or a name such as evit-tiny."""

import os
from typing import Any

from mmengine.runner import CheckpointLoader

from ..models.zoo import (
    BACKBONES,
    NAMES,
    PREFIX,
    no_weights,
    pretrained_files,
)
from ..utils.errors import InputError
from ..utils.files import FilePath
from .files import read_checkpoint
from .upgrade import upgrade

DETECTOR_PARTS = ('neck.', 'bbox_head.')
# mmdet's DetInferencer needs these in the config that it reads from a checkpoint.
INFERENCER_ENTRIES = """
test_dataloader['dataset']['type'] = 'CocoDataset'
visualizer = dict(type='DetLocalVisualizer', name='visualizer')
"""


def is_a_name(text: str) -> bool:
    """Return whether `text` names pretrained weights, and is not the path of a file."""
    return text.startswith(PREFIX) or (text.lower() in NAMES and not os.path.isfile(text))


def locate(source: FilePath) -> str:
    """Return a name, URL or path of weights in a form that works from any working directory."""
    text = os.fspath(source)
    if is_a_name(text):
        file_of(text)  # raises if there is none
        return PREFIX + _bare(text)
    return text if '://' in text else os.path.abspath(os.path.expanduser(text))


def file_of(source: FilePath) -> str:
    """Return the file behind a name. A path or a URL is returned as it is."""
    text = os.fspath(source)
    if not is_a_name(text):
        return text
    if (name := _bare(text)) not in pretrained_files():
        raise InputError(f'{no_weights(name)} `mmevit distill` makes weights for any variant.')
    return str(pretrained_files()[name])


def open_checkpoint(source: str) -> Any:
    """Return the checkpoint at a name, a path or a URL. Nothing in it is executed."""
    checkpoint = upgrade(read_checkpoint(file_of(source)), source)
    if is_a_name(source) and _bare(source) in BACKBONES:
        # The distillation head stays, so that `distill` can continue from these weights.
        state = checkpoint['state_dict']
        state = {key: x for key, x in state.items() if not key.startswith(DETECTOR_PARTS)}
        return {'state_dict': state, 'meta': {'mmevit': checkpoint['meta']['mmevit']}}
    return checkpoint


@CheckpointLoader.register_scheme(PREFIX)
def load_for_mmengine(name: str, map_location: Any = 'cpu') -> dict[str, Any]:
    """Return pretrained weights for mmengine's loaders, without the distillation head."""
    checkpoint, parts = open_checkpoint(name), ('backbone.', *DETECTOR_PARTS)
    state = {key: x for key, x in checkpoint['state_dict'].items() if key.startswith(parts)}
    if 'cfg' in checkpoint['meta']:
        checkpoint['meta']['cfg'] += INFERENCER_ENTRIES
    return {'state_dict': state, 'meta': checkpoint['meta']}


def _bare(name: str) -> str:
    return name.removeprefix(PREFIX).lower()
