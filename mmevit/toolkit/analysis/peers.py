"""The backbones that the benchmark knows."""

from importlib.util import find_spec
from typing import Any

from mmengine.model import initialize
from torch import Tensor, nn

from ...config.building import build_model
from ...config.loading import load_config
from ...engine.precision import keep_boxes_in_fp32
from ...models.attention import FoveaAttention, merge_heads, split_heads
from ...models.kernels import plain_attention
from ...models.variants import VARIANTS
from ...utils.errors import InputError

CONFIG = 'mmevit::retinanet_evit_small_fpn_1x_coco.py'
TIMM_PVT = 'timm-pvtv2-b2'
SMALL = dict(type='EViT', arch='small')
BACKBONES: dict[str, dict[str, Any]] = {
    **{
        f'{network.lower()}-{arch}': dict(type=network, arch=arch)
        for network, archs in VARIANTS.items()
        for arch in archs
    },
    'evit-small-cp': dict(SMALL, with_cp=True),
    'evit-small-plain': SMALL,
    'evit-small-stock': SMALL,  # its step is taken by mmengine's own runner
    'evit-small-coarse': dict(SMALL, shallow_ratios=(16, 8, 4, 2), deep_ratios=(8, 4, 2, 1)),
    'evit-small-300': dict(SMALL, max_keys=300),
    # As in mmdet's configs, but like ours with no drop path and nothing frozen.
    'pvtv2-b2': dict(
        type='PyramidVisionTransformerV2', embed_dims=64, num_layers=[3, 4, 6, 3], drop_path_rate=0
    ),
    TIMM_PVT: dict(type='torch.nn.Identity'),  # put in below: mmdet has no wrapper for timm
    'swin-t': dict(type='SwinTransformer', drop_path_rate=0),
    'resnet-50': dict(type='ResNet', depth=50, norm_eval=False),
}
PEER_WIDTHS = {
    'pvtv2-b2': (64, 128, 320, 512),
    TIMM_PVT: (64, 128, 320, 512),
    'swin-t': (96, 192, 384, 768),
    'resnet-50': (256, 512, 1024, 2048),
}


def materialized_attention(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    """With the whole matrix in memory, at any size."""
    queries, keys, values = (split_heads(x, heads) for x in (q, k, v))
    return merge_heads(plain_attention(queries, keys, values), like=q)


def build_detector(name: str) -> nn.Module:
    """Table 3's RetinaNet on the named backbone, with random weights."""
    cfg = load_config(CONFIG)
    cfg.model.backbone = backbone = BACKBONES[name]
    widths = PEER_WIDTHS.get(name) or VARIANTS[backbone['type']][backbone['arch']].widths
    cfg.model.neck.in_channels = list(widths)
    detector = build_model(cfg)
    if name == TIMM_PVT:
        detector.backbone = _timm_backbone('pvt_v2_b2')
    initialize(detector.bbox_head, detector.bbox_head.init_cfg)  # or NMS would get every anchor
    keep_boxes_in_fp32(detector)
    if name.endswith('-plain'):
        for module in detector.modules():
            if isinstance(module, FoveaAttention):
                module.attention_fn = materialized_attention
    return detector


def _timm_backbone(name: str) -> nn.Module:
    if not find_spec('timm'):
        raise InputError(f'{TIMM_PVT} needs timm. Run `pip install timm`.')
    import timm

    return timm.create_model(name, features_only=True)
