"""Draw the attention maps of the shallow and the deep fovea for one point of an image."""

from pathlib import Path
from typing import Any

import mmcv
import numpy as np
import torch
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from mmengine.config import Config
from torch import Tensor

from ...checkpoints.stored_config import stored_config
from ...checkpoints.weights import load_backbone, read_weights
from ...coco.images import ImageReader
from ...coco.options import ImageOptions
from ...config.building import normalization
from ...config.loading import load_config
from ...config.locations import datasets
from ...models.base import EViTBase
from ...models.evit import EViT
from ...models.evit2024 import EViT2024
from ...utils.errors import InputError
from ...utils.files import FilePath, atomic
from ...utils.machine import choose_device
from .fovea_maps import fovea_maps

TITLES = {'sfa': 'Shallow fovea', 'dfa': 'Deep fovea'}


def draw_attention(
    checkpoint: FilePath,
    image: FilePath,
    out: Path,
    point: tuple[int, int] | None,
    stage: int,
    config: FilePath | None,
    image_options: ImageOptions,
    device: str | None,
) -> None:
    bgr = ImageReader(image_options.exif or 'apply', image_options.bit_depth).read(str(image))
    height, width = bgr.shape[:2]
    x, y = point or (width // 2, height // 2)
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f'({x}, {y}) is outside {image}, which is {width}x{height}.')

    device = choose_device(device)
    weights = read_weights(str(checkpoint))
    cfg = load_config(config) if config else stored_config(weights.meta, weights.name)
    backbone = _backbone(cfg, stage - 1).to(device).eval()
    load_backbone(backbone, *weights)

    resized, norm = mmcv.imrescale(bgr, _zoom(cfg, height, width)), normalization(cfg)
    pixels = torch.from_numpy(resized).float()
    pixels = pixels.flip(-1) if norm['channel_order'] == 'RGB' else pixels
    pixels = (pixels - torch.tensor(norm['mean'])) / torch.tensor(norm['std'])
    column, row = x * resized.shape[1] // width, y * resized.shape[0] // height
    images = pixels.permute(2, 0, 1)[None].to(device)
    maps = fovea_maps(backbone, images, stage - 1, column, row)
    title = f'Attention from ({x}, {y}) in the last block of stage {stage}'
    draw_fovea_maps(out, bgr, maps, (x, y), title)


def _backbone(cfg: Config, stage: int) -> EViTBase:
    """Build the backbone without a registry, so that a stored config can name nothing else."""
    options: dict[str, Any] = {**cfg.model.backbone, 'out_indices': stage, 'frozen_stages': -1}
    options['pretrained'] = None
    options.pop('_scope_', None)
    name = str(options.pop('type')).rpartition('.')[2]
    if not (network := {'EViT': EViT, 'EViT2024': EViT2024}.get(name)):
        raise InputError(f"The config's backbone is {name}, which has no foveae. Use an EViT.")
    return network(**options)


def _zoom(cfg: Config, height: int, width: int) -> float:
    """Return the factor by which the test pipeline would resize the image."""
    for step in (step for dataset in datasets(cfg, 'test') for step in dataset.pipeline):
        if scale := step.get('scale'):
            long, short = (
                (max(scale), min(scale)) if isinstance(scale, tuple | list) else (1e9, scale)
            )
            return min(long / max(height, width), short / min(height, width))
    return 1.0


def draw_fovea_maps(
    path: Path, bgr: np.ndarray, maps: dict[str, Tensor], point: tuple[int, int], title: str
) -> None:
    height, width = bgr.shape[:2]
    figure = Figure((9, min(3.9 * height / width, 9) + 0.8), layout='constrained')
    figure.suptitle(title, fontsize=10)
    for axes, (name, weights) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        extent = (0, width, height, 0)
        axes.imshow(bgr.mean(-1), cmap='gray', extent=extent)
        # The color scale is kept wide enough that rounding errors do not show as a pattern.
        ratios = weights.numpy() * weights.numel()
        scale = TwoSlopeNorm(1, min(ratios.min(), 0.9), max(ratios.max(), 1.1))
        heat = axes.imshow(ratios, cmap='coolwarm', norm=scale, alpha=0.6, extent=extent)
        axes.plot(*point, '+', color='lime', markersize=14, markeredgewidth=2)
        axes.set_title(f'{TITLES[name]}: {weights.shape[1]}x{weights.shape[0]} keys', fontsize=10)
        axes.set_axis_off()
        figure.colorbar(heat, shrink=0.8, label='relative to uniform attention')
    with atomic(path) as partial:
        figure.savefig(partial, format=path.suffix[1:], dpi=90)
