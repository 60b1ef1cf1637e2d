"""Supply `mmcv._ext` from torchvision where mmcv-lite (2.0 and 2.1) leaves it out.

`mmdet.models` cannot be imported without that module. These functions have the signatures that
mmcv's Python wrappers call, and like the compiled ones they fill the output that they are given.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import NoReturn

import torch
import torchvision
from torch import Tensor

NAME = 'mmcv._ext'
MAX_POOLING = 0  # mmcv's code for pool_mode='max'


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    if offset:  # a side is then x2 - x1 + 1
        boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores, iou_threshold)


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    if pool_mode == MAX_POOLING:
        _refuse("RoIAlign with pool_mode='max'")
    # In deterministic mode, torchvision's Python wrapper would sample the whole map for every bin.
    forward = torch.ops.torchvision.roi_align
    sizes = (aligned_height, aligned_width)
    output.copy_(forward(features, rois, spatial_scale, *sizes, sampling_ratio, aligned))


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_input: Tensor,
    *,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    sizes = (aligned_height, aligned_width, *grad_input.shape)
    if torch.are_deterministic_algorithms_enabled():  # only the CPU's kernel is deterministic
        grad_output, rois = grad_output.cpu(), rois.cpu()
    backward = torch.ops.torchvision._roi_align_backward
    grad_input.copy_(backward(grad_output, rois, spatial_scale, *sizes, sampling_ratio, aligned))


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, *, gamma: float, alpha: float
) -> None:
    if weight.numel():
        _refuse('sigmoid_focal_loss with class weights')
    output.copy_(_focal_loss(logits, labels, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, weight: Tensor, grad: Tensor, *, gamma: float, alpha: float
) -> None:
    with torch.enable_grad():
        logits = logits.detach().requires_grad_()
        loss = _focal_loss(logits, labels, gamma, alpha).sum()
    grad.copy_(torch.autograd.grad(loss, logits)[0])


def _focal_loss(logits: Tensor, labels: Tensor, gamma: float, alpha: float) -> Tensor:
    # The background's label is the number of classes, so its row is all zeros.
    targets = labels[:, None] == torch.arange(logits.shape[1], device=labels.device)
    return torchvision.ops.sigmoid_focal_loss(logits, targets.to(logits.dtype), alpha, gamma)


def _refuse(operator: str) -> NoReturn:
    raise NotImplementedError(
        f'{operator} needs compiled mmcv: mmcv-lite is installed, and torchvision has no '
        "counterpart. Use mmevit's compiled install (environment.yml; see docs/install.md)."
    )


class TorchvisionOps(ModuleType):
    """Stands in for `mmcv._ext`."""

    def __init__(self) -> None:
        super().__init__(NAME)
        # A spec with no loader keeps mmengine's `mmcv_full_available()` false.
        self.__spec__ = ModuleSpec(NAME, loader=None)
        for function in (
            nms,
            roi_align_forward,
            roi_align_backward,
            sigmoid_focal_loss_forward,
            sigmoid_focal_loss_backward,
        ):
            setattr(self, function.__name__, function)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith('_'):
            raise AttributeError(name)
        # mmcv asserts at import that every operator exists, so refuse at the call.
        return lambda *args, **kwargs: _refuse(f'The operator {name!r}')


def provider() -> str:
    """Return the package whose operators are in use."""
    return 'torchvision' if isinstance(sys.modules[NAME], TorchvisionOps) else 'mmcv'


def install() -> None:
    spec = find_spec(NAME)
    if spec is None or spec.origin is None:  # or `worker_ops` offers it
        sys.modules[NAME] = TorchvisionOps()
