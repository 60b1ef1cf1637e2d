"""Load weights strictly: a tensor that does not fit is an error that names the likely cause."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from mmengine.registry import WEIGHT_INITIALIZERS
from torch import nn

from ..models.arch import STAGES
from ..models.bfsa import BFSA
from ..models.variants import BY_NAME, VARIANTS, Variant, variant_named
from ..utils.console import inform
from ..utils.errors import InputError, first_few
from ..utils.files import FilePath
from .class_layers import CLASS_LAYERS
from .key_names import State, model_state
from .pretrained import open_checkpoint
from .upgrade import FORMAT_VERSION


def format_record(backbone: nn.Module | None) -> dict[str, Any]:
    """Return what a checkpoint records under meta['mmevit']."""
    describe = getattr(backbone, 'architecture', dict)
    return {'format': FORMAT_VERSION, 'architecture': describe()}


class Weights(NamedTuple):
    state: State
    meta: dict[str, Any]
    name: str

    @property
    def record(self) -> dict[str, Any]:
        """What mmevit has recorded in the file."""
        return self.meta.get('mmevit', {})


def read_weights(name: str, prefix: str | None = None) -> Weights:
    checkpoint = open_checkpoint(name)
    state = model_state(checkpoint, name, prefix)
    return Weights(state, dict(checkpoint.get('meta') or {}), name)


@WEIGHT_INITIALIZERS.register_module()
class EViTPretrained:
    """The initializer that an EViT backbone uses for an `init_cfg` of the type 'Pretrained'."""

    def __init__(
        self, checkpoint: FilePath, prefix: str | None = None, map_location: str = 'cpu'
    ) -> None:
        self.checkpoint, self.prefix = str(checkpoint), prefix

    def __call__(self, backbone: nn.Module) -> None:
        load_backbone(backbone, *read_weights(self.checkpoint, self.prefix))


def load_backbone(backbone: nn.Module, state: State, meta: Mapping[str, Any], name: str) -> None:
    """Load the backbone's weights, and ignore those of any neck or head."""
    if (channels := getattr(backbone, 'in_channels', 3)) != 3:
        state, meta = _for_channels(state, meta, channels)
    load_model(nn.ModuleDict({'backbone': backbone}), state, meta, name)


def _for_channels(state: State, meta: Mapping[str, Any], channels: int) -> tuple[State, Any]:
    """Adapt the first convolution from RGB to another number of channels, by timm's rule."""
    key = 'backbone.stem.conv1.weight'
    if key not in state or state[key].shape[1] != 3:
        return state, meta
    color = state[key].float()
    if channels == 1:
        kernel = color.sum(1, keepdim=True)
    else:
        kernel = color[:, torch.arange(channels) % 3] * 3 / channels
    architecture = meta.get('mmevit', {}).get('architecture', {}) | {'in_channels': channels}
    return state | {key: kernel}, {'mmevit': {'architecture': architecture}}


def load_model(
    model: nn.Module, state: State, meta: Mapping[str, Any], name: str, new_classes: bool = False
) -> None:
    """Load a whole model, or raise an `InputError` that says what does not fit.

    `new_classes` is for fine-tuning: class layers of another size keep their initial values, and
    so does a mask head if the file has none.
    """
    for path, module in list(model.named_modules()):
        if isinstance(module, BFSA):
            module.match_norms_to(state, f'{path}.')
    wanted = model.state_dict()
    new = _new_keys(state, wanted) if new_classes else []
    _check_keys(state, wanted, new, name)
    _check_architecture(getattr(model, 'backbone', None), meta, name)

    loaded = {key: value for key, value in state.items() if key in wanted and key not in new}
    if broken := [key for key, value in loaded.items() if value.isnan().any()]:
        raise InputError(
            f'{name} holds NaN in {first_few(broken)}: its run had diverged. Use an earlier one.'
        )
    model.load_state_dict(wanted | loaded)

    message = f'Loaded {len(loaded)} tensors from {name}.'
    if not getattr(getattr(model, 'backbone', None), 'fovea_norms', True):
        message += ' They were trained without fovea_norms, so EViT runs without them.'
    if new:
        layers = dict.fromkeys('mask_head' if key not in state else key for key in new)
        message += f' Randomly initialized: {", ".join(layers)}.'
    inform(message)


