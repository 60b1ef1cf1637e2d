"""Visualize the features of the teacher and the student."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from mmengine.dist import master_only
from mmengine.hooks import Hook
from torch import Tensor

from ...utils.console import warn
from ...utils.files import atomic
from ...utils.outputs import OutputGuard

PREVIEW = 'features.png'


class EViTFeaturePreviewHook(Hook):
    """Draw the features of the first validation batch to features.png in the work directory."""

    def before_run(self, runner: Any) -> None:
        self.path, self.guard = Path(runner.work_dir, PREVIEW), OutputGuard('distill')
        if not self.guard.can_replace(self.path):
            self.path = Path(runner.log_dir, PREVIEW)
            warn(f'{runner.work_dir} has another {PREVIEW}, so this run writes {self.path}.')

    @master_only
    def after_val_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if batch_idx == 0:
            draw_features(self.path, outputs)
            self.guard.record(self.path)


def draw_features(path: Path, samples: Sequence[Mapping[str, Tensor]]) -> None:
    """Draw a row for each of `EViTDistiller`'s predictions. Equal colors mean equal features."""
    figure = Figure((6.6, 2.2 * len(samples) + 0.3), layout='constrained')
    rows = figure.subplots(len(samples), 3, squeeze=False)
    for row, sample in zip(rows, samples, strict=True):
        image = sample['image'].cpu().permute(1, 2, 0).clamp(0, 1)
        panels = (image, *_as_colors(sample['teacher'].cpu(), sample['student'].cpu()))
        for axes, panel in zip(row, panels, strict=True):
            axes.imshow(panel.numpy())
            axes.set_axis_off()
    for axes, title in zip(rows[0], ('Held-out image', 'Teacher', 'Student'), strict=True):
        axes.set_title(title, fontsize=10)
    with atomic(path) as partial:
        figure.savefig(partial, format='png', dpi=90)


def _as_colors(teacher: Tensor, student: Tensor) -> list[Tensor]:
    """Project both (H, W, C) maps on the teacher's first three principal components."""
    mean = teacher.mean((0, 1))
    components = torch.linalg.svd((teacher - mean).flatten(0, 1), full_matrices=False).Vh[:3]
    colors = [(features - mean) @ components.T for features in (teacher, student)]
    return [(0.5 + 0.25 * each / colors[0].std((0, 1))).clamp(0, 1) for each in colors]
