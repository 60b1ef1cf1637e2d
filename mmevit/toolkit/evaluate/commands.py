"""The commands `test` and `eval`."""

import os
from collections.abc import Mapping, Sequence
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ...coco.options import ImageOptions
from ...utils.console import inform
from ...utils.errors import InputError, check_positive, first_few
from ...utils.files import FilePath, write_text
from ...utils.outputs import OutputGuard
from ...utils.parameters import (
    ConfigSource,
    Exif,
    Existing,
    File,
    Flag,
    Folder,
    Fraction,
    Launcher,
    Positive,
    Sides,
)
from ..inference.selection import Selection
from ..train.options import ConfigTestOptions, RunOptions

if TYPE_CHECKING:
    from ..scoring.scored_results import ScoredResults

MODEL_SUFFIXES = ('.pth', '.pt', '.onnx', '.safetensors')


def test(
    config: ConfigSource,
    checkpoint: Existing,
    *,
    images: Folder | None = None,
    split: str | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
    report: File | None = None,
    device: str | None = None,
    agnostic_nms: bool | None = None,
    iou_thr: Fraction | None = None,
    classes: Sequence[str] | None = None,
    max_dets: Positive | None = None,
    size: Sides | None = None,
    annotations: Existing | None = None,
    coco_results: Annotated[FilePath, Flag(metavar='PREFIX')] | None = None,
    out: File | None = None,
    show: bool = False,
    show_dir: Folder | None = None,
    wait_time: float = 2,
    tta: bool = False,
    work_dir: Folder | None = None,
    data_root: Folder | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    amp: bool = False,
    compile: bool = False,
    launcher: Launcher = 'none',
    local_rank: int = 0,
) -> dict[str, Any]:
    """Evaluate a model on a dataset (MODEL DATA), or as mmdet's test.py does (CONFIG CHECKPOINT).

    Args:
        config: MODEL is a detector's .pth or .onnx file, or evit-tiny-coco, the starting point
            for fine-tuning (COCO AP 8.7). CONFIG is a config.
        checkpoint: DATA is a labelled dataset in any format. CHECKPOINT is a .pth file.
        images: The folder of the images, if it is not found, or in place of the config's.
        split: The split of the dataset to evaluate on. By default val, without the images that
            the model was trained on.
        exif: Whether to apply the EXIF orientation of photographs.
        bit_depth: How many bits of a 16-bit image hold data.

    Args for MODEL DATA:
        report: An HTML file to write, with the scores, the mistakes and advice.
        device: Such as cpu or cuda:1. By default the fastest one available.
        agnostic_nms: Use class-agnostic NMS, which also suppresses overlapping boxes of different
            classes. By default as stored in the model.
        iou_thr: The IoU threshold of NMS. By default the model's own.
        classes: The names of the classes to detect. By default all.
        max_dets: The most detections to keep in an image. By default the model's own limit.
        size: The longer and the shorter side to resize images to fit. By default as in training.

    Args for CONFIG CHECKPOINT:
        annotations: A labelled dataset in any format, to evaluate on in place of the config's.
        coco_results: Write PREFIX.bbox.json, and PREFIX.segm.json for masks. Needs no labels.
        out: A .pkl file to dump the predictions in.
        show: Show each prediction in a window.
        show_dir: A folder to save the drawn predictions in.
        wait_time: How many seconds each prediction is shown for.
        tta: Use test-time augmentation.
        work_dir: The folder for the logs. By default work_dirs/CONFIG.
        data_root: Read the data of every dataloader and evaluator from this folder.
        cfg_options: Config entries to override, such as test_dataloader.batch_size=4.
        amp: Use mixed precision: bf16 where the device has it, else fp16.
        compile: Compile the backbone with torch.compile.
        launcher: What started the processes of a distributed run.
        local_rank: Set by launchers.

    Returns:
        For a model, what `evaluate` returns. For a config, its evaluator's metrics, such as
        'coco/bbox_mAP'.
    """
    from ...checkpoints.pretrained import file_of
    from ..datasets.reading import read_dataset
    from ..inference.detector import Detector
    from ..inference.load import load
    from ..report.assembly import report_on_model, save_report
    from .with_config import run_test

    image_options = ImageOptions(exif, bit_depth)
    selection = Selection(agnostic_nms, iou_thr, classes, max_dets, size)
    run = RunOptions(work_dir, data_root, cfg_options, amp, compile, launcher, local_rank)
    options = ConfigTestOptions(annotations, coco_results, out, show, show_dir, wait_time, tta, run)
    if not isinstance(config, str | os.PathLike) or not _is_a_model(config):
        for_a_model = dict(report=report, device=device) | selection.given()
        _refuse([name for name, value in for_a_model.items() if value is not None], 'MODEL DATA')
        return run_test(config, checkpoint, images, split, options, image_options)

    _refuse(options.given(), 'CONFIG CHECKPOINT')
    file, data = config, checkpoint
    guard = OutputGuard('test --report', [file, data])
    guard.check(report)
    model = load(file, device=device).choosing(**selection.given())
    if not isinstance(model, Detector):
        raise InputError(f'{file} is not a detector. Run `mmevit test CONFIG CHECKPOINT`.')
    model.image_options = model.image_options.updated(image_options)
    dataset = read_dataset(data, images, image_options=model.image_options)
    dataset.report()
    part = dataset.for_scoring(split, model.trained_on)
    score = model.score(part.split)
    inform(str(part))
    if report:
        title, scores = Path(data).absolute().name, {part.name: score}
        content = report_on_model(title, Path(file_of(file)), model, scores, dataset.summary())
        save_report(content, Path(report), guard)
    return score.results.figures()


