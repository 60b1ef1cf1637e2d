"""Score a checkpoint."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from mmengine.config import Config

from ..config.loading import ConfigSource
from ..data.copies import trained_pictures
from ..data.data_set import Scored, read_data_set
from ..data.fingerprints import from_text
from ..data.labelled_images import Split, image_options
from ..data.labels.writing import write_coco
from ..data.locations import datasets, metrics
from ..engine.tta import enable_tta
from ..models.pretrained import NAMES, PREFIX
from ..models.weights import read_weights
from ..tasks import task_of
from ..utils.console import inform
from ..utils.errors import InputError
from ..utils.files import FilePath
from ..utils.outputs import COCO_LABELS, COCO_RESULTS, DUMP, Outputs
from ..utils.parameters import (
    Exif,
    Existing,
    File,
    Flag,
    Folder,
    Fraction,
    Launcher,
    Positive,
    Size,
)
from .runs import LAUNCHERS, run_config, runner_for
from .score_model import score_model

MODEL_SUFFIXES = ('.pth', '.pt', '.onnx', '.safetensors')


def test(
    config: ConfigSource,
    checkpoint: Existing,
    *,
    work_dir: Folder | None = None,
    data_root: Folder | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    annotations: Existing | None = None,
    images: Folder | None = None,
    split: str | None = None,
    coco_results: Annotated[FilePath, Flag(metavar='PREFIX')] | None = None,
    out: File | None = None,
    show: bool = False,
    show_dir: Folder | None = None,
    wait_time: float = 2,
    tta: bool = False,
    amp: bool = False,
    compile: bool = False,
    launcher: Launcher = 'none',
    local_rank: int = 0,
    report: File | None = None,
    agnostic_nms: bool | None = None,
    iou_thr: Fraction | None = None,
    max_dets: Positive | None = None,
    size: Size | None = None,
    device: str | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
) -> dict[str, Any]:
    """Score a model on labelled pictures (MODEL DATA), or on its config's (CONFIG CHECKPOINT).

    Args:
        config: A detector's .pth or .onnx file, or evit-tiny-coco; or a config.
        checkpoint: A labelled set in any format after a detector, or a checkpoint after a config.
        annotations: A labelled set in any format, to test on in place of the config's.
        images: A folder to read the pictures from, in place of the config's.
        split: The split of the labelled set to test on. By default val, without the pictures
            that the model was trained on.
        coco_results: Writes PREFIX.bbox.json, and PREFIX.segm.json for masks. Needs no labels.
        out: A .pkl file for the predictions.
        show: Show each prediction in a window.
        show_dir: A folder for pictures of the predictions.
        wait_time: The seconds for which each is shown.
        tta: Use test-time augmentation.
        report: An HTML file for the result, its mistakes and advice. Like the next five, it goes
            with MODEL DATA.
        agnostic_nms: Of overlapping boxes keep the best, even if their classes differ.
        iou_thr: Boxes overlap if their IoU is above this.
        max_dets: The most objects to report in a picture.
        size: The longer and the shorter side to fit pictures into.
        device: Such as cpu or cuda:1. By default the best one.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.

    The other arguments are those of `train`.

    Returns:
        The evaluator's figures, such as 'coco/bbox_mAP'; for a model, those of `evaluate`.
    """
    for_model: Any = dict(
        report=report,
        agnostic_nms=agnostic_nms,
        iou_thr=iou_thr,
        max_dets=max_dets,
        size=size,
        device=device,
    )
    if not isinstance(config, Config) and _is_a_model(config):
        for_config: Any = dict(
            work_dir=work_dir, data_root=data_root, cfg_options=cfg_options, annotations=annotations
        )
        for_config |= dict(coco_results=coco_results, out=out, show=show, show_dir=show_dir)
        for_config |= dict(tta=tta, amp=amp, compile=compile, launcher=launcher != 'none')
        _refuse([name for name, value in for_config.items() if value], 'CONFIG CHECKPOINT')
        for_model['reading'] = image_options(exif, bit_depth)
        return score_model(config, checkpoint, split=split, images=images, **for_model)
    _refuse([name for name, value in for_model.items() if value is not None], 'MODEL DATA')
    if split and not annotations:
        raise InputError('--split chooses among the splits of --annotations. Give that too.')
    if out and not os.fspath(out).endswith(('.pkl', '.pickle')):
        raise InputError(f'--out writes a pickle, so {out} must end in .pkl.')
    cfg = run_config(config, cfg_options, work_dir, data_root, compile, launcher, local_rank)
    task = task_of(cfg)
    if not cfg.get('test_dataloader'):
        raise InputError(f'{cfg.filename or "The config"} has no test_dataloader. Add one.')
    cfg.load_from, cfg.resume = os.fspath(checkpoint), False
    outputs = Outputs(checkpoint, annotations)
    for dataset in datasets(cfg, 'test'):
        dataset.update(image_options(exif, bit_depth))
    for kind in ('bbox', 'segm') if coco_results else ():
        outputs.claim(f'{coco_results}.{kind}.json', COCO_RESULTS)
    if coco_results or annotations or images:
        if not task.reads_coco:
            raise InputError('--coco-results, --annotations and --images are for detectors only.')
        if annotations:
            annotations, images = _as_coco_file(cfg, annotations, images, split)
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
        outputs.claim(out, DUMP)
    with runner_for(cfg) as runner:
        if out:
            runner.test_evaluator.metrics.append(task.dump_metric(out_file_path=os.fspath(out)))
        return dict(runner.test())


# Or pytest would run it wherever it is imported.
test.__test__ = False  # type: ignore[attr-defined]


def _is_a_model(source: FilePath) -> bool:
    is_name = os.fspath(source).removeprefix(PREFIX).lower() in NAMES
    return is_name or Path(source).suffix.lower() in MODEL_SUFFIXES


def _refuse(given: list[str], form: str) -> None:
    if given:
        flag = given[0].replace('_', '-')
        raise InputError(f'--{flag} works only with `mmevit test {form}`. Drop it, or use that.')


def _as_coco_file(
    cfg: Config, source: FilePath, images: FilePath | None, name: str | None
) -> tuple[FilePath, FilePath | None]:
    """The file for the dataset to read, and its pictures' folder unless the config's has them."""
    dataset = next(datasets(cfg, 'test'))
    reading = image_options(dataset.get('exif'), None)
    data = read_data_set(source, images, need_pictures=False, **reading)
    split, own = data.split(name), None
    if split.labels.is_whole_file and data.is_one_file and not images:
        prefix = dataset.get('data_prefix', {}).get('img', '')
        own = Split(split.labels, os.path.join(dataset.get('data_root') or '', prefix))
    part = Scored(data.name_of(split), split)
    located = own if own and all(map(os.path.exists, own.paths())) else split
    if split.labels.annotations:
        trained_on = from_text(read_weights(cfg.load_from).record.get('trained_on'))
        part = data.without(split, trained_pictures(located, trained_on), is_asked=bool(name))
        inform(str(part))
    folder = None if located is own else split.images or images
    if part.split.labels.is_whole_file and data.is_one_file:
        return source, folder
    data.report()
    # Each process of a distributed run writes its own.
    rank = os.environ.get(LAUNCHERS[cfg.launcher][0], '') if cfg.launcher in LAUNCHERS else ''
    file = os.path.join(cfg.work_dir, f'test_labels{rank}.json')
    Outputs(source).claim(file, COCO_LABELS)
    write_coco(part.split.labels, file)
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
