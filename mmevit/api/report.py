"""Write a report: its page, and the same figures as JSON."""

import json
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..accelerate.device import describe_device
from ..config.building import inference_dataset
from ..data.account import Account
from ..data.labelled_images import Split, reader_for
from ..evaluation.advice import Training
from ..evaluation.report import ModelFacts, Report, ScoredResults, ScoredSplit
from ..evaluation.scorer import MAX_DETS
from ..inference.predictor import Predictor
from ..inference.records import records_for
from ..utils.files import write_text
from ..visualize.report import render_report
from .load import load


def write_report(report: Report, page: Path, figures: Path) -> None:
    write_text(page, render_report(report))
    write_text(figures, json.dumps(report.figures(), indent=2) + '\n')


def report_on_fit(
    out: Path, cfg: Config, splits: Mapping[str, Split], account: Account, best: Path
) -> dict[str, dict[str, Any]]:
    """Score the very file that will be shipped, and return its figures by split.

    `best` is the checkpoint that out/model.pth was published from.
    """
    checkpoint = out / 'model.pth'
    model, max_dets = load(checkpoint), cfg.val_evaluator.get('max_dets', MAX_DETS)
    figures, scored, seconds = {}, {}, []
    for name in ('test', 'val'):
        split = splits.get(name)
        if not split or all(annotation['iscrowd'] for annotation in split.labels.annotations):
            continue
        start = time.perf_counter()
        records = records_for(model, split)
        seconds.append((time.perf_counter() - start) / len(split.labels.images))
        results = ScoredResults.of(split.labels, records, name, max_dets)
        reader = reader_for(split.labels, **model.image_options)
        scored[name] = ScoredSplit(results.scores, results.matches(), split.images, reader)
        figures[name] = results.figures()
    report = Report(
        out.name,
        scored,
        score_thr=model.score_thr,
        threshold_source='default' if model.tuned_score_thr is None else 'validation',
        data=account,
        model=_model_facts(checkpoint, model, cfg, seconds[-1]),  # by then it is warm
        training=_training(out / 'train', cfg.train_cfg.max_epochs, best),
    )
    write_report(report, out / 'report.html', out / 'report.json')
    return figures


def _model_facts(checkpoint: Path, model: Predictor, cfg: Config, seconds: float) -> ModelFacts:
    backbone, steps = cfg.model.backbone, inference_dataset(cfg)['pipeline']
    arch = backbone.get('arch', 'small')
    scale = next((step['scale'] for step in steps if 'scale' in step), None)
    return ModelFacts(
        file=checkpoint.name,
        file_bytes=checkpoint.stat().st_size,
        detector=cfg.model.type.replace('RCNN', ' R-CNN'),
        backbone=f'{backbone.type}-{arch.title() if isinstance(arch, str) else "custom"}',
        input_size=(scale, scale) if isinstance(scale, int) else scale and tuple(scale),
        seconds_per_picture=seconds,
        device=describe_device(next(model.model.parameters()).device.type),
    )


def _training(work_dir: Path, epochs: int, best: Path) -> Training:
    """From the logs of every run in the folder. A resumed run's figures win."""
    steps: dict[int, dict[str, Any]] = {}
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for file in sorted(work_dir.glob('*/vis_data/scalars.json')):
        for line in file.read_text().splitlines():
            with suppress(json.JSONDecodeError):  # a killed run's last line
                row = json.loads(line)
                if 'loss' in row and isfinite(row['loss']):
                    steps[row['step']] = row
                for kind in ('bbox', 'segm'):
                    if (ap := row.get(f'coco/{kind}_mAP')) is not None:
                        curves[kind][row['step']] = ap
    losses = defaultdict(list)
    for row in steps.values():
        losses[row['epoch']].append(row['loss'])
    return Training(
        epochs=epochs,
        chosen_epoch=int(best.stem.rpartition('_')[2]),
        loss={epoch: statistics.fmean(losses[epoch]) for epoch in sorted(losses)},
        validation_ap={kind: dict(sorted(curve.items())) for kind, curve in curves.items()},
    )
