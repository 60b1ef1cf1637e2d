"""Rename the keys of any checkpoint layout to mmengine's: `backbone.*`, `neck.*` and the heads."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ..utils.errors import InputError, first_few

State = dict[str, Tensor]

# The authors' key names to EViT2024's. The rules apply in order, each to the last one's result.
AUTHORS_RULES = (
    (r'^stem_', 'stem.'),
    *((rf'^patch_embed_{s}\.proj', f'stages.{i}.embed') for i, s in enumerate('abcd')),
    *((rf'^patch_embed_{s}\.', f'stages.{i}.') for i, s in enumerate('abcd')),
    *((rf'^blocks_{s}\.', f'stages.{i}.blocks.') for i, s in enumerate('abcd')),
    (r'(?<=\d)\.proj\.', '.cpe.'),
    (r'\.attn\.(\w+)_1\.', r'.bfsa.sfa.\1.'),
    (r'\.attn\.(\w+)_2\.', r'.bfsa.dfa.\1.'),
    (r'\.attn\.', '.bfsa.'),
    (r'(?<=[sd]fa)\.sr\.', '.reduce.conv.'),
    (r'(?<=[sd]fa)\.norm\.', '.reduce.norm.'),
    (r'\.mlp\.', '.cffn.'),
    (r'\.dwconv_', '.dwconv'),
    (r'\.Batch_Norm_', '.norm'),
    (r'^head\.', 'head.fc.'),
    (r'^head_norm\.', 'neck.'),
)


def from_authors(key: str) -> str:
    for pattern, replacement in AUTHORS_RULES:
        key = re.sub(pattern, replacement, key)
    return key


def model_state(checkpoint: Any, name: str, prefix: str | None = None) -> State:
    """Return a checkpoint's weights under mmengine's names, or only those below `prefix`."""
    stored = _tensors(checkpoint, name)
    state = _renamed(stored)
    if not prefix:
        return state
    start = prefix.rstrip('.') + '.'
    for keys in (stored, state):  # a prefix may count `module.` or not
        if below := {k.removeprefix(start): v for k, v in keys.items() if k.startswith(start)}:
            return _renamed(below)
    tops = sorted({key.partition('.')[0] for key in stored})
    raise InputError(
        f'{name} has no key with the prefix {prefix!r}: its keys start with {first_few(tops, 6)}. '
        'Remove `prefix`, and the backbone is found without it.'
    )


def _tensors(checkpoint: Any, name: str) -> State:
    if isinstance(checkpoint, Mapping):
        for found in (checkpoint.get('state_dict'), checkpoint.get('model'), checkpoint):
            if isinstance(found, Mapping) and (
                state := {str(k): v for k, v in found.items() if isinstance(v, Tensor)}
            ):
                return state
    raise InputError(
        f"{name} holds no weights, neither bare nor under 'state_dict' or 'model'. "
        "Give a checkpoint, or save the model's state_dict()."
    )


def _renamed(state: State) -> State:
    # DDP and torch.compile put their names before the keys.
    state = {re.sub(r'^(module\.)+|_orig_mod\.', '', key): value for key, value in state.items()}
    if any(key.startswith('stem_conv') for key in state):
        state = {from_authors(key): value for key, value in state.items()}
    return {re.sub(r'^(?=stem\.|stages\.)', 'backbone.', k): v for k, v in state.items()}
