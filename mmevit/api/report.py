"""Write a report: its page, and the same figures as JSON."""

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from ..accelerate.device import describe_device
from ..config.detection import scale_of
from ..data.account import Account
from ..data.labelled_images import Split, reader_for
from ..evaluation.advice import Training
from ..evaluation.report import ModelFacts, Report, ScoredResults, ScoredSplit
from ..inference.detector import Detector
from ..inference.records import Predicted, records_for
from ..utils.files import write_text
from ..utils.outputs import REPORT, is_of_kind
from ..visualize.report import render_report


def write_report(report: Report, page: Path, figures: Path) -> None:
    write_text(page, render_report(report))
    write_text(figures, json.dumps(report.figures(), indent=2) + '\n')


def figures_beside(page: Path) -> Path:
    """NAME.json, unless that is taken: val.html is often beside the labels, val.json."""
    path = page.with_suffix('.json')
    while path == page or (path.exists() and not is_of_kind(path, REPORT)):
        path = path.with_suffix('.report.json')
    return path


class Findings(NamedTuple):
    """What a model finds in a split."""

    split: Split
    results: ScoredResults
    seconds: float  # for a picture

    @classmethod
    def of(cls, model: Detector, split: Split, found: Predicted | None = None) -> 'Findings':
        """`found` saves predicting again."""
        records, seconds = found or records_for(model, split)
        return cls(split, model.scored(split, records), seconds)


def report_on_model(
    title: str,
    file: Path,
    model: Detector,
    findings: Mapping[str, Findings],
    account: Account,
    training: Training | None = None,
) -> Report:
    scored = {
        name: ScoredSplit(
            results.scores,
            results.matches(),
            split.images,
            reader_for(split.labels, **model.image_options),
        )
        for name, (split, results, _) in findings.items()
    }
    return Report(
        title,
        scored,
        score_thr=model.score_thr,
        threshold_source=model.threshold_source,
        data=account,
        model=_model_facts(file, model, min(each.seconds for each in findings.values())),
        training=training,
    )


def _model_facts(file: Path, model: Detector, seconds: float) -> ModelFacts:
    cfg = model.cfg
    backbone = cfg.model.backbone
    arch = backbone.get('arch', 'small')
    return ModelFacts(
        file=file.name,
        file_bytes=file.stat().st_size if file.exists() else 0,
        detector=cfg.model.type.replace('RCNN', ' R-CNN'),
        backbone=backbone.get('model_name')
        or f'{backbone.type}-{arch.title() if isinstance(arch, str) else "custom"}',
        input_size=scale_of(cfg),
        seconds_per_picture=seconds,
        device=describe_device(model.device),
    )


def training_record(work_dir: Path, epochs: int, chosen_epoch: int) -> Training:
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
        chosen_epoch=chosen_epoch,
        loss={epoch: statistics.fmean(losses[epoch]) for epoch in sorted(losses)},
        validation_ap={kind: dict(sorted(curve.items())) for kind, curve in curves.items()},
    )
