"""Where the two foveae look from one point."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from torch import Tensor

from ..errors import InputError
from ..models.pyramid import Pyramid
from ..output import atomic

FOVEAE = {'sfa': 'Shallow fovea', 'dfa': 'Deep fovea'}


@torch.no_grad()
def fovea_maps(backbone: Pyramid, images: Tensor, stage: int, x: int, y: int) -> dict[str, Tensor]:
    """One row of each fovea's attention in a stage's last block, as a map averaged over heads."""
    bfsa: Any = backbone.get_submodule(
        f'stages.{stage}.blocks.{backbone.arch.depths[stage] - 1}.bfsa'
    )
    if not hasattr(bfsa, 'sfa'):
        raise InputError(f'Stage {stage + 1} of {backbone.network} has no foveae. Choose another.')
    layers = [layer for name in FOVEAE for layer in (getattr(bfsa, name).q, getattr(bfsa, name).k)]
    outputs: dict[object, Tensor] = {}
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(
                layer.register_forward_hook(lambda m, _, out: outputs.update({m: out}))
            )
        backbone(images)

    stride, maps = 4 * 2**stage, {}
    for name in FOVEAE:
        fovea = getattr(bfsa, name)
        query = outputs[fovea.q][0, y // stride, x // stride].unflatten(-1, (fovea.heads, -1))
        keys = outputs[fovea.k][0].unflatten(-1, (fovea.heads, -1))  # (h, w, heads, D)
        logits = (keys * query).sum(-1) / query.shape[-1] ** 0.5
        maps[name] = logits.flatten(0, 1).softmax(0).mean(-1).view(keys.shape[:2]).cpu()
    return maps


def draw_fovea_maps(
    path: Path, bgr: np.ndarray, maps: dict[str, Tensor], point: tuple[int, int], title: str
) -> None:
    height, width = bgr.shape[:2]
    figure = Figure((9, min(3.9 * height / width, 9) + 0.8), layout='constrained')
    figure.suptitle(title, fontsize=10)
    for axes, (name, weights) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        extent = (0, width, height, 0)
        axes.imshow(bgr.mean(-1), cmap='gray', extent=extent)
        # In multiples of an even spread, on a scale wide enough not to show rounding as a pattern.
        ratios = weights.numpy() * weights.numel()
        scale = TwoSlopeNorm(1, min(ratios.min(), 0.9), max(ratios.max(), 1.1))
        heat = axes.imshow(ratios, cmap='coolwarm', norm=scale, alpha=0.6, extent=extent)
        axes.plot(*point, '+', color='lime', markersize=14, markeredgewidth=2)
        axes.set_title(f'{FOVEAE[name]}: {weights.shape[1]}x{weights.shape[0]} keys', fontsize=10)
        axes.set_axis_off()
        figure.colorbar(heat, shrink=0.8, label='times an even spread')
    with atomic(path) as partial:
        figure.savefig(partial, format=path.suffix[1:], dpi=90)
