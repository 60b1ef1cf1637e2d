"""Score COCO results."""

from json import dumps
from pathlib import Path
from typing import Any

from ..data.data_set import DataSet, Scored, read_data_set
from ..data.files import read_json
from ..data.labelled_images import reader_for
from ..data.labels.label_set import Record
from ..data.labels.values import id_key
from ..evaluation.report import Report, ScoredResults, ScoredSplit
from ..evaluation.result_names import renumbered
from ..inference.detector import Detector
from ..inference.predictor import check_score_thr
from ..utils.console import inform
from ..utils.errors import check_positive
from ..utils.files import write_text
from ..utils.outputs import REPORT, SCORES, Outputs
from ..utils.parameters import Existing, File, Folder, Fraction, Positive
from .report import figures_beside, write_report


def evaluate(
    annotations: Existing,
    results: Existing | list[Record],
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
        max_dets: How many results of one class in one picture count. By default COCO's 100, or
            all if a picture has more objects.
        json: A file to save the scores in, under mmdet's keys and from 0 to 1.
        report: An HTML file for the result, its mistakes and advice. A JSON file goes beside it.
        images: The folder of the pictures, if it is not found.
        score_thr: The threshold for the report. By default the one with the best F1.

    Returns:
        'bbox_mAP', 'bbox_mAP_50', '_75', '_s', '_m', '_l', and 'bbox_mAP_per_class' by name. The
        same for 'segm' if labels and results have masks. None means that there is no such object.
    """
    if max_dets is not None:
        check_positive('max_dets', max_dets)
    if score_thr is not None:
        check_score_thr(score_thr)
    name = 'The list of results' if isinstance(results, list) else str(results)
    outputs = Outputs(annotations, name)
    for output, kind in ((json, SCORES), (report, REPORT)):
        if output:
            outputs.claim(output, kind)
    data = read_data_set(annotations, images, need_pictures=False)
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
        page = Path(report)
        write_report(_report(title, data, part, scored, score_thr), page, figures_beside(page))
        inform(f'Saved {page} and {figures_beside(page).name}.')
    return figures


def _report(
    title: str, data: DataSet, part: Scored, scored: ScoredResults, score_thr: float | None
) -> Report:
    matches, source = scored.matches(), 'given'
    if score_thr is None:
        score_thr, source = matches['bbox'].best_f1_threshold(), 'same_labels'
    if score_thr is None:
        score_thr, source = Detector.score_thr, 'default'
    name, split = part.name, part.split
    return Report(
        title,
        {name: ScoredSplit(scored.scores, matches, split.images or None, reader_for(split.labels))},
        score_thr=score_thr,
        threshold_source=source,
        data=data.account(),
    )
