"""Bi-Fovea Self-Attention (Eq. 7-9), and the two wirings that Table 6 compares it with."""

import torch.nn.functional as F
from torch import Tensor, nn

from .attention import FoveaAttention
from .bands import in_bands
from .layers import DWConv, Linear

CONNECTIONS = ('bifovea', 'parallel', 'cascade')


class LIA(nn.Module):
    """Local Information Awareness (Eq. 7)."""

    def __init__(self, dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.fc1 = Linear(dim, hidden_dim)
        self.dwconv = DWConv(hidden_dim)
        self.fc2 = Linear(hidden_dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        return in_bands(self.local, x, self.fc1.out_features, reach=1)

    def local(self, x: Tensor) -> Tensor:
        h = F.gelu(self.fc1(x))
        return self.fc2(F.gelu(h + self.dwconv(h)))


class BFSA(nn.Module):
    """The shallow fovea (SFA) surveys the scene, and the deep fovea (DFA) looks closer."""

    def __init__(self, sfa: FoveaAttention, lia: LIA, dfa: FoveaAttention, connection: str) -> None:
        super().__init__()
        self.connection = connection
        self.sfa = sfa
        self.lia = lia
        if connection == 'bifovea':
            self.mix = Linear(dfa.q.in_features, dfa.q.in_features)
        self.dfa = dfa

    def forward(self, x: Tensor) -> Tensor:
        s = self.sfa(x)
        if self.connection == 'parallel':
            return s + self.dfa(self.lia(x))
        if self.connection == 'cascade':
            return self.dfa(self.lia(x + s))
        return s + self.dfa(self.mix(s + self.lia(x + s)))  # Eq. 8-9
