import shlex
from functools import wraps
from typing import Any

from ..toolkit.fit.commands import fit
from ..utils.console import percent, table


@wraps(fit)
def run(**options: Any) -> None:
    from ..coco.scorer import COLUMN_TITLES, COLUMNS

    fitted = fit(**options)
    rows = [
        [f'{split} {kind}', *(percent(scores[f'{kind}_{column}']) for column in COLUMNS)]
        for split, scores in fitted.scores.items()
        for kind in ('bbox', 'segm')
        if f'{kind}_mAP' in scores
    ]
    print('\n' + table(['', *COLUMN_TITLES], rows))
    print(f'\nModel   {fitted.checkpoint}\nReport  {fitted.report}')
    print(f'Next    mmevit predict {shlex.quote(str(fitted.checkpoint))} IMAGES')
