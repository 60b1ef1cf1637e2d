"""Build the report on a model or on a results file, and write its HTML and JSON files."""

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

from ...coco.labelled_images import reader_for
from ...config.detection import scale_of
from ...utils.console import inform
from ...utils.files import write_text
from ...utils.machine import describe_device
from ...utils.outputs import OutputGuard
from ..datasets.dataset import Dataset, Scored
from ..datasets.summary import Summary
from ..inference.detector import Detector, SplitScore
from ..scoring.scored_results import ScoredResults
from .advice import Training
from .figures import ModelFacts, Report, ScoredSplit
from .nms import stricter_nms
from .page import render_report


def write_report(report: Report, page: Path, figures: Path) -> None:
    write_text(page, render_report(report))
    write_text(figures, json.dumps(report.figures(), indent=2) + '\n')


def save_report(report: Report, page: Path, guard: OutputGuard) -> None:
    """Write the page, and NAME.json beside it. That may be the labels: then NAME.report.json."""
    figures = page.with_suffix('.json')
    while figures == page or not guard.can_replace(figures):
        figures = figures.with_suffix('.report.json')
    write_report(report, page, figures)
    guard.record(page, figures)
    inform(f'Saved {page} and {figures.name}.')


def report_on_model(
    title: str,
    file: Path,
    model: Detector,
    scores: Mapping[str, SplitScore],
    summary: Summary,
    training: Training | None = None,
    fit_arguments: Mapping[str, Any] | None = None,
) -> Report:
    """Return the report of `fit` or `test`, on the model that is saved in `file`."""
    splits = {
        name: ScoredSplit(results, split.images, reader_for(split.labels, model.image_options))
        for name, (split, _, results) in scores.items()
    }
    return Report(
        title,
        splits,
        score_thr=model.score_thr,
        threshold_source=model.threshold_source,
        data=summary,
        nms_to_try=stricter_nms(model),
        model=_model_facts(file, model, min(each.found.seconds for each in scores.values())),
        training=training,
        fit_arguments=fit_arguments,
    )


def _model_facts(file: Path, model: Detector, seconds: float) -> ModelFacts:
    cfg = model.cfg
    backbone = cfg.model.backbone
    arch = backbone.get('arch', 'small')
    size = arch.title() if isinstance(arch, str) else 'custom'
    return ModelFacts(
        file=file.name,
        file_bytes=file.stat().st_size if file.exists() else 0,
        detector=cfg.model.type.replace('RCNN', ' R-CNN'),
        backbone=backbone.get('model_name') or f'{backbone.type}-{size}',
        input_size=scale_of(cfg),
        seconds_per_image=seconds,
        device=describe_device(model.device),
    )


def training_record(work_dir: Path, epochs: int, chosen_epoch: int) -> Training:
    """Read the curves from the logs in a folder. A resumed run replaces the steps it repeats."""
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


def report_on_results(
    title: str, data: Dataset, part: Scored, scored: ScoredResults, score_thr: float | None
) -> Report:
    """Return the report of `eval`. Without `score_thr`, it uses the one with the best F1."""
    split = ScoredSplit(scored, part.split.images or None, reader_for(part.split.labels))
    source = 'given'
    if score_thr is None:
        score_thr, source = split.matches['bbox'].best_f1_threshold(), 'same_labels'
    if score_thr is None:
        score_thr, source = Detector.score_thr, 'default'
    return Report(
        title,
        {part.name: split},
        score_thr=score_thr,
        threshold_source=source,
        data=data.summary(),
        nms_to_try=stricter_nms(None),
    )
