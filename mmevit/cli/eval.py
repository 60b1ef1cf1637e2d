"""Score a COCO results file."""

from typing import Any

from ..api.evaluate import evaluate
from ..evaluation.scorer import COLUMN_TITLES, COLUMNS
from ..utils.console import percent, table


def run(**options: Any) -> None:
    scores = evaluate(**options)
    kinds = [kind for kind in ('bbox', 'segm') if f'{kind}_mAP' in scores]
    rows = [[kind, *(percent(scores[f'{kind}_{column}']) for column in COLUMNS)] for kind in kinds]
    print(table(['', *COLUMN_TITLES], rows))
    by_class = [scores[f'{kind}_mAP_per_class'] for kind in kinds]
    rows = [[name, *(percent(aps[name]) for aps in by_class)] for name in by_class[0]]
    print('\n' + table(['AP by class', *kinds], rows))
