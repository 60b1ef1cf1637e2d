"""EViT, as in Shi et al., arXiv 2310.06629 (October 2023)."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from ..utils.errors import InputError, check_choice, check_positive, positive_ints
from .arch import STAGES
from .attention import FoveaAttention
from .base import EViTBase, register_backbone
from .bfsa import BFSA, CONNECTIONS, LIA
from .block import BEVBlock
from .layers import Conv, chain, mlp
from .reduction import TIF, csr

REDUCTIONS = {'tif': TIF, 'csr': csr}


@register_backbone
class EViT(EViTBase):
    """The Eagle Vision Transformer: it returns feature maps at strides 4, 8, 16 and 32.

    Args:
        arch: 'tiny', 'small', 'base', 'large', or a dict of sizes.
        connection: How the two foveae are connected: 'bifovea', 'parallel' or 'cascade' (Table 6).
        reduction: How keys and values are reduced: 'tif' or 'csr' (Table 6).
        shallow_ratios: SFA's reduction ratio c in each stage.
        deep_ratios: DFA's reduction ratio f in each stage.
        fovea_norms: Normalize LIA's output and the DFA's input. Loading weights sets this to
            what they were trained with.
        max_keys: Cap each fovea's key/value tokens at this number, by average pooling. None is
            the paper's network.
        **options: The arguments of `EViTBase`.
    """

    network = 'EViT'
    eps = 1e-5

    def __init__(
        self,
        arch: str | Mapping[str, Any] = 'small',
        *,
        connection: str = 'bifovea',
        reduction: str = 'tif',
        shallow_ratios: Sequence[int] = (8, 4, 2, 1),
        deep_ratios: Sequence[int] = (4, 2, 1, 1),
        fovea_norms: bool = True,
        max_keys: int | None = None,
        **options: Any,
    ) -> None:
        check_choice('connection', connection, CONNECTIONS)
        check_choice('reduction', reduction, REDUCTIONS)
        check_choice('fovea_norms', fovea_norms, (False, True))
        if max_keys is not None:
            check_positive('max_keys', max_keys)
        self.max_keys = max_keys
        self._built_with_norms = fovea_norms
        self.connection = connection
        self.reduction = reduction
        self.shallow_ratios = _powers_of_two('shallow_ratios', shallow_ratios)
        self.deep_ratios = _powers_of_two('deep_ratios', deep_ratios)
        super().__init__(arch, **options)

    def make_stem(self) -> nn.Module:
        layers: dict[str, nn.Module] = {}
        for i, conv in enumerate(self.stem_convs(bias=False), start=1):
            norm = nn.BatchNorm2d(conv.out_channels)
            layers |= {f'conv{i}': conv, f'norm{i}': norm, f'act{i}': nn.GELU()}
        return chain(**layers)

    def make_embed(self, in_dim: int, dim: int) -> nn.Conv2d:
        return Conv(in_dim, dim, 3, stride=2, padding=1)

    def make_block(self, stage: int, drop_path_rate: float) -> nn.Module:
        dim, hidden_dim = self.arch.widths[stage], self.arch.hidden_width(stage)
        heads, reduction = self.arch.heads[stage], REDUCTIONS[self.reduction]
        sfa, dfa = (
            FoveaAttention(dim, heads, reduction(dim, ratio), self.max_keys)
            for ratio in (self.shallow_ratios[stage], self.deep_ratios[stage])
        )
        bfsa = BFSA(sfa, LIA(dim, hidden_dim), dfa, self.connection, self._built_with_norms)
        return BEVBlock(dim, bfsa, mlp(dim, hidden_dim, dim), drop_path_rate, self.eps)

    @property
    def fovea_norms(self) -> bool:
        return all(module.has_norms for module in self.modules() if isinstance(module, BFSA))

    def architecture(self) -> dict[str, Any]:
        options = ('connection', 'reduction', 'shallow_ratios', 'deep_ratios', 'fovea_norms')
        return super().architecture() | {name: getattr(self, name) for name in options}


def _powers_of_two(name: str, values: Sequence[int]) -> tuple[int, ...]:
    ratios = positive_ints(name, values, STAGES)
    if any(ratio.bit_count() != 1 for ratio in ratios):
        raise InputError(f'{name} must be powers of two (1, 2, 4, 8, ...), not {values!r}.')
    return ratios
