"""From a labelled folder to a model and a report: split, distil, train and assess."""

import shlex
from argparse import ArgumentParser
from typing import Any

from ..api.fit import fit
from ..evaluation.scorer import COLUMN_TITLES, COLUMNS
from ..utils.console import percent, table
from .options import add_image_options, add_recipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('data', help='folder with COCO, VOC, YOLO, labelme or PNG mask labels')
    parser.add_argument('--out', required=True, metavar='DIR', help='folder for all that is made')
    parser.add_argument(
        '--images', metavar='DIR', help='folder of the pictures, if it is not found'
    )
    add_recipe(parser)
    parser.add_argument('--from-scratch', action='store_true', help='start from random weights')
    add_image_options(parser)


def run(**options: Any) -> None:
    fitted = fit(**options)
    rows = [
        [f'{split} {kind}', *(percent(scores[f'{kind}_{column}']) for column in COLUMNS)]
        for split, scores in fitted.scores.items()
        for kind in ('bbox', 'segm')
        if f'{kind}_mAP' in scores
    ]
    print('\n' + table(['', *COLUMN_TITLES], rows))
    print(f'\nModel   {fitted.checkpoint}\nReport  {fitted.report}')
    print(f'Next    mmevit predict {shlex.quote(str(fitted.checkpoint))} PICTURES')
