"""The figures that the runs in a work directory have logged."""

import json
from contextlib import suppress
from pathlib import Path

Curve = list[tuple[float, float]]


def training_curves(work_dir: Path) -> tuple[Curve, Curve]:
    """The loss by iteration, and the box AP in percent by epoch. A resumed run's figures win."""
    loss, ap = {}, {}
    for file in sorted(work_dir.glob('*/vis_data/scalars.json')):
        for line in file.read_text().splitlines():
            with suppress(json.JSONDecodeError):  # a killed run's last line
                row = json.loads(line)
                if 'loss' in row:
                    loss[row['step']] = row['loss']
                if 'coco/bbox_mAP' in row:
                    ap[row['step']] = 100 * row['coco/bbox_mAP']
    return sorted(loss.items()), sorted(ap.items())
