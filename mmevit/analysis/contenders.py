"""The backbones that the benchmark knows, and the work that it gives them."""

from collections.abc import Callable
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.model import initialize
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ..config import build_model, load_config
from ..engine.precision import keep_boxes_in_fp32
from ..models.attention import FoveaAttention, merge_heads, split_heads
from ..models.variants import VARIANTS

SMALL = dict(type='EViT', arch='small')
BACKBONES: dict[str, dict[str, Any]] = {
    **{
        f'{network.lower()}-{arch}': dict(type=network, arch=arch)
        for network, archs in VARIANTS.items()
        for arch in archs
    },
    'evit-small-cp': dict(SMALL, with_cp=True),
    'evit-small-plain': SMALL,
    'evit-small-coarse': dict(SMALL, shallow_ratios=(16, 8, 4, 2), deep_ratios=(8, 4, 2, 1)),
    # As in mmdet's configs, but like ours with no drop path and nothing frozen.
    'pvtv2-b2': dict(
        type='PyramidVisionTransformerV2', embed_dims=64, num_layers=[3, 4, 6, 3], drop_path_rate=0
    ),
    'swin-t': dict(type='SwinTransformer', drop_path_rate=0),
    'resnet-50': dict(type='ResNet', depth=50, norm_eval=False),
}
RIVAL_WIDTHS = {
    'pvtv2-b2': (64, 128, 320, 512),
    'swin-t': (96, 192, 384, 768),
    'resnet-50': (256, 512, 1024, 2048),
}


def materialised_attention(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    """Eq. 6 as it is written, with the whole matrix in memory."""
    queries, keys, values = (split_heads(x, heads) for x in (q, k, v))
    weights = (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1)
    return merge_heads(weights @ values, like=q)


def build_detector(name: str) -> nn.Module:
    """Table 3's RetinaNet on the named backbone, with random weights."""
    cfg = load_config('mmevit::retinanet_evit_small_fpn_1x_coco.py')
    cfg.model.backbone = backbone = BACKBONES[name]
    widths = RIVAL_WIDTHS.get(name) or VARIANTS[backbone['type']][backbone['arch']].widths
    cfg.model.neck.in_channels = list(widths)
    detector: Any = build_model(cfg)
    initialize(detector.bbox_head, detector.bbox_head.init_cfg)  # or NMS would get every anchor
    keep_boxes_in_fp32(detector)
    if name.endswith('-plain'):
        for module in detector.modules():
            if isinstance(module, FoveaAttention):
                module.kernel = materialised_attention
    return detector


def workload(
    detector: Any, images: Tensor, scope: str, mode: str, precision: str
) -> Callable[[], None]:
    """One inference, or one forward and backward pass."""
    training, shape = mode == 'training', tuple(images.shape[2:])
    sample = DetDataSample(metainfo=dict(img_shape=shape, pad_shape=shape, scale_factor=(1, 1)))
    boxes = images.new_tensor([[0.1, 0.1, 0.3, 0.4], [0.4, 0.3, 0.9, 0.8]]) * min(shape)
    sample.gt_instances = InstanceData(bboxes=boxes, labels=boxes.new_tensor([0, 1]).long())

    def loss_or_result() -> Any:
        if scope == 'backbone':
            maps = detector.backbone(images)
            return training and sum(out.float().square().mean() for out in maps)
        result = detector(images, [sample] * len(images), mode='loss' if training else 'predict')
        return training and detector.parse_losses(result)[0]

    def run() -> None:
        detector.train(training)
        autocast = torch.autocast(images.device.type, torch.bfloat16, enabled=precision == 'bf16')
        with torch.set_grad_enabled(training), autocast:
            loss = loss_or_result()
        if training:
            loss.backward()
            detector.zero_grad()

    return run
