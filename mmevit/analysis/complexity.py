"""Count parameters and multiply-accumulates, with attention included."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import torch
from mmdet.structures import DetDataSample
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

# The counter leaves this kernel out. Before torch 2.2 the CPU shares CUDA's, which it knows.
CPU_ATTENTION = getattr(torch.ops.aten, '_scaled_dot_product_flash_attention_for_cpu', None)


@dataclass(frozen=True)
class Cost:
    parameters: int
    macs: int


def count_macs(run: Callable[[], object]) -> int:
    """The multiply-accumulates in the convolutions, matrix products and attention of a call."""
    extra = {CPU_ATTENTION: _attention_flops} if CPU_ATTENTION else {}
    with FlopCounterMode(display=False, custom_mapping=extra) as counter:
        run()
    return counter.get_total_flops() // 2


def _attention_flops(q: torch.Size, k: torch.Size, *args: Any, **kwargs: Any) -> int:
    return 2 * 2 * prod(q) * k[-2]  # QK^T, and its product with V


def model_costs(model: nn.Module, height: int, width: int) -> dict[str, Cost]:
    """The cost of a detector or classifier, and of its backbone, on one image."""
    model = model.eval().requires_grad_(False)
    backbone: Any = model.backbone
    images = torch.randn(1, getattr(backbone, 'in_channels', 3), height, width)
    shape = (height, width)
    sample = DetDataSample(metainfo=dict(img_shape=shape, batch_input_shape=shape))
    return {
        name: Cost(sum(p.numel() for p in part.parameters()), count_macs(run))
        for name, part, run in (
            ('backbone', backbone, lambda: backbone(images)),
            ('whole model', model, lambda: model(images, [sample], mode='tensor')),
        )
    }
