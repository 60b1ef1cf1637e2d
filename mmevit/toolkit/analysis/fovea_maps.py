"""Where the two foveae look from one point."""

import torch
from torch import Tensor

from ...models.attention import queries_and_keys
from ...models.base import EViTBase
from ...utils.errors import InputError


@torch.no_grad()
def fovea_maps(backbone: EViTBase, images: Tensor, stage: int, x: int, y: int) -> dict[str, Tensor]:
    """One row of each fovea's attention in a stage's last block, as a map averaged over heads."""
    last_block = backbone.arch.depths[stage] - 1
    bfsa = backbone.get_submodule(f'stages.{stage}.blocks.{last_block}.bfsa')
    if not hasattr(bfsa, 'sfa'):
        raise InputError(f'Stage {stage + 1} of {backbone.network} has no foveae. Choose another.')
    captured = queries_and_keys(backbone, images)
    stride, maps = 4 * 2**stage, {}
    for name in ('sfa', 'dfa'):
        fovea = getattr(bfsa, name)
        queries, keys = (t[0].unflatten(-1, (fovea.heads, -1)) for t in captured[fovea])
        query = queries[y // stride, x // stride]  # (heads, D), and the keys (h, w, heads, D)
        logits = (keys * query).sum(-1) / query.shape[-1] ** 0.5
        maps[name] = logits.flatten(0, 1).softmax(0).mean(-1).view(keys.shape[:2]).cpu()
    return maps
