"""Print the result of each command. The functions take that result and the command's options."""

import shlex
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..utils.console import percent, show_warning, table
from ..utils.errors import InputError

if TYPE_CHECKING:
    from ..toolkit.inference.predicting import PredictSummary
    from ..toolkit.train.training import Run

Options = Mapping[str, Any]


def fit(result: Any, options: Options) -> None:
    print('\n' + _ap_table({f'{split} ': each for split, each in result.scores.items()}))
    print(f'\nModel   {result.checkpoint}\nReport  {result.report}')
    print(f'Next    mmevit predict {shlex.quote(str(result.checkpoint))} IMAGES')


def check(result: Any, options: Options) -> None:
    summary, has_images, problems, refusal = result
    print(summary, end='\n\n')
    if problems:
        raise InputError(f'{len(problems)} image(s) cannot be used:{_listed(problems)}')
    if refusal:
        raise InputError(refusal)
    labels = f"The dataset's {sum(split.objects for split in summary.splits.values())} annotations"
    if has_images:
        print(f'{labels} and all its images can be used.')
    else:
        print(f'{labels} can be used. Add --images DIR to check its images too.')


def convert(result: Any, options: Options) -> None:
    splits, images, losses = result
    counts = {name: len(split.labels.images) for name, split in splits.items()}
    objects = sum(len(split.labels.annotations) for split in splits.values())
    wrote = f'Wrote {options["out"]}: {sum(counts.values())} images and {objects} annotations.'
    if images:
        print(f'{wrote} Its file names start from {images}.')
    else:
        print(f'{wrote} Its splits are {", ".join(f"{k} ({n})" for k, n in counts.items())}.')
    for loss in losses:
        print(loss)


def new_config(result: None, options: Options) -> None:
    print(f'Wrote {options["out"]}. Train it with: mmevit train {shlex.quote(options["out"])}')


def run(result: 'Run', options: Options) -> None:
    """Print the end of a training or a distillation."""
    from mmengine.dist import is_main_process

    from ..config.building import Task

    if not is_main_process():
        return
    if result.warnings:  # by now they have scrolled off the screen
        print('\nThe warnings of this run were:')
    for warning in result.warnings:
        show_warning(warning)
    print_metrics(result.metrics)
    print(f'\nLog         {result.log}')
    if not result.checkpoint:
        return
    print(f'Checkpoint  {result.checkpoint}')
    file = shlex.quote(str(result.checkpoint))
    if result.task is Task.DISTILLATION:
        from ..toolkit.distill.preview import PREVIEW

        print(f'Features    {result.work_dir / PREVIEW}')
        print(f'Next        mmevit train CONFIG --pretrained {file}')
    else:
        print(f'Next        mmevit predict {file} IMAGES')


def scores(result: Mapping[str, Any], options: Options) -> None:
    """Print what `evaluate` returns, or the metrics of a config's evaluator."""
    if 'bbox_mAP_per_class' not in result:
        print_metrics(result)
        return
    print(_ap_table({'': result}))
    by_class = {kind: result[f'{kind}_mAP_per_class'] for kind in _kinds_in(result)}
    rows = [[name, *(percent(aps[name]) for aps in by_class.values())] for name in by_class['bbox']]
    print('\n' + table(['AP by class', *by_class], rows))


def predict(result: 'PredictSummary', options: Options) -> None:
    from ..toolkit.inference.predicting import LABEL_FORMATS, RESULTS, TABLE

    format, out = options.get('format'), result.out
    if format in LABEL_FORMATS:
        print(f'Wrote {result.images} images with {result.objects} objects to {out}, as {format}.')
    elif result.images:
        print(f'Saved {result.images} images and {RESULTS} in {out}.')
    for video in result.videos:
        print(f'Saved {video}, and its results by frame in {video.with_suffix(".jsonl").name}.')
    if format == 'csv':
        print(f'Saved a row for each object in {TABLE}.')
    saved = result.images + len(result.videos)
    if saved and result.best_score < result.score_thr:
        print(
            f'Nothing is {"labelled" if format in LABEL_FORMATS else "drawn"}: '
            f'the best score is {result.best_score:.4f}, and the threshold is '
            f'{result.score_thr:g}. Lower --score-thr.'
        )
    if failed := len(result.failures):
        raise InputError(
            f'{failed} of {saved + failed} images or videos were skipped:{_listed(result.failures)}'
        )


def publish(score_thr: float | None, options: Options) -> None:
    stored = '' if score_thr is None else f', with the threshold {score_thr:.3f}'
    print(f'Wrote {options["out"]}{stored}.')


def attention(file: Path, options: Options) -> None:
    print(f'Saved {file}.')


def complexity(result: Any, options: Options) -> None:
    (height, width), costs = result
    print(f'One {height}x{width} image. A FLOP is one multiply-accumulate, as in the paper.\n')
    rows = [
        (name, f'{cost.parameters / 1e6:.2f} M', f'{cost.macs / 1e9:.2f} G')
        for name, cost in costs.items()
    ]
    print(table(['', 'Parameters', 'FLOPs'], rows))


def benchmark(parts: Iterable[str], options: Options) -> None:
    for part in parts:
        print(part, end='\n\n', flush=True)


def export(trials: Mapping[str, Any], options: Options) -> None:
    if not trials:
        print(f'Wrote {options["out"]}.')
        return
    titles = {'bbox_mAP': 'Box AP', 'segm_mAP': 'Mask AP'}
    keys = [key for key in titles if key in trials['float'].scores]
    rows = [
        [
            name,
            *(percent(trial.scores[key]) for key in keys),
            f'{1000 * trial.seconds:.0f}',
            f'{trials["float"].seconds / trial.seconds:.2f}x',
        ]
        for name, trial in trials.items()
    ]
    print(table(['', *(titles[key] for key in keys), 'ms/image', 'Speed'], rows))
    print(f'\nWrote {options["out"]}, with 8-bit weights.')


def print_metrics(metrics: Mapping[str, object]) -> None:
    from mmengine.dist import is_main_process

    figures = {name: value for name, value in metrics.items() if isinstance(value, Real)}
    rows = [(name, _formatted(name, float(value))) for name, value in figures.items()]
    if rows and is_main_process():
        print('\n' + table(['Metric', 'Value'], rows))


def _formatted(name: str, value: float) -> str:
    if name.startswith('coco/'):
        return percent(None if value == -1 else value)  # -1 means that there is no such object
    return f'{value:.3f}'


def _ap_table(scores_by_prefix: Mapping[str, Mapping[str, Any]]) -> str:
    from ..coco.scorer import COLUMN_TITLES, COLUMNS

    rows = [
        [f'{prefix}{kind}', *(percent(figures[f'{kind}_{column}']) for column in COLUMNS)]
        for prefix, figures in scores_by_prefix.items()
        for kind in _kinds_in(figures)
    ]
    return table(['', *COLUMN_TITLES], rows)


def _kinds_in(figures: Mapping[str, Any]) -> list[str]:
    return [kind for kind in ('bbox', 'segm') if f'{kind}_mAP' in figures]


def _listed(lines: Iterable[object]) -> str:
    return ''.join(f'\n  {line}' for line in lines)
