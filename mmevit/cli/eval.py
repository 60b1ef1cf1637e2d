"""Score a COCO results file."""

from argparse import ArgumentParser
from typing import Any

from ..api.evaluate import evaluate
from ..evaluation.scorer import COLUMN_TITLES, COLUMNS, MAX_DETS
from ..utils.console import percent, table
from .options import positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('annotations', help='COCO annotation file')
    parser.add_argument('results', help='COCO results file')
    parser.add_argument(
        '--max-dets',
        type=positive,
        metavar='N',
        help=f'results of one class that count in a picture (default: {MAX_DETS})',
    )
    parser.add_argument('--json', metavar='FILE', help="save the scores under mmdet's keys, 0 to 1")
    parser.add_argument('--report', metavar='FILE.html', help='save a page with the mistakes')
    parser.add_argument('--images', metavar='DIR', help='for the report to show the worst pictures')


def run(**options: Any) -> None:
    scores = evaluate(**options)
    kinds = [kind for kind in ('bbox', 'segm') if f'{kind}_mAP' in scores]
    rows = [[kind, *(percent(scores[f'{kind}_{column}']) for column in COLUMNS)] for kind in kinds]
    print(table(['', *COLUMN_TITLES], rows))
    by_class = [scores[f'{kind}_mAP_per_class'] for kind in kinds]
    rows = [[name, *(percent(aps[name]) for aps in by_class)] for name in by_class[0]]
    print('\n' + table(['AP by class', *kinds], rows))
