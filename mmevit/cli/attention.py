"""Draw where the shallow and the deep fovea look from one point of a picture."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import mmcv
import torch
from mmengine.config import Config

from ..analysis.fovea_maps import draw_fovea_maps, fovea_maps
from ..config import load_config, normalisation
from ..data.images import ImageReader
from ..data.locations import datasets
from ..errors import InputError
from ..models import EViT, EViT2024
from ..models.pyramid import Pyramid
from ..models.weights import load_trunk, read_weights
from ..output import check_not_an_input
from ..stored_config import stored_config
from .options import add_device, add_image_options, image_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='checkpoint of a detector or a classifier')
    parser.add_argument('image', help='image file')
    parser.add_argument(
        '--point', nargs=2, type=int, metavar=('X', 'Y'), help='default: the centre'
    )
    parser.add_argument('--stage', type=int, choices=(1, 2, 3, 4), default=2, help='default: 2')
    parser.add_argument('--config', help='config to use in place of the stored one')
    parser.add_argument('--out', default='work_dirs/attention.png', help='default: %(default)s')
    add_image_options(parser)
    add_device(parser)


def run(args: Namespace) -> None:
    check_not_an_input(args.out, args.image)
    if Path(args.out).suffix not in ('.png', '.jpg', '.pdf', '.svg'):
        raise InputError(f'{args.out} must end in .png, .jpg, .pdf or .svg.')
    bgr = ImageReader(**{'exif': 'apply', **image_options(args)}).read(args.image)
    height, width = bgr.shape[:2]
    x, y = args.point or (width // 2, height // 2)
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f'({x}, {y}) is outside {args.image}, which is {width}x{height}.')

    weights = read_weights(args.checkpoint)
    cfg = load_config(args.config) if args.config else stored_config(weights.meta, weights.name)
    backbone = _backbone(cfg, args.stage - 1).to(args.device).eval()
    load_trunk(backbone, *weights)

    resized, norm = mmcv.imrescale(bgr, _zoom(cfg, height, width)), normalisation(cfg)
    pixels = torch.from_numpy(resized).float()
    pixels = pixels.flip(-1) if norm['channel_order'] == 'RGB' else pixels
    pixels = (pixels - torch.tensor(norm['mean'])) / torch.tensor(norm['std'])
    column, row = x * resized.shape[1] // width, y * resized.shape[0] // height
    images = pixels.permute(2, 0, 1)[None].to(args.device)
    maps = fovea_maps(backbone, images, args.stage - 1, column, row)
    title = f'Attention from ({x}, {y}) in the last block of stage {args.stage}'
    draw_fovea_maps(Path(args.out), bgr, maps, (x, y), title)
    print(f'Saved {args.out}.')


def _backbone(cfg: Config, stage: int) -> Pyramid:
    """Built from the class itself, so that a stored config can name nothing else."""
    options: dict[str, Any] = {**cfg.model.backbone, 'out_indices': stage, 'frozen_stages': -1}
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
