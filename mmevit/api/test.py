"""Score a checkpoint on a config's test data."""

import os
from collections.abc import Mapping
from typing import Any

from mmengine.config import Config

from ..config.loading import ConfigSource
from ..data.locations import datasets, metrics
from ..engine.tta import enable_tta
from ..tasks import task_of
from ..utils.errors import InputError
from ..utils.files import FilePath, prepare_file
from .runs import run_config, runner_for


def test(
    config: ConfigSource,
    checkpoint: FilePath,
    *,
    work_dir: FilePath | None = None,
    data_root: FilePath | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    annotations: FilePath | None = None,
    images: FilePath | None = None,
    coco_results: FilePath | None = None,
    out: FilePath | None = None,
    show: bool = False,
    show_dir: FilePath | None = None,
    wait_time: float = 2,
    tta: bool = False,
    amp: bool = False,
    compile: bool = False,
    launcher: str = 'none',
    local_rank: int = 0,
) -> dict[str, float]:
    """The evaluator's figures, such as 'coco/bbox_mAP', as `mmevit test` gives them.

    Args:
        annotations: A COCO file to test on, in place of the config's.
        images: A folder to read the pictures from, in place of the config's.
        coco_results: Writes PREFIX.bbox.json, and PREFIX.segm.json for masks. Needs no labels.
        out: A .pkl file for the predictions.
        show: Show each prediction in a window for `wait_time` seconds.
        show_dir: A folder for pictures of the predictions.
        tta: Use test-time augmentation.

    The other arguments are those of `train`.
    """
    if out and not os.fspath(out).endswith(('.pkl', '.pickle')):
        raise InputError(f'--out writes a pickle, so {out} must end in .pkl.')
    cfg = run_config(config, cfg_options, work_dir, data_root, compile, launcher, local_rank)
    task = task_of(cfg)
    if not cfg.get('test_dataloader'):
        raise InputError(f'{cfg.filename or "The config"} has no test_dataloader. Add one.')
    cfg.load_from, cfg.resume = os.fspath(checkpoint), False
    if coco_results or annotations or images:
        if not task.reads_coco:
            raise InputError('--coco-results, --annotations and --images are for detectors only.')
        _redirect_coco(cfg, annotations, images, coco_results)
    if show or show_dir:
        if not task.drawing_hook:
            raise InputError(f'A {task.noun} has no predictions to show.')
        hook = dict(task.drawing_hook, show=show, wait_time=wait_time)
        cfg.merge_from_dict({'default_hooks.visualization': hook})
        cfg.merge_from_dict({task.drawing_folder: os.fspath(show_dir) if show_dir else None})
    if amp:
        cfg.test_cfg.fp16 = True
    if tta:
        enable_tta(cfg)
    if out:
        prepare_file(out)
    with runner_for(cfg) as runner:
        if out:
            runner.test_evaluator.metrics.append(task.dump_metric(out_file_path=os.fspath(out)))
        return dict(runner.test())


# Or pytest would run it wherever it is imported.
test.__test__ = False  # type: ignore[attr-defined]


def _redirect_coco(
    cfg: Config, annotations: FilePath | None, images: FilePath | None, prefix: FilePath | None
) -> None:
    for dataset in datasets(cfg, 'test'):
        if annotations:
            dataset.ann_file = os.path.abspath(annotations)
        if images:
            dataset.data_prefix = dict(img=os.path.abspath(images))
    for metric in metrics(cfg, 'test'):
        if annotations:
            metric.ann_file = os.path.abspath(annotations)
        if prefix:
            metric.outfile_prefix = os.fspath(prefix)
            prepare_file(f'{prefix}.bbox.json')
