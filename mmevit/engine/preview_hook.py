"""Show what a distillation has learnt."""

from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

from ..visualize.features import draw_features

PREVIEW = 'features.png'


@HOOKS.register_module()
class EViTFeaturePreviewHook(Hook):
    """Draw the features of the first validation batch to features.png in the work directory."""

    @master_only
    def after_val_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if batch_idx == 0:
            draw_features(Path(runner.work_dir, PREVIEW), outputs)
