"""Run a model on pictures, and save the pictures and a COCO results file."""

from argparse import ArgumentParser
from typing import Any

from ..api.predict import RESULTS, predict
from ..utils.errors import InputError
from .options import add_device, add_image_options, fraction


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='checkpoint of a detector or a classifier')
    parser.add_argument('inputs', nargs='+', metavar='input', help='image file or folder')
    parser.add_argument('--config', help='config to use in place of the stored one')
    parser.add_argument('--out', default='work_dirs/predict', help='folder (default: %(default)s)')
    parser.add_argument(
        '--annotations', metavar='FILE', help='run the images of this COCO file, under its ids'
    )
    parser.add_argument(
        '--score-thr',
        type=fraction,
        default=0.5,
        help='lowest score to draw (default: %(default)s); the results file keeps all',
    )
    add_image_options(parser)
    add_device(parser)


def run(out: str, score_thr: float, **options: Any) -> None:
    saved, failures, best_score = predict(out=out, score_thr=score_thr, **options)
    print(f'Saved {saved} pictures and {RESULTS} in {out}.')
    if saved and best_score < score_thr:
        print(f'Nothing is drawn: the best score is {best_score:.4f}. Lower --score-thr.')
    if failures:
        listed = ''.join(f'\n  {failure}' for failure in failures)
        raise InputError(
            f'{len(failures)} of {saved + len(failures)} images were left out:{listed}'
        )
