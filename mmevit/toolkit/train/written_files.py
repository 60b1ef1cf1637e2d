"""Keep the evaluators and visualization hooks of a config from overwriting the user's files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import master_only
from mmengine.hooks import Hook

from ...coco.images import EXTENSIONS
from ...config.locations import metrics
from ...utils.files import FilePath
from ...utils.outputs import OutputGuard


class WrittenFilesHook(Hook):
    """Checks those paths when it is created, and records the files after each validation.

    Visualizations are named after the images. So their folder may hold no images but those
    from an earlier run.

    Args:
        cfg: The config of the run.
        split: 'val' or 'test': the evaluator that will run.
        files: Further files that the run writes.
    """

    def __init__(self, cfg: Config, split: str, files: Iterable[FilePath] = ()) -> None:
        self.cfg, self.split, self.files = cfg, split, list(map(Path, files))
        # The two commands share a name, as a config often gives both the same evaluator.
        self.guard = OutputGuard('train/test')
        self.guard.check(*self._paths())

    @master_only
    def record(self) -> None:
        self.guard.record(*filter(Path.is_file, self._paths()))

    def after_val_epoch(self, runner: Any, metrics: dict[str, float] | None = None) -> None:
        self.record()

    def _paths(self) -> Iterator[Path]:
        yield from self.files
        for metric in metrics(self.cfg, self.split):
            if prefix := metric.get('outfile_prefix'):
                kinds = ['bbox', 'segm', 'panoptic', *([] if metric.get('ann_file') else ['gt'])]
                yield from (Path(f'{prefix}.{kind}.json') for kind in kinds)
                yield from _images_in(f'{prefix}.panoptic')
            if dump := metric.get('out_file_path'):
                yield Path(dump)
            yield from _images_in(metric.get('output_dir'))
        for folder in self._visualization_folders():
            yield from _images_in(folder)

    def _visualization_folders(self) -> Iterator[str | None]:
        cfg = self.cfg
        for hook in [*(cfg.get('default_hooks') or {}).values(), *(cfg.get('custom_hooks') or ())]:
            if not isinstance(hook, dict) or not (hook.get('draw') or hook.get('enable')):
                continue
            yield hook.get('out_dir')  # mmpretrain
            if self.split == 'test' and (folder := hook.get('test_out_dir')):
                # mmdet starts a relative path from the new log folder of the run.
                yield os.path.normpath(os.path.join(cfg.work_dir, 'TIMESTAMP', folder))
            if folder := (cfg.get('visualizer') or {}).get('save_dir'):  # mmseg
                yield os.path.join(folder, 'vis_data', 'vis_image')


def _images_in(folder: str | None) -> list[Path]:
    files = Path(folder).iterdir() if folder and os.path.isdir(folder) else ()
    return [file for file in files if file.suffix.lower() in EXTENSIONS]
