"""The authors' revision of October 2024: the network behind their released weights."""

import torch.nn.functional as F
from torch import Tensor, nn

from .attention import FoveaAttention
from .base import EViTBase, register_backbone
from .block import BEVBlock
from .kernels import Linear
from .kernels.bands import in_row_chunks
from .layers import DWConv, PatchConv, chain, to_nchw, to_nhwc

RATIOS = (8, 4, 2, 1)


class BFSA2024(nn.Module):
    """Two foveae with the same reduction ratio. The DFA attends to the SFA's output."""

    def __init__(self, dim: int, heads: int, ratio: int) -> None:
        super().__init__()

        def fovea() -> FoveaAttention:
            conv = PatchConv(dim, dim, ratio, groups=dim)
            return FoveaAttention(
                dim, heads, chain(conv=conv, norm=nn.LayerNorm(dim), act=nn.GELU())
            )

        self.sfa = fovea()
        self.dfa = fovea()

    def forward(self, x: Tensor) -> Tensor:
        s = self.sfa(x)
        return self.dfa.proj(s + self.dfa.attend(s))


class CFFN2024(nn.Module):
    """A feed-forward network that sums the outputs of two successive depthwise convolutions."""

    def __init__(self, dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.fc1 = Linear(dim, hidden_dim)
        self.dwconv1 = DWConv(hidden_dim)
        self.norm1 = nn.BatchNorm2d(hidden_dim)
        self.dwconv2 = DWConv(hidden_dim)
        self.norm2 = nn.BatchNorm2d(hidden_dim)
        self.fc2 = Linear(hidden_dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        if self.norm1.training:  # its statistics are those of the whole map
            return self.local(x)
        return in_row_chunks(self.local, x, self.fc1.out_features, reach=2)

    def local(self, x: Tensor) -> Tensor:
        a = to_nhwc(self.norm1(to_nchw(F.gelu(self.dwconv1(self.fc1(x))))))
        b = to_nhwc(self.norm2(to_nchw(F.gelu(self.dwconv2(a)))))
        return self.fc2(a + b)


@register_backbone
class EViT2024(EViTBase):
    """The revised Eagle Vision Transformer. It takes the arguments of `EViTBase`."""

    network = 'EViT2024'
    eps = 1e-6

    def make_stem(self) -> nn.Module:
        layers: dict[str, nn.Module] = {}
        for i, conv in enumerate(self.stem_convs(bias=True), start=1):
            norm = nn.BatchNorm2d(conv.out_channels)
            layers |= {f'conv{i}': conv, f'act{i}': nn.GELU(), f'norm{i}': norm}
        return chain(**layers)

    def make_embed(self, in_dim: int, dim: int) -> nn.Conv2d:
        return PatchConv(in_dim, dim, 2)

    def make_block(self, stage: int, drop_path_rate: float) -> nn.Module:
        dim, heads, ratio = self.arch.widths[stage], self.arch.heads[stage], RATIOS[stage]
        bfsa = (
            BFSA2024(dim, heads, ratio) if ratio > 1 else FoveaAttention(dim, heads, nn.Identity())
        )
        cffn = CFFN2024(dim, self.arch.hidden_width(stage))
        return BEVBlock(dim, bfsa, cffn, drop_path_rate, self.eps)
