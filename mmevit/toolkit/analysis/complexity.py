"""Count a config's parameters and FLOPs."""

from functools import partial
from typing import NamedTuple

import torch
from mmdet.structures import DetDataSample
from mmengine.analysis import FlopAnalyzer
from mmengine.config import Config
from torch import Tensor, nn

from ...compat.flops import count_fused_attention
from ...config.building import Task, build_model
from ...config.loading import explaining_mistakes

# mmengine also counts normalization and resizing, which we leave out.
ATTENTION = 'scaled_dot_product_attention'
PRODUCTS = ('conv', 'linear', 'addmm', 'mm', 'bmm', 'matmul', 'einsum', ATTENTION)
PAPER_SHAPES = {  # the input sizes at which papers count FLOPs
    Task.DETECTION: (800, 1344),
    Task.CLASSIFICATION: (224, 224),
    Task.SEGMENTATION: (512, 2048),
    Task.DISTILLATION: (224, 224),
}


class Cost(NamedTuple):
    parameters: int
    macs: int


def costs_of(cfg: Config, size: tuple[int, int]) -> dict[str, Cost]:
    with explaining_mistakes(cfg):
        model = build_model(cfg).requires_grad_(False)
    images = torch.randn(1, getattr(model.backbone, 'in_channels', 3), *size)
    sample = DetDataSample(metainfo=dict(img_shape=size, batch_input_shape=size))
    model.forward = partial(model.forward, data_samples=[sample], mode='tensor')
    return {'backbone': cost(model.backbone, images), 'whole model': cost(model, images)}


def cost(module: nn.Module, images: Tensor) -> Cost:
    count_fused_attention()
    counter = FlopAnalyzer(module, images)
    macs = counter.unsupported_ops_warnings(False).uncalled_modules_warnings(False).by_operator()
    parameters = sum(p.numel() for p in module.parameters())
    return Cost(parameters, int(sum(macs[name] for name in PRODUCTS)))
