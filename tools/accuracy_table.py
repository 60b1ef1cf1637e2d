"""Make the manual's accuracy table: `mmevit fit` on each set, from each starting point.

Usage: python tools/accuracy_table.py SET [SET ...] [--size 224 168] [--epochs 8] [--seeds 0 1]
A rerun takes the finished runs from --out, and continues an unfinished one.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import mmevit

BACKBONES = {
    'evit-tiny-coco': 'evit-tiny-coco',
    'timm/resnet50.a1_in1k': 'ResNet-50',
}


def measure(data: Path, backbone: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    """The data must have a validation split of its own."""
    name = '_'.join(map(str, [data.name, Path(backbone).name, *args.size, args.epochs, seed]))
    record = args.out / f'{name}.json'
    if not record.exists():
        start = time.process_time()
        options: dict[str, Any] = dict(
            size=tuple(args.size), epochs=args.epochs, light=True, seed=seed
        )
        options |= dict(backbone=backbone) if '/' in backbone else dict(pretrained=backbone)
        fitted = mmevit.fit(data, args.out / name, **options)
        minutes = (time.process_time() - start) / 60
        split = 'test' if 'test' in fitted.scores else 'val'
        scores = fitted.scores[split]
        record.write_text(json.dumps(dict(split=split, ap=scores['bbox_mAP'], minutes=minutes)))
    return json.loads(record.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('sets', nargs='+', type=Path)
    parser.add_argument('--backbones', nargs='+', default=list(BACKBONES))
    parser.add_argument('--size', nargs=2, type=int, default=[224, 168])
    parser.add_argument('--epochs', type=int, default=8)
    parser.add_argument('--seeds', nargs='+', type=int, default=[0])
    parser.add_argument('--out', type=Path, default=Path('work_dirs/accuracy'))
    args = parser.parse_args()

    rows = [['Set', *(BACKBONES.get(name, name) for name in args.backbones)]]
    rows.append(['---'] * len(rows[0]))
    for data in args.sets:
        cells = []
        for backbone in args.backbones:
            runs = [measure(data.resolve(), backbone, seed, args) for seed in args.seeds]
            ap, minutes = (fmean(run[key] for run in runs) for key in ('ap', 'minutes'))
            cells.append(f'{100 * ap:.1f} ({minutes:.0f} min)')
        rows.append([f'{data.resolve().name}, {runs[0]["split"]}', *cells])
    print('\n'.join(f'| {" | ".join(row)} |' for row in rows))


if __name__ == '__main__':
    main()
