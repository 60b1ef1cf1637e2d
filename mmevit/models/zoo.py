"""Which networks have pretrained weights in mmevit, and under which names."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import safe_open

from .variants import BY_NAME, Variant

FOLDER = Path(__file__).parents[1] / 'pretrained'
PREFIX = 'mmevit::'
PRETRAINED_DETECTOR = 'evit-tiny-coco'
BACKBONES = [variant.name.lower() for variant in BY_NAME.values()]
NAMES = [*BACKBONES, PRETRAINED_DETECTOR]
FILES = {'evit-tiny': PRETRAINED_DETECTOR}  # the backbone of a detector needs no file of its own
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, in RGB order


def pretrained_files() -> dict[str, Path]:
    """Return the file of each name that has one."""
    files = {name: FOLDER / f'{FILES.get(name, name)}.safetensors' for name in NAMES}
    return {name: path for name, path in files.items() if path.is_file()}


def pretrained_for(variant: Variant) -> str | None:
    """Return the name of a variant's weights, such as 'mmevit::evit-tiny', if it has any."""
    name = variant.name.lower()
    return PREFIX + name if name in pretrained_files() else None


def pretrained_like(architecture: Mapping[str, Any]) -> str | None:
    """Return the name of the weights for this `EViTBase.architecture()`, if there are any."""
    wanted = json.loads(json.dumps({**architecture, 'in_channels': 3}))  # tuples become lists
    for name, path in pretrained_files().items():
        with safe_open(path, 'pt') as file:
            if json.loads(file.metadata()['mmevit'])['architecture'] == wanted:
                return PREFIX + name
    return None


def no_weights(network: Variant | str) -> str:
    """Return the message for a network without pretrained weights."""
    name = network if isinstance(network, str) else network.name
    backbones = ', '.join(name for name in pretrained_files() if name in BACKBONES)
    return f'mmevit has no weights for {name}. It has them for: {backbones or "none"}.'
