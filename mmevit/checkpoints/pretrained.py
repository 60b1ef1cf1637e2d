"""The weights that come with mmevit, under names such as evit-tiny."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.runner import CheckpointLoader

from ..models.variants import BY_NAME, Variant
from ..utils.errors import InputError
from ..utils.files import FilePath
from .files import read_checkpoint, safetensors_record
from .upgrade import upgrade

FOLDER = Path(__file__).parents[1] / 'pretrained'
PREFIX = 'mmevit::'
PRETRAINED_DETECTOR = 'evit-tiny-coco'
BACKBONES = [variant.name.lower() for variant in BY_NAME.values()]
NAMES = [*BACKBONES, PRETRAINED_DETECTOR]
FILES = {'evit-tiny': PRETRAINED_DETECTOR}  # the backbone of a detector needs no file of its own
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # of the RGB that all of them take


def pretrained_files() -> dict[str, Path]:
    files = {name: FOLDER / f'{FILES.get(name, name)}.safetensors' for name in NAMES}
    return {name: path for name, path in files.items() if path.is_file()}


def pretrained_for(variant: Variant) -> str | None:
    """What to give as the checkpoint of an `init_cfg`."""
    name = variant.name.lower()
    return PREFIX + name if name in pretrained_files() else None


def pretrained_like(architecture: Mapping[str, Any]) -> str | None:
    """The same, for the network that `architecture` describes, with any input channels."""
    for name, path in pretrained_files().items():
        with path.open('rb') as file:
            if safetensors_record(file).get('architecture') == {**architecture, 'in_channels': 3}:
                return PREFIX + name
    return None


def no_weights(network: Variant | str) -> str:
    name = network if isinstance(network, str) else network.name
    backbones = ', '.join(name for name in pretrained_files() if name in BACKBONES)
    return f'mmevit has no weights for {name}. It has them for: {backbones or "none"}.'


def locate(source: FilePath) -> str:
    """A name, address or path of weights, in a form that holds in any working directory."""
    text = os.fspath(source)
    if is_a_name(text):
        file_of(text)  # which must be there
        return PREFIX + text.removeprefix(PREFIX).lower()
    return text if '://' in text else os.path.abspath(os.path.expanduser(text))


def file_of(source: FilePath) -> str:
    """The file behind a name. A path or an address stays as it is."""
    text = os.fspath(source)
    if not is_a_name(text):
        return text
    name = text.removeprefix(PREFIX).lower()
    if name not in pretrained_files():
        raise InputError(f'{no_weights(name)} `mmevit distill` makes weights for any variant.')
    return str(pretrained_files()[name])


def is_a_name(text: str) -> bool:
    """Of pretrained weights, and not the path of a file."""
    return text.startswith(PREFIX) or (text.lower() in NAMES and not os.path.isfile(text))


@CheckpointLoader.register_scheme(PREFIX)
def open_checkpoint(source: str, map_location: Any = 'cpu') -> Any:
    """What a name, a path or an address holds. Nothing in it is executed."""
    checkpoint = upgrade(read_checkpoint(file_of(source)), source)
    if is_a_name(source) and source.removeprefix(PREFIX).lower() in BACKBONES:
        return _backbone_of(checkpoint)
    return checkpoint


def _backbone_of(detector: dict[str, Any]) -> dict[str, Any]:
    """With the distillation's head, so that `distill` can go on from it."""
    state = detector['state_dict']
    return {
        'state_dict': {k: v for k, v in state.items() if not k.startswith(('neck.', 'bbox_head.'))},
        'meta': {'mmevit': detector['meta']['mmevit']},
    }
