"""The end of `fit`: tune what the best checkpoint reports, publish it, and write the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from mmengine.config import Config

from ...checkpoints.pretrained import PREFIX
from ...checkpoints.stored_config import safe_config
from ...coco.metainfo import match_names
from ...utils.console import inform, percent
from ...utils.errors import InputError, first_few
from ..datasets.dataset import Scored
from ..datasets.hashes import TrainingImages
from ..datasets.split import Split
from ..datasets.summary import Summary
from ..inference.detector import Detector, SplitScore
from ..inference.load import load
from ..inference.overlaps import records_without_overlaps
from ..inference.publishing import save_published, store_tuned
from ..inference.records import records_for
from ..report.assembly import report_on_model, training_record, write_report
from ..report.mistakes import is_f1_better
from .folder import FitFolder
from .job import Job

AFFORDABLE_AP = 0.01  # what keeping one class for each object may cost


@dataclass(frozen=True)
class FitResult:
    """What `fit` made.

    Attributes:
        checkpoint: The model, for `load`.
        report: A page on the data, the training and the mistakes.
        scores: What `evaluate` gives, for 'val' and for 'test' if the dataset has that split.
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
    summary: Summary,
    device: str,
) -> FitResult:
    checkpoint = folder.model
    best = checkpoint if job.finished else _best_checkpoint(folder)
    epoch = job.finished.get('epoch') or int(best.stem.rpartition('_')[2])
    model: Detector = load(best, config=cfg, device=device)  # the config may have been edited since
    model = model.choosing(agnostic_nms=False)
    agnostic_nms, tuned_on = choose_nms(model, splits['val'])
    model = model.choosing(agnostic_nms=agnostic_nms)
    store_tuned(model, tuned_on)
    model.trained_on = model.trained_on or TrainingImages.of(splits['train'].paths())
    save_published(model, safe_config(cfg, str(folder.config)), checkpoint)

    model = load(checkpoint, device=device)  # the very file that will be shipped
    by_split = {'val': model.score(splits['val'], tuned_on.found)}
    if (test := splits.get('test')) and not all(a['iscrowd'] for a in test.labels.annotations):
        by_split = {'test': model.score(test), **by_split}
    for name in by_split:
        inform(str(Scored(name, splits[name])))
    training = training_record(folder.work_dir, cfg.train_cfg.max_epochs, epoch)
    for kind, curve in training.validation_ap.items():  # as it ships: in fp32, with its own NMS
        if kind in by_split['val'].results.scores:
            curve[epoch] = by_split['val'].results.scores[kind].ap() or 0.0
    report = report_on_model(folder.path.name, checkpoint, model, by_split, summary, training)
    write_report(report, folder.report, folder.report.with_suffix('.json'))
    if job.identity:  # an older folder stays whole
        folder.finish(job, epoch)
    scores = {name: each.results.figures() for name, each in by_split.items()}
    return FitResult(checkpoint, folder.report, scores, model.record()['score_thr'])


def show_earlier_score(checkpoint: str, val: Split, device: str) -> None:
    """On the classes that it knows, since the others would only lower it."""
    model: Detector = load(checkpoint, device=device)
    names = [name for name, count in val.labels.class_counts().items() if count]
    sources = dict(zip(names, match_names(names, model.classes), strict=True))
    if not (known := [name for name in names if sources[name]]):
        inform(f'{checkpoint.removeprefix(PREFIX)} knows none of these classes by name.')
        return
    ids = {sources.get(c['name']): c['id'] for c in val.labels.categories.values()}
    found = records_for(model, val, [ids.get(name) for name in model.classes])
    by_class = model.score(val, found).results.figures()['bbox_mAP_per_class']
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


def choose_nms(model: Detector, val: Split) -> tuple[bool, SplitScore]:
    """Whether to suppress across classes, and the model's score with that choice."""
    own = model.score(val)
    fewer = records_without_overlaps(own.found.records, model.iou_thr)
    if len(fewer) == len(own.found.records):
        return False, own
    agnostic = model.score(val, own.found._replace(records=fewer))
    own_ap, agnostic_ap = (each.results.scores['bbox'].ap() or 0 for each in (own, agnostic))
    own_thr, agnostic_thr = own.best_threshold(), agnostic.best_threshold()
    if own_thr is None or agnostic_thr is None or own_ap - agnostic_ap > AFFORDABLE_AP:
        return False, own
    before = own.results.matches()['bbox'].above(own_thr)
    after = agnostic.results.matches()['bbox'].above(agnostic_thr)
    if not is_f1_better(after, than=before):
        return False, own
    inform(
        f'Keeping one class for each object raises the validation F1 from {percent(before.f1())} '
        f'to {percent(after.f1())}, so the model does that. --no-agnostic-nms turns it off.'
    )
    return True, agnostic
