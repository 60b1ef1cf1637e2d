"""Any of timm's pyramid backbones in EViT's place, to compare the two under one recipe."""

from importlib.util import find_spec
from typing import Any

from mmengine.model import BaseModule
from torch import Tensor

from ..utils.errors import InputError
from ..utils.modules import freeze_statistics

STRIDES = (4, 8, 16, 32)


class EViTTimmBackbone(BaseModule):
    """Unlike mmpretrain's wrapper, it downloads nothing until a new run asks for its weights.

    Args:
        model_name: A name in timm's own registry, such as 'resnet18.a1_in1k'.
        pretrained: Fetch timm's weights in `init_weights()`.
    """

    in_channels = 3
    is_init: bool

    def __init__(self, model_name: str, pretrained: bool = False) -> None:
        super().__init__()
        self.model_name, self.pretrained = model_name, pretrained
        self.network = _create(model_name, pretrained=False)
        strides = self.network.feature_info.reduction()
        channels = self.network.feature_info.channels()
        if not set(STRIDES) <= set(strides):
            raise InputError(f'{model_name} has no maps at strides {STRIDES}. Choose another.')
        self.levels = [strides.index(stride) for stride in STRIDES]
        self.out_channels = [channels[level] for level in self.levels]
        self.is_channels_last = getattr(self.network, 'output_fmt', 'NCHW') == 'NHWC'

    def init_weights(self) -> None:
        if self.pretrained and not self.is_init:
            self.network.load_state_dict(_create(self.model_name, pretrained=True).state_dict())
        self.is_init = True

    def train(self, mode: bool = True) -> 'EViTTimmBackbone':
        """Pretrained statistics stay fixed, as in mmdet's ResNet, since batches are small."""
        super().train(mode)
        if self.pretrained:
            freeze_statistics(self)
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.network(images)
        order = (0, 3, 1, 2) if self.is_channels_last else (0, 1, 2, 3)
        return tuple(maps[level].permute(order).contiguous() for level in self.levels)


def timm_channels(model_name: str) -> list[int]:
    return EViTTimmBackbone(model_name).out_channels


def timm_normalization(model_name: str) -> dict[str, list[float]]:
    """Return the mean and std that the model's weights expect, for pixels from 0 to 255."""
    expected = _create(model_name, pretrained=False).pretrained_cfg
    return {key: [round(255 * x, 3) for x in expected[key]] for key in ('mean', 'std')}


def _create(model_name: str, pretrained: bool) -> Any:
    if not find_spec('timm'):
        raise InputError(f'{model_name} needs timm. Run `pip install timm`.')
    import timm

    # A name with a prefix, as a checkpoint might hold one, would reach a hub or a folder.
    if ':' in model_name or not timm.is_model(model_name):
        raise InputError(f'timm has no model {model_name!r}. `timm.list_models()` lists them.')
    try:
        return timm.create_model(model_name, pretrained=pretrained, features_only=True)
    except Exception as error:  # the hub, the cache and timm each have their own errors
        cause = str(error).strip().partition('\n')[0]
        raise InputError(
            f'Cannot load {model_name}: {cause} Check the name and the connection.'
        ) from None
