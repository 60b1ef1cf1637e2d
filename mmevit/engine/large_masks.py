"""Predict masks for large images with memory that depends on the input size only.

mmdet pastes every mask into one array at the image's own size: 5 GB for 100 masks at 50
megapixels. Here the model pastes at its input's size, and each mask is then enlarged and encoded.
"""

from math import prod
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask
from torch import Tensor, nn

from ..utils.modules import parts_named

LARGE = 4_000_000  # pixels
TRUE_SIZE = 'true_size'  # the key under which a sample keeps its real shape and scale


def encode_large_masks(model: nn.Module) -> None:
    """From now on, the masks that `model` predicts for a large image are a list of RLEs."""
    if parts_named(model, 'mask_head') or parts_named(model, 'panoptic_fusion_head'):
        model.register_forward_pre_hook(_shrink_original_size, with_kwargs=True)
        model.register_forward_hook(_enlarge)


def _shrink_original_size(model: nn.Module, args: Any, options: dict[str, Any]) -> None:
    if options.get('mode') != 'predict':
        return
    for sample in options.get('data_samples') or ():
        shape, scale = sample.get('ori_shape'), sample.get('scale_factor')
        if shape and scale is not None and prod(shape[:2]) > LARGE and prod(scale) < 0.5:
            small = (round(shape[0] * scale[1]), round(shape[1] * scale[0]))
            sample.set_metainfo({TRUE_SIZE: (shape, scale), 'ori_shape': small})
            sample.set_metainfo({'scale_factor': (1.0, 1.0)})


def _enlarge(model: nn.Module, args: Any, outputs: Any) -> None:
    if not isinstance(outputs, list):  # losses, or tensors
        return
    for sample in outputs:
        if TRUE_SIZE not in sample:
            continue
        shape, scale = sample.pop(TRUE_SIZE)
        sample.set_metainfo({'ori_shape': shape, 'scale_factor': scale})
        if (found := sample.get('pred_instances')) is None:
            continue
        found.bboxes = found.bboxes / found.bboxes.new_tensor([*scale, *scale])
        if 'masks' in found:
            found.masks = [_enlarged_rle(mask, shape) for mask in found.masks]


def _enlarged_rle(mask: Tensor, shape: tuple[int, int]) -> dict[str, Any]:
    # Transposed, as an RLE runs down the columns.
    columns = np.ascontiguousarray(mask.cpu().numpy().T, np.uint8)
    return coco_mask.encode(cv2.resize(columns, shape[:2], interpolation=cv2.INTER_LINEAR).T)
