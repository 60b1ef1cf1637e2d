"""Stop a run at a non-finite loss or gradient, before the optimizer applies it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from mmengine import dist
from mmengine.runner import Runner
from torch import Tensor, nn
from torch.optim import Optimizer

from ..compat.kernels import norms
from ..utils.errors import InputError
from .optimizer import each_wrapper

MATCHING_FAILURES = ('matrix contains invalid numeric entries', 'cost matrix is infeasible')


class NonFiniteGuard:
    """Watches the model and the optimizer themselves, so it works under any optimizer wrapper."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.batch: Any = None  # the loop keeps this current

    @contextmanager
    def watching(self) -> Iterator[None]:
        model = getattr(self.runner.model, 'module', self.runner.model)
        with ExitStack() as hooks:
            hooks.enter_context(model.register_forward_hook(self._check_losses))
            for each in each_wrapper(self.runner.optim_wrapper):
                # fp16 gradients overflow by design, and the loss scaler skips those steps.
                if not (hasattr(each, 'loss_scaler') and each.loss_scaler.is_enabled()):
                    check = partial(self._check_gradients, model)
                    hooks.enter_context(each.optimizer.register_step_pre_hook(check))
            try:
                yield
            except ValueError as error:
                # DETR and Mask2Former match predictions to labels first, and scipy fails there.
                if str(error) not in MATCHING_FAILURES:
                    raise
                raise self._error('prediction', [self._images()]) from None

    def _check_losses(self, model: nn.Module, inputs: Any, output: Any) -> None:
        if not model.training or not isinstance(output, Mapping):
            return
        losses = {name: _total(value) for name, value in output.items() if 'loss' in name}
        is_finite = torch.as_tensor(sum(losses.values())).isfinite()
        failures = is_finite.logical_not().int()
        dist.all_reduce(failures)
        if failures:
            values = ', '.join(f'{name}={float(value):.4g}' for name, value in losses.items())
            self._stop('loss', None if is_finite else f'{self._images()} ({values})')

    def _check_gradients(self, model: nn.Module, optimizer: Optimizer, *_: Any) -> None:
        # DDP has averaged them, so every rank sees the same.
        gradients = [p.grad for p in model.parameters() if p.grad is not None]
        if gradients and not norms(gradients).isfinite().all():
            self._stop('gradient', self._images())

    def _images(self) -> str:
        samples = self.batch.get('data_samples', []) if isinstance(self.batch, Mapping) else []
        return ', '.join(str(s.get('img_path') or f'sample {s.get("sample_idx")}') for s in samples)

    def _stop(self, what: str, images: str | None) -> None:
        raise self._error(what, dist.all_gather_object(images))

    def _error(self, what: str, images: list[str | None]) -> InputError:
        culprits = ''.join(f'\n  {found}' for found in images if found)
        epoch = f' (epoch {self.runner.epoch + 1})' if self.runner.train_loop.by_epoch else ''
        return InputError(
            f'The {what} is not finite at iteration {self.runner.iter + 1}{epoch}, '
            f'on these images:{culprits}\n'
            'The weights and the checkpoints are unaffected. Check the labels with '
            '`mmevit check`, or lower the learning rate, or set optim_wrapper.clip_grad.'
        )


def _total(loss: Tensor | Sequence[Tensor]) -> Tensor | int:
    """Sum a loss, which a head may give as a list with one for each level."""
    parts = [loss] if isinstance(loss, Tensor) else loss
    return sum(part.detach().float().sum() for part in parts)
