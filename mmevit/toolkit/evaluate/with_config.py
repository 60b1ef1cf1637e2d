"""Test a checkpoint under a config, as mmdet's test.py does."""

import os
from typing import Any

from mmdet.evaluation import DumpDetResults
from mmengine.config import Config
from mmengine.evaluator import DumpResults

from ...checkpoints.weights import read_weights
from ...coco.options import ImageOptions
from ...config.building import Task, task_of
from ...config.locations import datasets, metrics
from ...utils.console import inform
from ...utils.errors import InputError
from ...utils.files import FilePath
from ...utils.outputs import OutputGuard
from ...utils.parameters import ConfigSource
from ..datasets.dataset import Scored
from ..datasets.disjoint_splits import keys_of
from ..datasets.duplicates import find_trained_on
from ..datasets.formats.coco import write_coco
from ..datasets.hashes import TrainingImages
from ..datasets.reading import read_dataset
from ..datasets.split import Split
from ..train.options import ConfigTestOptions
from ..train.runs import LAUNCHERS, load_run_config, open_runner
from ..train.written_files import WrittenFilesHook
from .tta import enable_tta

DRAWING_HOOKS: dict[Task, dict[str, Any]] = {
    Task.DETECTION: dict(type='DetVisualizationHook', draw=True),
    Task.CLASSIFICATION: dict(type='VisualizationHook', enable=True, interval=1),
    Task.SEGMENTATION: dict(type='SegVisualizationHook', draw=True, interval=1),
}
DRAWING_FOLDERS = {  # the config's key for where that hook saves
    Task.DETECTION: 'default_hooks.visualization.test_out_dir',
    Task.CLASSIFICATION: 'default_hooks.visualization.out_dir',
    Task.SEGMENTATION: 'visualizer.save_dir',
}


def run_test(
    config: ConfigSource,
    checkpoint: FilePath,
    images: FilePath | None,
    split: str | None,
    options: ConfigTestOptions,
    image_options: ImageOptions,
) -> dict[str, Any]:
    annotations, coco_results, out = options.annotations, options.coco_results, options.out
    if split and not annotations:
        raise InputError('--split chooses among the splits of --annotations. Give that too.')
    if out and not os.fspath(out).endswith(('.pkl', '.pickle')):
        raise InputError(f'--out writes a pickle, so {out} must end in .pkl.')
    cfg = load_run_config(config, options.run)
    if not cfg.get('test_dataloader'):
        raise InputError(f'{cfg.filename or "The config"} has no test_dataloader. Add one.')
    is_detector = task_of(cfg) is Task.DETECTION
    cfg.load_from, cfg.resume = os.fspath(checkpoint), False
    for dataset in datasets(cfg, 'test'):
        dataset.update(image_options.given())

    if coco_results or annotations or images:
        if not is_detector:
            raise InputError('--coco-results, --annotations and --images are for detectors only.')
        if annotations:
            annotations, images = _as_coco_file(cfg, annotations, images, split)
        _redirect_coco(cfg, annotations, images, coco_results)
    if options.show or options.show_dir:
        _draw_predictions(cfg, options)
    if options.run.amp:
        cfg.test_cfg.fp16 = True
    if options.tta:
        enable_tta(cfg)
    written = WrittenFilesHook(cfg, 'test', [out] if out else [])
    try:
        with open_runner(cfg) as runner:
            if out:
                dump = DumpDetResults if is_detector else DumpResults
                runner.test_evaluator.metrics.append(dump(out_file_path=os.fspath(out)))
            return dict(runner.test())
    finally:
        written.record()


def _draw_predictions(cfg: Config, options: ConfigTestOptions) -> None:
    if (task := task_of(cfg)) not in DRAWING_HOOKS:
        raise InputError(f'A {task.value} has no predictions to show.')
    hook = dict(DRAWING_HOOKS[task], show=options.show, wait_time=options.wait_time)
    cfg.merge_from_dict({'default_hooks.visualization': hook})
    cfg.merge_from_dict({DRAWING_FOLDERS[task]: options.show_dir and os.fspath(options.show_dir)})


def _as_coco_file(
    cfg: Config, source: FilePath, images: FilePath | None, name: str | None
) -> tuple[FilePath, FilePath | None]:
    """Return a COCO file of the split, and its image folder unless the config's will do."""
    dataset = next(datasets(cfg, 'test'))
    data = read_dataset(source, images, need_images=False, image_options=ImageOptions.of(dataset))
    split, own = data.split(name), None
    if split.labels.is_whole_file and data.is_one_file and not images:
        prefix = dataset.get('data_prefix', {}).get('img', '')
        own = Split(split.labels, os.path.join(dataset.get('data_root') or '', prefix))
    part = Scored(data.name_of(split), split)
    located = own if own and all(map(os.path.exists, own.paths())) else split
    if split.labels.annotations:
        trained_on = TrainingImages.from_metadata(read_weights(cfg.load_from).record)
        others = [path for each in data.splits.values() for path in each.paths()]
        trained = find_trained_on(located.paths(), trained_on, others)
        part = data.without(split, keys_of(located, trained), is_asked=bool(name))
        inform(str(part))
    folder = None if located is own else split.images or images
    if part.split.labels.is_whole_file and data.is_one_file:
        return source, folder
    data.report()
    # Each process of a distributed run writes its own.
    rank = os.environ.get(LAUNCHERS[cfg.launcher][0], '') if cfg.launcher in LAUNCHERS else ''
    file = os.path.join(cfg.work_dir, f'test_labels{rank}.json')
    guard = OutputGuard('test', inputs=[source])
    guard.check(file)
    write_coco(part.split.labels, file)
    guard.record(file)
    return file, folder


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
