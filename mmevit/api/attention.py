"""Draw where the shallow and the deep fovea look from one point of a picture."""

from pathlib import Path
from typing import Annotated, Any, Literal

import mmcv
import torch
from mmengine.config import Config

from ..accelerate.device import choose_device
from ..analysis.fovea_maps import fovea_maps
from ..config.building import normalisation
from ..config.loading import load_config
from ..config.stored import stored_config
from ..data.images import ImageReader
from ..data.locations import datasets
from ..models import EViT, EViT2024
from ..models.pyramid import Pyramid
from ..models.weights import load_trunk, read_weights
from ..utils.errors import InputError
from ..utils.outputs import CHART, Outputs
from ..utils.parameters import Exif, Existing, File, Flag, Positive
from ..visualize.fovea_maps import draw_fovea_maps


def attention(
    checkpoint: Existing,
    image: Existing,
    *,
    out: File = 'work_dirs/attention.png',
    point: Annotated[tuple[int, int], Flag(metavar=('X', 'Y'))] | None = None,
    stage: Literal[1, 2, 3, 4] = 2,
    config: File | None = None,
    exif: Exif = 'apply',
    bit_depth: Positive | None = None,
    device: str | None = None,
) -> None:
    """Draw where the shallow and the deep fovea look from one point of a picture.

    Args:
        checkpoint: A checkpoint of a detector or a classifier.
        image: An image file.
        out: The .png, .jpg, .pdf or .svg file to write.
        point: The pixel to look from. By default the centre.
        stage: The stage whose last block is shown.
        config: A config to use in place of the one stored in the checkpoint.
        exif: Read a turned photograph upright, or as it is stored.
        bit_depth: How many bits of a 16-bit image hold data.
        device: Such as cpu or cuda:1. By default the best one.
    """
    Outputs(checkpoint, image, config).check(out, CHART)
    if Path(out).suffix not in ('.png', '.jpg', '.pdf', '.svg'):
        raise InputError(f'{out} must end in .png, .jpg, .pdf or .svg.')
    bgr = ImageReader(exif=exif, bit_depth=bit_depth).read(str(image))
    height, width = bgr.shape[:2]
    x, y = point or (width // 2, height // 2)
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f'({x}, {y}) is outside {image}, which is {width}x{height}.')

    device = choose_device(device)
    weights = read_weights(str(checkpoint))
    cfg = load_config(config) if config else stored_config(weights.meta, weights.name)
    backbone = _backbone(cfg, stage - 1).to(device).eval()
    load_trunk(backbone, *weights)

    resized, norm = mmcv.imrescale(bgr, _zoom(cfg, height, width)), normalisation(cfg)
    pixels = torch.from_numpy(resized).float()
    pixels = pixels.flip(-1) if norm['channel_order'] == 'RGB' else pixels
    pixels = (pixels - torch.tensor(norm['mean'])) / torch.tensor(norm['std'])
    column, row = x * resized.shape[1] // width, y * resized.shape[0] // height
    images = pixels.permute(2, 0, 1)[None].to(device)
    maps = fovea_maps(backbone, images, stage - 1, column, row)
    title = f'Attention from ({x}, {y}) in the last block of stage {stage}'
    draw_fovea_maps(Path(out), bgr, maps, (x, y), title)


def _backbone(cfg: Config, stage: int) -> Pyramid:
    """Built from the class itself, so that a stored config can name nothing else."""
    options: dict[str, Any] = {**cfg.model.backbone, 'out_indices': stage, 'frozen_stages': -1}
    options['pretrained'] = None
    options.pop('_scope_', None)
    name = str(options.pop('type')).rpartition('.')[2]
    if not (network := {'EViT': EViT, 'EViT2024': EViT2024}.get(name)):
        raise InputError(f"The config's backbone is {name}, which has no foveae. Give an EViT's.")
    return network(**options)


def _zoom(cfg: Config, height: int, width: int) -> float:
    """Bring the picture to the size that the model is tested at."""
    for step in (step for dataset in datasets(cfg, 'test') for step in dataset.pipeline):
        if scale := step.get('scale'):
            long, short = (
                (max(scale), min(scale)) if isinstance(scale, tuple | list) else (1e9, scale)
            )
            return min(long / max(height, width), short / min(height, width))
    return 1.0
