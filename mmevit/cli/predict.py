"""Run a model on pictures or videos, and save the drawings and the results."""

from argparse import ArgumentParser
from typing import Any

from ..api.predict import RESULTS, predict
from ..utils.errors import InputError
from .options import add_device, add_image_options, fraction, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='checkpoint of a detector, classifier or segmenter')
    parser.add_argument('inputs', nargs='+', metavar='input', help='picture, folder or video')
    parser.add_argument('--config', help='config to use in place of the stored one')
    parser.add_argument('--out', default='work_dirs/predict', help='folder (default: %(default)s)')
    parser.add_argument(
        '--annotations', metavar='FILE', help='run the images of this COCO file, under its ids'
    )
    parser.add_argument(
        '--score-thr',
        type=fraction,
        help="lowest score to draw (default: the model's own, or 0.5); the results keep all",
    )
    parser.add_argument(
        '--tile', type=positive, metavar='N', help='work in overlapping tiles of NxN pixels'
    )
    add_image_options(parser)
    add_device(parser)


def run(out: str, **options: Any) -> None:
    done = predict(out=out, **options)
    if done.pictures:
        print(f'Saved {done.pictures} pictures and {RESULTS} in {out}.')
    for video in done.videos:
        print(f'Saved {video}, and its results by frame in {video.with_suffix(".jsonl").name}.')
    saved = done.pictures + len(done.videos)
    if saved and done.best_score < done.score_thr:
        print(
            f'Nothing is drawn: the best score is {done.best_score:.4f}, and the threshold '
            f'{done.score_thr:g}. Lower --score-thr.'
        )
    if failed := len(done.failures):
        listed = ''.join(f'\n  {failure}' for failure in done.failures)
        raise InputError(f'{failed} of {saved + failed} images or videos were left out:{listed}')
