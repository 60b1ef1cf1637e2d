"""Teach mmengine's FLOP counter fused attention, which it would count as zero."""

from math import prod
from typing import Any

from mmengine.analysis import complexity_analysis
from mmengine.analysis.jit_handles import get_shape


def _attention_macs(inputs: list[Any], outputs: list[Any]) -> int:
    q, k, v = map(get_shape, inputs[:3])
    return prod(q[:-1]) * k[-2] * (k[-1] + v[-1])  # QK^T, and its product with V


def count_fused_attention() -> None:
    handlers = complexity_analysis._DEFAULT_SUPPORTED_FLOP_OPS
    handlers['aten::scaled_dot_product_attention'] = _attention_macs
