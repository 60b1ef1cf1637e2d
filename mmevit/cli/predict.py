from typing import Any

from ..api.predict import RESULTS, predict
from ..utils.errors import InputError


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
