"""The four-stage backbone that both revisions of EViT share."""

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, TypeVar

import mmdet.registry
import mmengine.registry
import mmpretrain.registry
import torch
from mmengine.model import BaseModule, initialize
from torch import Tensor, nn

from ..utils.console import warn
from ..utils.errors import InputError, check_choice
from ..utils.files import FilePath
from ..utils.modules import freeze_statistics
from .arch import STAGES, resolve_arch
from .layers import OutputNorm, to_nhwc
from .stage import Stage
from .variants import VARIANTS, Variant
from .zoo import MEAN, PREFIX, STD, no_weights, pretrained_for, pretrained_like

Network = TypeVar('Network', bound='type[EViTBase]')


class EViTBase(BaseModule):
    """A stem and up to four stages. A subclass supplies the layers.

    Args:
        arch: A variant's name, or a dict of `stem_widths`, `widths`, `depths`, `expansion` and
            optionally `heads`.
        in_channels: Channels of the input image.
        out_indices: The stages to output, in increasing order. A negative index counts from the
            fourth stage. Stages after the last output are not built.
        drop_path_rate: The last block's drop-path rate. It rises linearly from 0 at the first.
        frozen_stages: -1 freezes nothing, 0 the stem, and n the stem and the first n stages.
        norm_eval: Keep BatchNorm's statistics fixed during training.
        with_cp: Use gradient checkpointing in each block, to save memory.
        pretrained: Weights to load now: True for mmevit's pretrained weights, or a name, a file
            or a URL. 'auto' loads mmevit's in `init_weights()`, if it has some for this
            architecture and no `init_cfg` is given.
        init_cfg: `dict(type='Pretrained', checkpoint=FILE)` loads weights in `init_weights()`.

    Attributes:
        out_channels: The channels of each output.
        out_strides: The stride of each output.
        mean, std: The normalization that mmevit's weights expect, for RGB pixels from 0 to 255.
    """

    network: ClassVar[str]  # its name in VARIANTS
    eps: ClassVar[float]  # of the blocks' and the outputs' LayerNorms
    is_loaded = False
    is_init: bool
    init_cfg: dict | list[dict] | None

    def __init__(
        self,
        arch: str | Mapping[str, Any] = 'small',
        *,
        in_channels: int = 3,
        out_indices: int | Sequence[int] = (0, 1, 2, 3),
        drop_path_rate: float = 0.0,
        frozen_stages: int = -1,
        norm_eval: bool = False,
        with_cp: bool = False,
        pretrained: bool | FilePath | None = None,
        init_cfg: dict | list[dict] | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.arch = resolve_arch(arch, VARIANTS[self.network])
        self.out_indices = _stage_indices(out_indices)
        built = self.out_indices[-1] + 1
        check_choice('frozen_stages', frozen_stages, range(-1, built + 1))
        check_choice('norm_eval', norm_eval, (False, True))
        check_choice('with_cp', with_cp, (False, True))
        if not isinstance(pretrained, bool | str | os.PathLike | None):
            raise InputError(f'pretrained must be True, a name or a file, not {pretrained!r}.')
        if type(in_channels) is not int or in_channels < 1:
            raise InputError(f'in_channels must be a positive integer, not {in_channels!r}.')
        if not isinstance(drop_path_rate, int | float) or not 0 <= drop_path_rate < 1:
            raise InputError(f'drop_path_rate must be from 0 to below 1, not {drop_path_rate!r}.')
        self.in_channels = in_channels
        self.mean, self.std = _by_channel(MEAN, in_channels), _by_channel(STD, in_channels)
        self.frozen_stages = int(frozen_stages)
        self.norm_eval = norm_eval
        self.out_channels = tuple(self.arch.widths[i] for i in self.out_indices)
        self.out_strides = tuple(4 * 2**i for i in self.out_indices)

        widths = (self.arch.stem_widths[-1], *self.arch.widths)
        total = sum(self.arch.depths)
        rates = (drop_path_rate * n / (total - 1) for n in range(total))
        self.stem = self.make_stem()
        self.stages = nn.ModuleList(
            Stage(
                self.make_embed(widths[i], widths[i + 1]),
                [self.make_block(i, next(rates)) for _ in range(self.arch.depths[i])],
                with_cp,
            )
            for i in range(built)
        )
        self.out_norms = nn.ModuleList(OutputNorm(dim, self.eps) for dim in widths[1 : built + 1])
        self.train()
        if pretrained and pretrained != 'auto':
            self._load_now(pretrained)
        elif pretrained and not init_cfg and (name := pretrained_like(self.architecture())):
            self.init_cfg = dict(type='Pretrained', checkpoint=name)

    def _load_now(self, pretrained: bool | FilePath) -> None:
        if self.init_cfg:
            raise InputError(f'{pretrained=} and init_cfg both choose the weights. Drop one.')
        name = pretrained_like(self.architecture()) if isinstance(pretrained, bool) else pretrained
        if not name:
            raise InputError(f'{no_weights(self._description())} Drop pretrained=True.')
        self.init_cfg = dict(type='Pretrained', checkpoint=os.fspath(name))
        self.init_weights()
        self.is_init = False  # the `init_cfg` of a model around it may yet overwrite its layers

    def weights_advice(self, option: str = '--pretrained ') -> str:
        """Return the advice for a randomly initialized backbone. `option` takes the weights."""
        if name := pretrained_like(self.architecture()):
            name = name.removeprefix(PREFIX)
            return f'Pass {option}{name if option.startswith("-") else repr(name)}.'
        making = f'Make some with `mmevit distill`, and give them with {option.strip()}.'
        return f'{no_weights(self._description())} {making}'

    def _description(self) -> str:
        """Return the variant's name for a message, and say if its options were changed."""
        variants = [
            Variant(self.network, name)
            for name, arch in VARIANTS[self.network].items()
            if arch == self.arch
        ]
        if not variants:
            return f'an {self.network} of these sizes'
        return variants[0].name + (' with these options' if pretrained_for(variants[0]) else '')

    @abstractmethod
    def make_stem(self) -> nn.Module:
        """Build the layers from the image to stride 2, which work on (B, C, H, W)."""

    @abstractmethod
    def make_embed(self, in_dim: int, dim: int) -> nn.Conv2d:
        """Build the patch embedding: the stride-2 convolution at the start of a stage."""

    @abstractmethod
    def make_block(self, stage: int, drop_path_rate: float) -> nn.Module:
        """Build one block of the given stage."""

    def stem_convs(self, bias: bool) -> list[nn.Conv2d]:
        widths = (self.in_channels, *self.arch.stem_widths)
        return [
            nn.Conv2d(widths[i], widths[i + 1], 3, stride, padding=1, bias=bias)
            for i, stride in enumerate((2, 1, 1))
        ]

    def architecture(self) -> dict[str, Any]:
        """Return the options that affect the outputs. Checkpoints record them."""
        return {'network': self.network, 'in_channels': self.in_channels, **asdict(self.arch)}

    def get_layer_depth(self, param_name: str, prefix: str = '') -> tuple[int, int]:
        """Return a parameter's layer and the number of layers, for layer-wise learning rate decay.

        The stem is layer 0, each block is one more, and all outside `prefix` is the last.
        """
        depths = self.arch.depths[: len(self.stages)]
        layers = sum(depths) + 2
        if not param_name.startswith(prefix):
            return layers - 1, layers
        match param_name.removeprefix(prefix).split('.'):
            case ['stages', stage, 'blocks', block, *_]:
                return sum(depths[: int(stage)]) + int(block) + 1, layers
            case ['stages', stage, *_]:  # an embedding goes with the layer before it
                return sum(depths[: int(stage)]), layers
        return 0, layers

    def init_weights(self) -> None:
        """Apply `init_cfg`. Unlike mmengine's, a pretrained file that does not fit is an error."""
        if self.is_init:
            return
        if not self.pretrained_file:
            warn(f'{self.network} starts from random weights. {self.weights_advice("pretrained=")}')
        steps = self._init_steps()
        initialize(self, [step for step in steps if step['type'] != 'Pretrained'])
        for step in steps:
            if step['type'] == 'Pretrained':
                initialize(self, {**step, 'type': 'EViTPretrained'})  # see checkpoints/weights.py
                self.is_loaded = True
        self.is_init = True

    @property
    def pretrained_file(self) -> str | None:
        files = [step['checkpoint'] for step in self._init_steps() if step['type'] == 'Pretrained']
        return str(files[-1]) if files else None

    def _init_steps(self) -> list[dict]:
        return [self.init_cfg] if isinstance(self.init_cfg, dict) else self.init_cfg or []

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Return a (B, C, H, W) feature map for each of `out_indices`."""
        x = to_nhwc(self.stem(images.contiguous(memory_format=torch.channels_last)))
        maps = []
        for i, stage in enumerate(self.stages):
            x = stage(x)
            if i in self.out_indices:
                maps.append(self.out_norms[i](x))
        return tuple(maps)

    def train(self, mode: bool = True) -> 'EViTBase':
        super().train(mode)
        for part in [self.stem, *self.stages][: self.frozen_stages + 1]:
            part.eval().requires_grad_(False)
        if self.norm_eval:
            freeze_statistics(self)
        return self


def register_backbone(network: Network) -> Network:
    """Register a backbone with mmdet, mmpretrain and mmengine. mmseg inherits mmengine's."""
    for registry in (mmdet.registry, mmpretrain.registry, mmengine.registry):
        registry.MODELS.register_module(module=network)
    return network


def _by_channel(rgb: tuple[float, ...], channels: int) -> tuple[float, ...]:
    if channels == 1:
        return (round(sum(rgb) / 3, 3),)
    return tuple(rgb[channel % 3] for channel in range(channels))


def _stage_indices(out_indices: int | Sequence[int]) -> tuple[int, ...]:
    indices = list(out_indices) if isinstance(out_indices, Sequence) else [out_indices]
    if all(index in range(-STAGES, STAGES) for index in indices):
        stages = [int(index) % STAGES for index in indices]
        if stages and stages == sorted(set(stages)):
            return tuple(stages)
    raise InputError(
        'out_indices must be some of 0, 1, 2, 3, in increasing order (or -4 to -1, counted from '
        f'the end), not {out_indices!r}.'
    )
