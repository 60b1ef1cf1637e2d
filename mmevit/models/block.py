"""The Bionic Eagle Vision block (Eq. 1-3)."""

from torch import Tensor, nn
from torchvision.ops import StochasticDepth

from .layers import ResidualDWConv


class BEVBlock(nn.Module):
    """A convolutional positional embedding (CPE), then BFSA, then the feed-forward network."""

    def __init__(
        self, dim: int, bfsa: nn.Module, cffn: nn.Module, drop_path_rate: float, eps: float
    ) -> None:
        super().__init__()
        self.cpe = ResidualDWConv(dim)
        self.norm1 = nn.LayerNorm(dim, eps)
        self.bfsa = bfsa
        self.norm2 = nn.LayerNorm(dim, eps)
        self.cffn = cffn
        self.drop_path = StochasticDepth(drop_path_rate, mode='row')
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        x = self.cpe(x)  # Eq. 1, which adds x itself
        x = x + self.drop_path(self.bfsa(self.norm1(x)))  # Eq. 2
        return x + self.drop_path(self.cffn(self.norm2(x)))  # Eq. 3
