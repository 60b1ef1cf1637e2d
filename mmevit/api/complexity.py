"""Count a config's parameters and FLOPs."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
from mmdet.structures import DetDataSample
from mmengine.analysis import FlopAnalyzer
from torch import Tensor, nn

from ..compat.flops import count_fused_attention
from ..config.building import build_model
from ..config.loading import explaining_mistakes, load_config
from ..tasks import task_of
from ..utils.parameters import Shape

# mmengine also counts normalisation and resizing, which we leave out.
ATTENTION = 'scaled_dot_product_attention'
PRODUCTS = ('conv', 'linear', 'addmm', 'mm', 'bmm', 'matmul', 'einsum', ATTENTION)


class Cost(NamedTuple):
    parameters: int
    macs: int


def complexity(
    config: str,
    *,
    shape: Shape | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> tuple[tuple[int, int], dict[str, Cost]]:
    """Count a model's parameters and FLOPs, with attention included.

    Args:
        config: A config file, or a name from `mmevit configs`.
        shape: The input's size. By default 800 1344 for a detector, 224 224 for a classifier.
        cfg_options: Config entries to override.

    Returns:
        The height and width that were counted, and the cost of the backbone and of the whole.
    """
    cfg = load_config(config, cfg_options)
    height, width = shape or task_of(cfg).input_shape
    with explaining_mistakes(cfg):
        model: Any = build_model(cfg).requires_grad_(False)
    size = (height, width)
    images = torch.randn(1, getattr(model.backbone, 'in_channels', 3), *size)
    sample = DetDataSample(metainfo=dict(img_shape=size, batch_input_shape=size))
    model.forward = partial(model.forward, data_samples=[sample], mode='tensor')
    return size, {'backbone': cost(model.backbone, images), 'whole model': cost(model, images)}


def cost(module: nn.Module, images: Tensor) -> Cost:
    count_fused_attention()
    counter = FlopAnalyzer(module, images)
    macs = counter.unsupported_ops_warnings(False).uncalled_modules_warnings(False).by_operator()
    parameters = sum(p.numel() for p in module.parameters())
    return Cost(parameters, int(sum(macs[name] for name in PRODUCTS)))