def _new_keys(state: State, wanted: State) -> list[str]:
    """Return the keys that fine-tuning does not load."""
    resized = [
        key
        for key in filter(CLASS_LAYERS.search, wanted)
        if key in state
        and len(state[key]) != len(wanted[key])
        and state[key].shape[1:] == wanted[key].shape[1:]
    ]
    if any('mask_head.' in key for key in state):
        return resized
    return resized + [key for key in wanted if key.startswith('mask_head.')]


def _check_keys(state: State, wanted: State, new: list[str], name: str) -> None:
    needed, parts = [key for key in wanted if key not in new], set(map(_part, wanted))
    faults = {
        'missing': [k for k in needed if k not in state and 'num_batches_tracked' not in k],
        'of another shape': [
            f'{k} ({_shape(state, k)}, not {_shape(wanted, k)})'
            for k in needed
            if k in state and state[k].shape != wanted[k].shape
        ],
        # A whole unused part is harmless. A part with extra layers computes something else.
        'unexpected': [k for k in state if k not in wanted and _part(k) in parts],
    }
    if any(faults.values()):
        lines = [
            f'  {len(keys)} {kind}: {first_few(keys)}' for kind, keys in faults.items() if keys
        ]
        cause = _cause(state, wanted, [key for keys in faults.values() for key in keys])
        raise InputError('\n'.join([f'Cannot load {name}: {cause}', *lines]))


def _part(key: str) -> str:
    """Return the key's part: the stem, a stage, or a direct child of a neck or head."""
    return '.'.join(key.split('.')[: 3 if key.startswith('backbone.stages.') else 2])


def _shape(state: State, key: str) -> str:
    return 'x'.join(map(str, state[key].shape))


def _cause(state: State, wanted: State, faulty: list[str]) -> str:
    if any(key.startswith('backbone.') for key in faulty):
        found, built = identify(state), identify(wanted)
        if found != built:
            return f'this is {found}, the config builds {built}. Use the config made for the file.'
        return f'its backbone differs from the {built} that the config builds. Compare the two.'
    if all(CLASS_LAYERS.search(key) and key not in wanted for key in faulty):
        return 'it was trained with another number of classes. Use the config it was trained with.'
    return (
        "the backbone fits, but the neck or head is not the config's. Use the config it was "
        'trained with, or train with --pretrained to take the backbone alone.'
    )


def identify(state: State) -> str:
    """Name the backbone that a state dict holds, from its keys and shapes."""
    matches = [re.match(r'backbone\.stages\.(\d)\.blocks\.(\d+)\.cpe', key) for key in state]
    blocks = {match.groups() for match in matches if match}
    norms = [state.get(f'backbone.stages.{i}.norm.weight') for i in range(STAGES)]
    if not blocks:
        return 'a network other than EViT'
    widths = tuple(len(norm) for norm in norms if norm is not None)
    depths = tuple(sum(stage == str(i) for stage, _ in blocks) for i in range(len(widths)))
    keys = ' '.join(state)
    network = 'EViT2024' if '.cffn.dwconv1.' in keys else 'EViT'
    names = {(arch.widths, arch.depths): name for name, arch in VARIANTS[network].items()}
    size = names.get((widths, depths))
    text = f'{network}-{size.title()}' if size else f'{network} (widths {widths}, depths {depths})'
    if network == 'EViT' and '.mix.' not in keys:
        text += " with connection='parallel' or 'cascade'"
    if network == 'EViT' and '.fuse.' not in keys:
        text += " with reduction='csr'"
    return text


def _check_architecture(backbone: nn.Module | None, meta: Mapping[str, Any], name: str) -> None:
    # Heads and connections change the function, but not always a shape.
    built = format_record(backbone)['architecture']
    for option, value in meta.get('mmevit', {}).get('architecture', {}).items():
        if built.get(option, value) != value:
            raise InputError(
                f'Cannot load {name}: it was trained with {option}={value!r}, the config builds '
                f'{option}={built[option]!r}. Use the config made for the file.'
            )


def variant_of(weights: Weights, asked: str | None) -> Variant:
    """Return the variant that the weights are for. It must be `asked`, if that is given."""
    held, name = identify(weights.state), weights.name
    found = next((variant for variant in BY_NAME.values() if held == variant.name), None)
    if not found:
        raise InputError(f'{name} holds {held}, which matches no variant. Use a config file.')
    if asked and variant_named(asked) != found:
        raise InputError(f'{name} holds {held}, not the variant {asked}. Drop --variant.')
    return found
