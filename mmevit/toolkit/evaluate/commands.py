"""The commands `test` and `eval`."""

import os
from json import dumps
from pathlib import Path
from typing import Any

from ...coco.options import ImageOptions
from ...utils.console import inform
from ...utils.errors import InputError, check_positive
from ...utils.files import FilePath, write_text
from ...utils.keywords import with_flat_options
from ...utils.outputs import REPORT, SCORES, Outputs
from ...utils.parameters import ConfigSource, Existing, File, Folder, Fraction, Positive
from ..inference.selection import Selection
from ..train.options import ConfigTestOptions

MODEL_SUFFIXES = ('.pth', '.pt', '.onnx', '.safetensors')


@with_flat_options
def test(
    config: ConfigSource,
    checkpoint: Existing,
    *,
    images: Folder | None = None,
    split: str | None = None,
    report: File | None = None,
    device: str | None = None,
    selection: Selection,
    pictures: ImageOptions,
    options: ConfigTestOptions,
) -> dict[str, Any]:
    """Score a model on labelled images (MODEL DATA), or on its config's (CONFIG CHECKPOINT).

    Args:
        config: A detector's .pth or .onnx file, or evit-tiny-coco; or a config.
        checkpoint: A labelled dataset in any format after a detector, or a checkpoint after a config.
        images: A folder to read the images from, in place of the config's.
        split: The split of the labelled dataset to test on. By default val, without the images
            that the model was trained on.
        report: An HTML file for the result, its mistakes and advice. Like the next six, it goes
            with MODEL DATA.
        device: Such as cpu or cuda:1. By default the best one.

    Returns:
        The evaluator's figures, such as 'coco/bbox_mAP'; for a model, those of `evaluate`.
    """
    from ...checkpoints.pretrained import file_of
    from ..datasets.reading import read_dataset
    from ..inference.detector import Detector
    from ..inference.load import load
    from ..report.assembly import report_on_model, save_report
    from .with_config import run_test

    if not isinstance(config, str | os.PathLike) or not _is_a_model(config):
        for_a_model = dict(report=report, device=device) | selection.given()
        _refuse([name for name, value in for_a_model.items() if value is not None], 'MODEL DATA')
        return run_test(config, checkpoint, images, split, options, pictures)

    _refuse(options.given(), 'CONFIG CHECKPOINT')
    file, data = config, checkpoint
    if report:
        Outputs(file, data).claim(report, REPORT)
    model = load(file, device=device).choosing(**selection.given())
    if not isinstance(model, Detector):
        raise InputError(f'{file} is no detector. Run `mmevit test CONFIG CHECKPOINT`.')
    model.image_options = model.image_options.updated(pictures)
    dataset = read_dataset(data, images, image_options=model.image_options)
    dataset.report()
    part = dataset.for_scoring(split, model.trained_on)
    score = model.score(part.split)
    inform(str(part))
    if report:
        title, scores = Path(data).absolute().name, {part.name: score}
        content = report_on_model(title, Path(file_of(file)), model, scores, dataset.summary())
        save_report(content, Path(report))
    return score.results.figures()


# Or pytest would run it wherever it is imported.
test.__test__ = False  # type: ignore[attr-defined]


def _is_a_model(source: FilePath) -> bool:
    from ...checkpoints.pretrained import NAMES, PREFIX

    is_name = os.fspath(source).removeprefix(PREFIX).lower() in NAMES
    return is_name or Path(source).suffix.lower() in MODEL_SUFFIXES


def _refuse(given: list[str], form: str) -> None:
    if given:
        flag = given[0].replace('_', '-')
        raise InputError(f'--{flag} works only with `mmevit test {form}`. Drop it, or use that.')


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
        max_dets: How many results of one class in one image count. By default COCO's 100, or
            all if an image has more objects.
        json: A file to save the scores in, under mmdet's keys and from 0 to 1.
        report: An HTML file for the result, its mistakes and advice. A JSON file goes beside it.
        images: The folder of the images, if it is not found.
        score_thr: The threshold for the report. By default the one with the best F1.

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
    outputs = Outputs(annotations, name)
    for output, kind in ((json, SCORES), (report, REPORT)):
        if output:
            outputs.claim(output, kind)
    data = read_dataset(annotations, images, need_images=False)
    data.report()
    chosen = data.split(split)
    content = results if isinstance(results, list) else read_json(results)
    if not chosen.labels.has_own_ids:
        paths = dict(zip(chosen.labels.images, chosen.paths(), strict=True))
        every = [path for each in data.splits.values() for path in each.paths()]
        content = renumbered(
            content, name, chosen.labels, paths, every, data.origin.format == 'yolo'
        )
    scored = ScoredResults.of(chosen.labels, content, name, max_dets)
    trained = {id_key(result['image_id']) for result in content if result.get('trained_on')}
    part = data.without(chosen, trained, is_asked=bool(split))
    if part.left_out:
        unseen = [r for r in content if id_key(r['image_id']) not in trained]
        scored = ScoredResults.of(part.split.labels, unseen, name, max_dets)
    inform(str(part))
    figures = scored.figures()
    if json:
        write_text(json, dumps(figures, indent=2) + '\n')
    if report:
        title = Path(annotations).absolute().name
        save_report(report_on_results(title, data, part, scored, score_thr), Path(report))
    return figures
