"""Bi-Fovea Self-Attention (Eq. 7-9), and the two connections that Table 6 compares it with."""

from collections.abc import Mapping
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from .attention import FoveaAttention
from .kernels import Linear
from .kernels.bands import in_row_chunks
from .layers import ResidualDWConv, to_nchw, to_nhwc

CONNECTIONS = ('bifovea', 'parallel', 'cascade')


class LIA(nn.Module):
    """Local Information Awareness (Eq. 7)."""

    def __init__(self, dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.fc1 = Linear(dim, hidden_dim)
        self.dwconv = ResidualDWConv(hidden_dim)
        self.fc2 = Linear(hidden_dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        # The same as self._forward(x), which a CPU computes faster a few rows at a time.
        return in_row_chunks(self._forward, x, self.fc1.out_features, reach=1)

    def _forward(self, x: Tensor) -> Tensor:
        h = F.gelu(self.fc1(x))
        return self.fc2(F.gelu(self.dwconv(h)))  # Eq. 7; dwconv adds h itself


class BFSA(nn.Module):
    """Shallow Fovea Attention (SFA), then LIA, then Deep Fovea Attention (DFA).

    With x as the paper's X', and `mix` as its 1x1 Conv:

        X'' = Conv(SFA(X') + LIA(X' + SFA(X')))   (Eq. 8)
        Out = SFA(X') + DFA(X'')                  (Eq. 9)

    The paper writes Eq. 9 as Concat(a + b), which has one argument and is read as the sum. It also
    omits normalization. We add a BatchNorm after LIA and a LayerNorm before the DFA: without them,
    the DFA's input starts near zero and gets almost no gradient, and nothing bounds it later.
    """

    lia_norm: Any
    dfa_norm: nn.Module

    def __init__(
        self, sfa: FoveaAttention, lia: LIA, dfa: FoveaAttention, connection: str, norms: bool
    ) -> None:
        super().__init__()
        self.connection = connection
        self.sfa = sfa
        self.lia = lia
        if connection == 'bifovea':
            self.mix = Linear(dfa.q.in_features, dfa.q.in_features)
        self.dfa = dfa
        self._set_norms(norms)

    def forward(self, x: Tensor) -> Tensor:
        sfa_out = self.sfa(x)
        if self.connection == 'parallel':
            return sfa_out + self._norm_then_dfa(self._lia_then_norm(x))
        if self.connection == 'cascade':
            return self._norm_then_dfa(self._lia_then_norm(x + sfa_out))
        mixed = self.mix(sfa_out + self._lia_then_norm(x + sfa_out))  # Eq. 8
        return sfa_out + self._norm_then_dfa(mixed)  # Eq. 9

    def _lia_then_norm(self, x: Tensor) -> Tensor:
        y, norm = to_nchw(self.lia(x)), self.lia_norm
        if self.has_norms and norm.training and _is_one_cell(y):  # one value has no variance
            return to_nhwc(F.batch_norm(y, norm.running_mean, norm.running_var))
        return to_nhwc(norm(y))

    def _norm_then_dfa(self, x: Tensor) -> Tensor:
        return self.dfa(self.dfa_norm(x))

    @property
    def has_norms(self) -> bool:
        return not isinstance(self.lia_norm, nn.Identity)

    def _set_norms(self, norms: bool) -> None:
        """Add or remove the two normalizations. They have no parameters for an optimizer."""
        weight = self.lia.fc2.weight
        batch_norm = nn.BatchNorm2d(len(weight), affine=False).to(weight).train(self.training)
        self.lia_norm = batch_norm if norms else nn.Identity()
        self.dfa_norm = (
            nn.LayerNorm(len(weight), elementwise_affine=False) if norms else nn.Identity()
        )

    def match_norms_to(self, state: Mapping[str, Tensor], prefix: str) -> None:
        """Add or remove the normalizations, to match the weights in `state`."""
        norms = f'{prefix}lia_norm.running_mean' in state
        if f'{prefix}lia.fc2.weight' in state and norms != self.has_norms:
            self._set_norms(norms)

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, *args: Any, **options: Any
    ) -> None:
        self.match_norms_to(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args, **options)


def _is_one_cell(x: Tensor) -> bool:
    return isinstance(x, Tensor) and x.numel() == x.shape[1]  # torch.fx passes no tensor
