"""Grow distilled weights into a larger variant, for `mmevit distill --pretrained` to start from.

Usage: python tools/grow_weights.py evit-tiny small grown.safetensors
The added channels and blocks begin with no effect, so the result gives nearly the same features.
"""

import argparse
import re
from pathlib import Path

import torch
from torch import Tensor

from mmevit import EViT
from mmevit.checkpoints.key_names import State
from mmevit.checkpoints.pretrained import file_of, locate
from mmevit.checkpoints.saving import save_safetensors
from mmevit.checkpoints.weights import format_record, read_weights
from mmevit.utils.outputs import OutputGuard

# The last layer of each branch that a block adds to its input.
BRANCH_END = re.compile(r'\.(cpe|sfa\.proj|dfa\.proj|cffn\.fc2)\.')
# The layers of the distillation's head, and of a detector's neck, that read strides 8, 16 and 32.
READS_A_MAP = re.compile(r'(?:laterals|hints|neck\.lateral_convs)\.(\d)(?:\.conv)?\.weight')


def places(old: int, new: int) -> Tensor:
    """Spread the old channels evenly, so each stays in its attention head and TIF scale."""
    return torch.arange(old) * new // old


def widened(old: Tensor, fresh: Tensor) -> Tensor:
    """The old outputs read the old inputs alone. The added outputs stay randomly initialized."""
    if old.ndim == 0:
        return old
    grown, rows = fresh.clone(), places(len(old), len(fresh))
    if old.ndim == 1:
        grown[rows] = old.to(grown)
    else:
        grown[rows] = 0
        grown[rows[:, None], places(old.shape[1], fresh.shape[1])] = old.to(grown)
    return grown


def grown_state(old: State, backbone: EViT) -> State:
    state = {}
    for key, fresh in backbone.state_dict(prefix='backbone.').items():
        if key in old:
            state[key] = widened(old[key], fresh)
        else:
            state[key] = torch.zeros_like(fresh) if BRANCH_END.search(key) else fresh
    for key, value in old.items():
        if level := READS_A_MAP.fullmatch(key):
            width = backbone.out_channels[int(level[1])]
            state[key] = widened(value, torch.zeros(len(value), width, *value.shape[2:]))
        elif not key.startswith('backbone.'):
            state[key] = value
    return {key: value.contiguous() for key, value in state.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('weights', help='A .safetensors that `mmevit distill` wrote, or its name.')
    parser.add_argument('variant', choices=['small', 'base', 'large'])
    parser.add_argument('out', type=Path)
    args = parser.parse_args()

    guard = OutputGuard('grow_weights.py', inputs=[file_of(args.weights)])
    guard.check(args.out)
    torch.manual_seed(0)
    old, backbone = read_weights(locate(args.weights)), EViT(args.variant, out_indices=(1, 2, 3))
    record = old.record | format_record(backbone)
    state = grown_state(old.state, backbone)
    save_safetensors(state, record, args.out)
    guard.record(args.out)


if __name__ == '__main__':
    main()
