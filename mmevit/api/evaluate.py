"""Score COCO results."""

from collections.abc import Sequence
from json import dumps
from typing import Any

from ..data.json_files import read_json
from ..data.labels.coco import read_coco
from ..data.labels.label_set import LabelSet, Record
from ..evaluation.results_file import parse_results
from ..evaluation.scorer import COLUMNS, MAX_DETS, Rules, score
from ..utils.console import progress, warn
from ..utils.errors import InputError, check_positive
from ..utils.files import FilePath, check_not_an_input, prepare_file, write_text


def evaluate(
    annotations: FilePath,
    results: FilePath | list[Record],
    *,
    max_dets: int = MAX_DETS,
    json: FilePath | None = None,
) -> dict[str, Any]:
    """COCO's scores from 0 to 1, as `mmevit eval` gives them.

    Args:
        annotations: A COCO annotation file.
        results: A COCO results file, or the list that one holds.
        max_dets: How many results of one class in one picture count.
        json: A file to save the scores in.

    Returns:
        'bbox_mAP', 'bbox_mAP_50', '_75', '_s', '_m', '_l', and 'bbox_mAP_per_class' by name. The
        same for 'segm' if labels and results have masks. None means that there is no such object.
    """
    check_positive('max_dets', max_dets)
    name = 'The list of results' if isinstance(results, list) else str(results)
    if json:
        check_not_an_input(json, annotations, name)
        prepare_file(json)
    labels = read_coco(annotations)
    labels.report()
    found = parse_results(
        results if isinstance(results, list) else read_json(results), name, labels
    )

    classes = list(labels.class_counts())
    figures: dict[str, Any] = {}
    for kind in progress(_kinds(labels, found, name), 'Scoring'):
        scores = score(labels, found, kind, classes, Rules(max_dets))
        figures |= {f'{kind}_{column}': scores.ap(column) for column in COLUMNS}
        figures[f'{kind}_mAP_per_class'] = {c: scores.ap(label=i) for i, c in enumerate(classes)}
    if json:
        write_text(json, dumps(figures, indent=2) + '\n')
    return figures


def _kinds(labels: LabelSet, results: Sequence[Record], name: str) -> list[str]:
    with_masks = sum('segmentation' in result for result in results)
    if not all(annotation['segmentation'] for annotation in labels.annotations):
        if with_masks:
            warn(f'Scoring boxes only: not every annotation in {labels.path} has a mask.')
        return ['bbox']
    if 0 < with_masks < len(results):
        raise InputError(
            f'{name} has a segmentation for {with_masks} of its {len(results)} results. '
            'Give every result one, or none.'
        )
    return ['bbox', 'segm'] if with_masks == len(results) else ['bbox']
