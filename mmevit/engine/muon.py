"""Muon on the weight matrices, and AdamW on everything else."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import torch
from mmengine import dist
from mmengine.registry import OPTIMIZERS
from torch import Tensor

from ..compat.muon import StayInFp32
from ..utils.console import warn
from ..utils.machine import cpu_has_bf16

FALLBACK_SCALE = 1 / 3  # of the learning rate: AdamW is not stable at Muon's


@OPTIMIZERS.register_module()
class EViTMuon(torch.optim.Optimizer):
    """One optimizer with one state, so that schedulers and checkpoints treat it like any other.

    Muon's updates are scaled to the size of AdamW's, so the two share `lr` and `weight_decay`.

    Args:
        params: Tensors, or groups of them.
        lr: The learning rate.
        weight_decay: Decoupled, as in AdamW.
        momentum: The momentum of Muon.
        betas: The betas of AdamW.
        kernels: Give Muon the kernels of convolutions too, flattened into matrices.
        matrices: Give Muon the weights of linear layers. Without this and `kernels`, a group has
            plain AdamW.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 3e-3,
        weight_decay: float = 0.05,
        momentum: float = 0.9,
        betas: tuple[float, float] = (0.9, 0.95),
        kernels: bool = False,
        matrices: bool = True,
    ) -> None:
        settings = dict(lr=lr, weight_decay=weight_decay, momentum=momentum, betas=betas)
        super().__init__(params, settings | dict(kernels=kernels, matrices=matrices))
        if not hasattr(torch.optim, 'Muon'):
            warn(
                f'torch {torch.__version__} has no Muon, so AdamW is used, at a third of the '
                'learning rate. It converges more slowly. Muon came with torch 2.9.'
            )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            for tensor in group['params']:
                if ('momentum_buffer' in self.state[tensor]) != _suits_muon(tensor, group):
                    self.state[tensor].clear()  # saved under a torch that chose the other optimizer

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            tensors = [tensor for tensor in group['params'] if tensor.grad is not None]
            if matrices := [tensor for tensor in tensors if _suits_muon(tensor, group)]:
                self._step_muon(matrices, group)
            if others := [tensor for tensor in tensors if not _suits_muon(tensor, group)]:
                self._step_adamw(others, group)
        return loss

    @torch.no_grad()
    def _step_muon(self, tensors: list[Tensor], group: dict[str, Any]) -> None:
        """Orthogonalizing is slow, so the processes take turns and send each other the results."""
        rank, ranks = dist.get_dist_info()
        tensors = sorted(tensors, key=lambda tensor: tensor.shape)  # which balances the ranks' work
        for index, tensor in enumerate(tensors):
            assert tensor.grad is not None
            gradient, state = tensor.grad.flatten(1), self.state[tensor]
            state.setdefault('momentum_buffer', torch.zeros_like(gradient))
            if index % ranks == rank:
                _step_matrix(tensor.view(gradient.shape), gradient, state, group)
            else:  # every process keeps the whole state, for the checkpoint
                state['momentum_buffer'].lerp_(gradient, 1 - group['momentum'])
        for index, tensor in enumerate(tensors):
            dist.broadcast(tensor.detach(), src=index % ranks)

    def _step_adamw(self, tensors: list[Tensor], group: dict[str, Any]) -> None:
        lr = group['lr'] * (1 if hasattr(torch.optim, 'Muon') else FALLBACK_SCALE)
        settings = dict(betas=group['betas'], weight_decay=group['weight_decay'])
        is_fused = tensors[0].is_cpu and torch.__version__ >= '2.4'  # four times as fast
        adamw = torch.optim.AdamW(tensors, lr, fused=is_fused or None, **settings)
        adamw.state = self.state
        adamw.step()


def _step_matrix(matrix: Tensor, gradient: Tensor, state: dict, group: dict[str, Any]) -> None:
    matrix = matrix.detach()
    matrix.grad = gradient
    settings = {name: group[name] for name in ('lr', 'weight_decay', 'momentum')}
    muon = torch.optim.Muon([matrix], adjust_lr_fn='match_rms_adamw', **settings)
    muon.state[matrix] = state
    with StayInFp32() if matrix.is_cpu and not cpu_has_bf16() else nullcontext():
        muon.step()


def _suits_muon(tensor: Tensor, group: dict[str, Any]) -> bool:
    is_kernel = tensor.ndim == 4 and group.get('kernels', False)
    is_matrix = tensor.ndim == 2 and group.get('matrices', True)
    return (is_matrix or is_kernel) and hasattr(torch.optim, 'Muon')
