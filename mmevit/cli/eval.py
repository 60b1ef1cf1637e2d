"""Score a COCO results file."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from ..data.coco.reader import read_coco
from ..data.coco.results import read_results
from ..data.coco.scoring import COLUMNS, score
from ..errors import InputError
from ..output import check_not_an_input, progress, write_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('annotations', help='COCO annotation file')
    parser.add_argument('results', help='COCO results file')
    parser.add_argument('--json', metavar='FILE', help="save the scores under mmdet's keys, 0 to 1")


def run(args: Namespace) -> None:
    if args.json:
        check_not_an_input(args.json, args.annotations, args.results)
    coco = read_coco(args.annotations)
    coco.report()
    results = read_results(args.results, coco)

    with_masks = sum('segmentation' in result for result in results)
    kinds = ['bbox']
    if all(annotation['segmentation'] for annotation in coco.annotations):
        if 0 < with_masks < len(results):
            raise InputError(
                f'{args.results} has a segmentation for {with_masks} of its {len(results)} '
                'results. Give every result one, or none.'
            )
        kinds += ['segm'] * (with_masks == len(results))
    elif with_masks:
        print(f'Scoring boxes only: not every annotation in {args.annotations} has a mask.')

    scores: dict[str, Any] = {}
    for kind in progress(kinds, 'Scoring'):
        scores |= score(coco, results, kind)

    print(_row(['AP', 'AP50', 'AP75', 'APS', 'APM', 'APL'], ''))
    for kind in kinds:
        print(_row([_percent(scores[f'{kind}_{column}']) for column in COLUMNS], kind))
    print('\n' + _row(kinds, 'AP by class'))
    for name in coco.class_counts():
        print(_row([_percent(scores[f'{kind}_mAP_per_class'][name]) for kind in kinds], name))
    if args.json:
        write_text(args.json, json.dumps(scores, indent=2) + '\n')


def _percent(value: float | None) -> str:
    return '-' if value is None else f'{100 * value:.1f}'


def _row(cells: list[str], title: str) -> str:
    return ''.join(f'{cell:>7}' for cell in cells) + f'  {title}'.rstrip()
