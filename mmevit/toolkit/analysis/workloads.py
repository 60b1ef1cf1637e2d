"""The work that the benchmark times."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.dataset import pseudo_collate
from mmengine.runner import Runner
from mmengine.structures import InstanceData
from torch import Tensor
from torch.utils.data import DataLoader

from ...config.loading import load_config
from ...engine.runner import EViTRunner
from .peers import CONFIG

# A detector's batches keep changing shape. A round of steps takes these fractions of each side.
STEP_SHAPES = ((1.0, 1.0), (1.0, 0.8), (0.9, 0.9))


def single_pass(
    detector: Any, images: Tensor, scope: str, mode: str, precision: str
) -> Callable[[], None]:
    """Return a function that runs one pass of the 'backbone' or the 'detector'."""
    samples = [_labelled(*images.shape[2:]).to(images.device)] * len(images)

    def autocast() -> torch.autocast:
        return torch.autocast(images.device.type, torch.bfloat16, enabled=precision == 'bf16')

    def infer() -> None:
        detector.eval()
        with torch.no_grad(), autocast():
            if scope == 'backbone':
                detector.backbone(images)
            else:
                detector(images, samples, mode='predict')

    def train() -> None:
        detector.train()
        loss: Any
        with autocast():
            if scope == 'backbone':
                loss = sum(out.float().square().mean() for out in detector.backbone(images))
            else:
                loss, _ = detector.parse_losses(detector(images, samples, mode='loss'))
        loss.backward()
        detector.zero_grad()

    return train if mode == 'training' else infer


def training_steps(
    detector: Any, size: tuple[int, int], batch: int, precision: str, is_ours: bool, folder: str
) -> Callable[[], None]:
    """Return a function that runs a training step at each of STEP_SHAPES, without data loading."""
    samples = []
    for height_factor, width_factor in STEP_SHAPES:
        height, width = round(size[0] * height_factor), round(size[1] * width_factor)
        pixels = torch.randint(256, (3, height, width), dtype=torch.uint8)
        samples += [dict(inputs=pixels, data_samples=_labelled(height, width))] * batch
    cfg = load_config(CONFIG)
    cfg.optim_wrapper.optimizer.lr = 1e-7  # as early in the warm-up
    if not is_ours:
        del cfg.optim_wrapper['constructor']
    if precision == 'bf16':  # mmengine's wrapper needs a GPU
        on_gpu = next(detector.parameters()).is_cuda
        amp = dict(type='AmpOptimWrapper', dtype='bfloat16')
        cfg.optim_wrapper.update(amp if on_gpu else dict(type='EViTBf16OptimWrapper'))
    runner = (EViTRunner if is_ours else Runner)(
        detector,
        folder,
        DataLoader(samples, batch, collate_fn=pseudo_collate),  # type: ignore[arg-type]
        train_cfg=dict(by_epoch=True, max_epochs=10**6),
        optim_wrapper=cfg.optim_wrapper,
        default_hooks=dict(checkpoint=None, logger=None),
        default_scope='mmdet',
        log_level='ERROR',
        cfg=dict(tensorboard=False),
    )
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    runner.call_hook('before_train')
    loop = runner.train_loop

    def run() -> None:
        with loop.guard.watching() if is_ours else nullcontext():
            loop.run_epoch()

    return run


def _labelled(height: int, width: int) -> DetDataSample:
    shape = (height, width)
    sample = DetDataSample(metainfo=dict(img_shape=shape, pad_shape=shape, scale_factor=(1, 1)))
    boxes = torch.tensor([[0.1, 0.1, 0.3, 0.4], [0.4, 0.3, 0.9, 0.8]]) * min(shape)
    sample.gt_instances = InstanceData(bboxes=boxes, labels=torch.tensor([0, 1]))
    return sample
