"""Make a checkpoint into a small file to ship, with the score threshold of the best F1."""

from argparse import ArgumentParser
from typing import Any

from ..api.publish import publish
from .options import fraction


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='checkpoint of a detector or a classifier')
    parser.add_argument('--out', required=True, metavar='FILE.pth', help='file to write')
    parser.add_argument(
        '--annotations', metavar='LABELS', help="labels to tune on (default: the run's validation)"
    )
    parser.add_argument('--images', metavar='DIR', help='folder of their pictures')
    parser.add_argument('--score-thr', type=fraction, help='store this threshold, and tune none')


def run(out: str, **options: Any) -> None:
    score_thr = publish(out=out, **options)
    print(f'Wrote {out}' + ('.' if score_thr is None else f', with the threshold {score_thr:.3f}.'))
