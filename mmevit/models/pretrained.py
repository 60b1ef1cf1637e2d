"""The weights that come with mmevit, under names such as evit-tiny."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.runner import CheckpointLoader

from ..compat.checkpoints import load_from_local, safetensors_record
from ..utils.errors import InputError
from ..utils.files import FilePath
from .variants import BY_NAME, Variant

FOLDER = Path(__file__).parents[1] / 'pretrained'
PREFIX = 'mmevit::'
NAMES = [variant.name.lower() for variant in BY_NAME.values()]


def shipped() -> dict[str, Path]:
    files = {name: FOLDER / f'{name}.safetensors' for name in NAMES}
    return {name: path for name, path in files.items() if path.is_file()}


def shipped_for(variant: Variant) -> str | None:
    """What to give as the checkpoint of an `init_cfg`."""
    return PREFIX + name if (name := variant.name.lower()) in shipped() else None


def shipped_like(architecture: Mapping[str, Any]) -> str | None:
    """The same, for the network that `architecture` describes."""
    for name, path in shipped().items():
        with path.open('rb') as file:
            if safetensors_record(file).get('architecture') == architecture:
                return PREFIX + name
    return None


def no_weights(network: Variant | str) -> str:
    name = network if isinstance(network, str) else network.name
    return f'mmevit has no weights for {name}. It has them for: {", ".join(shipped()) or "none"}.'


def locate(source: FilePath) -> str:
    """A name, address or path of weights, in a form that holds in any working directory."""
    text = os.fspath(source)
    if text.startswith(PREFIX) or (text.lower() in NAMES and not os.path.isfile(text)):
        return PREFIX + _file_of(text).stem
    return text if '://' in text else os.path.abspath(text)


def _file_of(name: str) -> Path:
    name = name.removeprefix(PREFIX).lower()
    if name not in shipped():
        raise InputError(f'{no_weights(name)} `mmevit distill` makes weights for any variant.')
    return shipped()[name]


@CheckpointLoader.register_scheme([PREFIX, f'(?i)({"|".join(NAMES)})$'])
def _load_by_name(name: str, map_location: Any = 'cpu') -> Any:
    return load_from_local(name if os.path.isfile(name) else str(_file_of(name)), map_location)