# Or pytest would run it wherever it is imported.
test.__test__ = False  # type: ignore[attr-defined]


def _is_a_model(source: FilePath) -> bool:
    from ...models.zoo import NAMES, PREFIX

    is_name = os.fspath(source).removeprefix(PREFIX).lower() in NAMES
    return is_name or Path(source).suffix.lower() in MODEL_SUFFIXES


def _refuse(given: list[str], form: str) -> None:
    if given:
        flag = given[0].replace('_', '-')
        raise InputError(f'--{flag} works only with `mmevit test {form}`. Remove it.')


def evaluate(
    annotations: Existing,
    results: Existing | list[dict[str, Any]],
    *,
    split: str | None = None,
    max_dets: Positive | None = None,
    json: File | None = None,
    report: File | None = None,
    images: Folder | None = None,
    score_thr: Fraction | None = None,
) -> dict[str, Any]:
    """Score a COCO results file against its labels.

    Args:
        annotations: A labelled folder or label file, in any format that `fit` takes.
        results: A COCO results file. From Python, also the list that one holds.
        split: The split to score. By default the validation split, if there are several.
        max_dets: The most detections of one class to score in an image. By default COCO's 100,
            or all of them if an image has more objects than that.
        json: A file to save the scores in, under mmdet's keys and from 0 to 1.
        report: An HTML file to write, with the scores, the mistakes and advice. A JSON file with
            the same figures is written beside it.
        images: The folder of the images, if it is not found.
        score_thr: The score threshold for the report. By default the one with the best F1.

    Returns:
        'bbox_mAP', 'bbox_mAP_50', '_75', '_s', '_m', '_l', and 'bbox_mAP_per_class' by name. The
        same for 'segm' if labels and results have masks. None means that there is no such object.
    """
    from ...coco.files import read_json
    from ...coco.values import id_key
    from ..datasets.reading import read_dataset
    from ..inference.predictor import check_score_thr
    from ..report.assembly import report_on_results, save_report
    from ..scoring.result_names import renumbered
    from ..scoring.scored_results import ScoredResults

    if max_dets is not None:
        check_positive('max_dets', max_dets)
    if score_thr is not None:
        check_score_thr(score_thr)
    name = 'The list of results' if isinstance(results, list) else str(results)
    json_guard = OutputGuard('eval --json', [annotations, name])
    report_guard = OutputGuard('eval --report', [annotations, name])
    json_guard.check(json)
    report_guard.check(report)
    if json and report and Path(json).resolve() == Path(report).resolve():
        raise InputError(f'--json and --report both name {report}. Give each its own file.')
    data = read_dataset(annotations, images, need_images=False)
    data.report()
    chosen = data.split(split)
    content = results if isinstance(results, list) else read_json(results)
    if not chosen.labels.has_own_ids:
        paths = dict(zip(chosen.labels.images, chosen.paths(), strict=True))
        every = [path for each in data.splits.values() for path in each.paths()]
        content = renumbered(
            content, name, chosen.labels, paths, every, data.layout.format == 'yolo'
        )
    scored = ScoredResults.of(chosen.labels, content, name, max_dets)
    _check_classes(scored, name)
    trained = {id_key(result['image_id']) for result in content if result.get('trained_on')}
    part = data.without(chosen, trained, is_asked=bool(split))
    if part.left_out:
        unseen = [r for r in content if id_key(r['image_id']) not in trained]
        scored = ScoredResults.of(part.split.labels, unseen, name, max_dets)
    inform(str(part))
    figures = scored.figures()
    if json:
        write_text(json, dumps(figures, indent=2) + '\n')
        json_guard.record(json)
    if report:
        title = Path(annotations).absolute().name
        content = report_on_results(title, data, part, scored, score_thr)
        save_report(content, Path(report), report_guard)
    return figures


def _check_classes(scored: 'ScoredResults', name: str) -> None:
    if not scored.unlisted:
        return
    unlisted, path = first_few(scored.unlisted), scored.labels.path
    if all('category_name' in result for result in scored.results):
        raise InputError(
            f'None of the classes in {name} ({unlisted}) is in {path}. '
            'Score the results against the labels that they were made for.'
        )
    inform(
        f'The labels lack {len(scored.unlisted)} of the detected classes: {unlisted}. Their '
        'detections count as false positives, and do not change AP.'
    )
