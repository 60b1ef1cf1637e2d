"""Make the manual's accuracy table: `mmevit fit` on each dataset, scored at three scales.

Usage: python tools/accuracy_table.py DATASET [DATASET ...] [--time 5] [--seeds 0 1]
A rerun takes the finished runs from --out, and resumes an unfinished one.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import mmevit

SCALES = (1.0, 0.75, 1.33)  # of the input size, and so of the objects as the network sees them
PRETRAINED = 'evit-tiny-coco'


def validation_aps(checkpoint: Path, data: Path, size: list[int]) -> list[float]:
    """The box AP at each of SCALES."""
    model = mmevit.load(checkpoint)
    sizes = [(round(size[0] * scale), round(size[1] * scale)) for scale in SCALES]
    return [model.evaluate(data, size=each)['bbox_mAP'] for each in sizes]


def measure(data: Path, start: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    """Run `fit` once, unless its result is saved already."""
    length = f'{args.epochs}epochs' if args.epochs else f'{args.time:g}min'
    parts = [data.name, Path(start).name, *(args.size or ()), length, seed]
    folder = args.out / '_'.join(map(str, parts))
    record = folder / 'accuracy.json'
    if not record.exists():
        is_timm, began = start.startswith('timm/'), time.process_time()
        result = mmevit.fit(
            data,
            folder,
            time=None if args.epochs else args.time,
            epochs=args.epochs,
            size=args.size and tuple(args.size),
            seed=seed,
            backbone=start if is_timm else None,
            pretrained=None if is_timm or start == PRETRAINED else start,
        )
        minutes = (time.process_time() - began) / 60
        recipe = json.loads((folder / 'job.json').read_text())['recipe']
        aps = validation_aps(result.checkpoint, data, recipe['size'])
        plan = '{}x{}, {} epochs'.format(*recipe['size'], recipe['epochs'])
        record.write_text(json.dumps(dict(plan=plan, aps=aps, minutes=minutes)))
    return json.loads(record.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('datasets', nargs='+', type=Path)
    parser.add_argument('--backbones', nargs='+', default=[PRETRAINED], help='or timm/NAME')
    parser.add_argument('--time', type=float, default=5.0, help='minutes for each run')
    parser.add_argument('--epochs', type=int, help='in place of --time')
    parser.add_argument('--size', nargs=2, type=int)
    parser.add_argument('--seeds', nargs='+', type=int, default=[0])
    parser.add_argument('--out', type=Path, default=Path('work_dirs/accuracy'))
    args = parser.parse_args()

    titles = ['Dataset', 'Plan', 'AP', *(f'AP at {scale}x' for scale in SCALES[1:]), 'CPU minutes']
    rows = [titles, ['---'] * len(titles)]
    for data in map(Path.resolve, args.datasets):
        for start in args.backbones:
            runs = [measure(data, start, seed, args) for seed in args.seeds]
            by_scale = zip(*(run['aps'] for run in runs), strict=True)
            aps = [f'{100 * fmean(values):.1f}' for values in by_scale]
            minutes = fmean(run['minutes'] for run in runs)
            name = data.name if start == PRETRAINED else f'{data.name}, {start}'
            rows.append([name, runs[0]['plan'], *aps, f'{minutes:.1f}'])
    print('\n'.join(f'| {" | ".join(row)} |' for row in rows))


if __name__ == '__main__':
    main()
