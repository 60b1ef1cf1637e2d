"""The attention of the two foveae, over the picture."""

from pathlib import Path

import numpy as np
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from torch import Tensor

from ..utils.files import atomic
from ..utils.outputs import STAMP

TITLES = {'sfa': 'Shallow fovea', 'dfa': 'Deep fovea'}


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
        axes.set_title(f'{TITLES[name]}: {weights.shape[1]}x{weights.shape[0]} keys', fontsize=10)
        axes.set_axis_off()
        figure.colorbar(heat, shrink=0.8, label='times an even spread')
    with atomic(path) as partial:
        if path.suffix == '.jpg':
            figure.savefig(partial, format='jpg', dpi=90, pil_kwargs=dict(comment=STAMP))
        else:
            figure.savefig(partial, format=path.suffix[1:], dpi=90, metadata=dict(Creator=STAMP))
