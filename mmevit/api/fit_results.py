"""The end of `fit`: tune what the best checkpoint reports, publish it, and write the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from mmengine.config import Config

from ..config.stored import safe_config
from ..data.account import Account
from ..data.data_set import Scored
from ..data.fingerprints import fingerprints_of
from ..data.labelled_images import Split
from ..data.labels.label_set import match_names
from ..evaluation.analysis import is_f1_better
from ..inference.detector import Detector
from ..inference.records import Predicted, records_for
from ..inference.selection import records_without_overlaps
from ..models.pretrained import PREFIX
from ..utils.console import inform, percent
from ..utils.errors import InputError, first_few
from .fit_folder import FitFolder
from .fit_job import Job
from .load import load
from .publish import best_threshold, save_published, store_tuned
from .report import Findings, report_on_model, training_record, write_report

AFFORDABLE_AP = 0.01  # what keeping one class for each object may cost


@dataclass(frozen=True)
class Fitted:
    """What `fit` made.

    Attributes:
        checkpoint: The model, for `load`.
        report: A page on the data, the training and the mistakes.
        scores: What `evaluate` gives, for 'val' and for 'test' if the set has that split.
        score_thr: The threshold with the best F1 on the validation split, if any result is right.
    """

    checkpoint: Path
    report: Path
    scores: dict[str, dict[str, Any]]
    score_thr: float | None


def conclude(
    folder: FitFolder,
    job: Job,
    cfg: Config,
    splits: Mapping[str, Split],
    account: Account,
    device: str,
) -> Fitted:
    checkpoint = folder.model
    best = checkpoint if job.finished else _best_checkpoint(folder)
    epoch = job.finished.get('epoch') or int(best.stem.rpartition('_')[2])
    model: Any = load(best, config=cfg, device=device)  # the config may have been edited since
    model = model.choosing(agnostic_nms=False)
    agnostic_nms, score_thr, found = _tune(model, splits['val'])
    model = model.choosing(agnostic_nms=agnostic_nms)
    store_tuned(model, score_thr)
    model.trained_on = model.trained_on or fingerprints_of(splits['train'])
    save_published(model, safe_config(cfg, str(folder.config)), checkpoint)

    model = load(checkpoint, device=device)  # the very file that will be shipped
    findings = {'val': Findings.of(model, splits['val'], found)}
    if (test := splits.get('test')) and not all(a['iscrowd'] for a in test.labels.annotations):
        findings = {'test': Findings.of(model, test), **findings}
    for name in findings:
        inform(str(Scored(name, splits[name])))
    training = training_record(folder.work_dir, cfg.train_cfg.max_epochs, epoch)
    for kind, curve in training.validation_ap.items():  # as it ships: in fp32, with its own NMS
        if kind in findings['val'].results.scores:
            curve[epoch] = findings['val'].results.scores[kind].ap() or 0.0
    report = report_on_model(folder.path.name, checkpoint, model, findings, account, training)
    write_report(report, folder.report, folder.report.with_suffix('.json'))
    if job.identity:  # an older folder stays whole
        folder.finish(job, epoch)
    scores = {name: each.results.figures() for name, each in findings.items()}
    return Fitted(checkpoint, folder.report, scores, score_thr)


def show_earlier_score(checkpoint: str, val: Split, device: str) -> None:
    """On the classes that it knows, since the others would only lower it."""
    model: Any = load(checkpoint, device=device)
    names = [name for name, count in val.labels.class_counts().items() if count]
    sources = dict(zip(names, match_names(names, model.classes), strict=True))
    if not (known := [name for name in names if sources[name]]):
        inform(f'{checkpoint.removeprefix(PREFIX)} knows none of these classes by name.')
        return
    ids = {sources.get(c['name']): c['id'] for c in val.labels.categories.values()}
    found = records_for(model, val, [ids.get(name) for name in model.classes])
    by_class = Findings.of(model, val, found).results.figures()['bbox_mAP_per_class']
    ap = fmean(by_class[name] for name in known if by_class[name] is not None)
    fresh = [name for name in names if not sources[name]]
    new = f' New: {first_few(fresh)}.' if fresh else ''
    inform(
        f'{checkpoint.removeprefix(PREFIX)} scores AP {percent(ap)} on the validation split, over '
        f'the {len(known)} class(es) that it knows.{new}'
    )


def _best_checkpoint(folder: FitFolder) -> Path:
    if not (saved := list(folder.path.glob('train/best_*.pth'))):
        raise InputError(f'{folder.config} keeps no best checkpoint. Put its `save_best` back.')
    return max(saved, key=lambda path: path.stat().st_mtime)


def _tune(model: Detector, val: Split) -> tuple[bool, float | None, Predicted]:
    """Whether to suppress across classes, the threshold, and what is then found."""
    found = records_for(model, val)
    score_thr = best_threshold(val, found.records)
    fewer = records_without_overlaps(found.records, model.iou_thr)
    if score_thr is None or len(fewer) == len(found.records):
        return False, score_thr, found
    own, agnostic = (model.scored(val, records) for records in (found.records, fewer))
    cost = (own.scores['bbox'].ap() or 0) - (agnostic.scores['bbox'].ap() or 0)
    before, after = own.matches()['bbox'].above(score_thr), agnostic.matches()['bbox']
    agnostic_thr = after.best_f1_threshold()
    if agnostic_thr is None or cost > AFFORDABLE_AP:
        return False, score_thr, found
    if not is_f1_better(after := after.above(agnostic_thr), than=before):
        return False, score_thr, found
    inform(
        f'Keeping one class for each object raises the validation F1 from {percent(before.f1())} '
        f'to {percent(after.f1())}, so the model does that. --no-agnostic-nms turns it off.'
    )
    return True, agnostic_thr, found._replace(records=fewer)
