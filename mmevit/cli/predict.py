from functools import wraps
from typing import Any

from ..toolkit.inference.commands import predict
from ..utils.errors import InputError


@wraps(predict)
def run(out: str, **options: Any) -> None:
    from ..toolkit.inference.predicting import LABEL_FORMATS, RESULTS, TABLE

    done = predict(out=out, **options)
    format = options.get('format')
    if format in LABEL_FORMATS:
        print(f'Wrote {done.pictures} images with {done.objects} objects to {out}, as {format}.')
    elif done.pictures:
        print(f'Saved {done.pictures} images and {RESULTS} in {out}.')
    for video in done.videos:
        print(f'Saved {video}, and its results by frame in {video.with_suffix(".jsonl").name}.')
    if format == 'csv':
        print(f'Saved a row for each object in {TABLE}.')
    saved = done.pictures + len(done.videos)
    if saved and done.best_score < done.score_thr:
        print(
            f'Nothing is {"labelled" if format in LABEL_FORMATS else "drawn"}: '
            f'the best score is {done.best_score:.4f}, and the threshold '
            f'{done.score_thr:g}. Lower --score-thr.'
        )
    if failed := len(done.failures):
        listed = ''.join(f'\n  {failure}' for failure in done.failures)
        raise InputError(f'{failed} of {saved + failed} images or videos were left out:{listed}')
