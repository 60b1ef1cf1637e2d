"""Score COCO results."""

import os
from json import dumps
from pathlib import Path
from typing import Any

from ..data.files import read_json
from ..data.labels.coco import read_coco
from ..data.labels.label_set import Record
from ..evaluation.scorer import MAX_DETS
from ..utils.errors import check_positive
from ..utils.files import FilePath, check_not_an_input, prepare_file, write_text
from ..visualize.html import page, tag
from ..visualize.report import data_section
from .assessment import Assessment


def evaluate(
    annotations: FilePath,
    results: FilePath | list[Record],
    *,
    max_dets: int = MAX_DETS,
    json: FilePath | None = None,
    report: FilePath | None = None,
    images: FilePath | None = None,
) -> dict[str, Any]:
    """COCO's scores from 0 to 1, as `mmevit eval` gives them.

    Args:
        annotations: A COCO annotation file.
        results: A COCO results file, or the list that one holds.
        max_dets: How many results of one class in one picture count.
        json: A file to save the scores in.
        report: An HTML file for the scores, the curves and the mistakes.
        images: The folder of the pictures, for the report to show the worst.

    Returns:
        'bbox_mAP', 'bbox_mAP_50', '_75', '_s', '_m', '_l', and 'bbox_mAP_per_class' by name. The
        same for 'segm' if labels and results have masks. None means that there is no such object.
    """
    check_positive('max_dets', max_dets)
    name = 'The list of results' if isinstance(results, list) else str(results)
    for output in filter(None, (json, report)):
        check_not_an_input(output, annotations, name)
        prepare_file(output)
    labels = read_coco(annotations)
    labels.report()
    content = results if isinstance(results, list) else read_json(results)
    assessment = Assessment.of(labels, content, name, max_dets)
    figures = assessment.figures()
    if json:
        write_text(json, dumps(figures, indent=2) + '\n')
    if report:
        write_text(report, _report(assessment, os.fspath(images) if images else None))
    return figures


def _report(assessment: Assessment, images: str | None) -> str:
    labels, score_thr = assessment.labels, assessment.best_threshold() or 0.0
    note = (
        f'Precision, recall and the mistakes are for scores from {score_thr:.3f}. That threshold '
        'gives the best F1 on these same labels, so other pictures will do somewhat worse.'
    )
    return page(
        f'Scores on {Path(labels.path).name}',
        tag('p', note, '' if images else ' Add --images DIR to see the worst pictures.'),
        data_section({'labels': labels}, labels.summary()),
        assessment.section('Scores', score_thr, images),
    )
