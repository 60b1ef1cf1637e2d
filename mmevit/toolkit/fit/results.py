"""The end of `fit`: tune the score threshold and NMS, publish the model, and write the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from mmengine.config import Config

from ...checkpoints.safe_config import safe_config
from ...coco.metainfo import match_names
from ...models.zoo import PREFIX
from ...utils.console import inform, percent
from ...utils.errors import first_few
from ..datasets.dataset import Scored
from ..datasets.hashes import TrainingImages
from ..datasets.split import Split
from ..datasets.summary import Summary
from ..inference.detector import Detector, SplitScore
from ..inference.load import load_detector
from ..inference.overlaps import records_without_overlaps
from ..inference.publishing import save_published, store_tuned
from ..inference.records import Predicted, records_for
from ..report.assembly import report_on_model, training_record, write_report
from ..report.mistakes import is_f1_better
from .folder import FitFolder
from .job import Job
from .last_validation import last_validation

AFFORDABLE_AP = 0.01  # what class-agnostic NMS may cost


@dataclass(frozen=True)
class FitResult:
    """What `fit` made.

    Attributes:
        checkpoint: The model, for `load`.
        report: A page on the data, the training and the mistakes.
        scores: What `evaluate` gives, for 'val' and for 'test' if the dataset has that split.
        score_thr: The threshold with the best F1 on the validation split, or None if no
            detection is correct.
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
    arguments: Mapping[str, Any] | None = None,
) -> FitResult:
    """Publish the best checkpoint, unless model.pth is up to date, and write the report."""
    checkpoint, found = folder.model, None
    best = checkpoint if job.finished else folder.best_checkpoint()
    epoch = job.finished.get('epoch') or int(best.stem.rpartition('_')[2])
    if not folder.is_up_to_date(job):
        found = _publish(best, folder, job, cfg, splits, device)

    model = load_detector(checkpoint, device=device)  # the report is of the published file
    by_split = {'val': model.score(splits['val'], found)}
    if (test := splits.get('test')) and not all(a['iscrowd'] for a in test.labels.annotations):
        by_split = {'test': model.score(test), **by_split}
    for name in by_split:
        inform(str(Scored(name, splits[name])))
    training = training_record(folder.work_dir, cfg.train_cfg.max_epochs, epoch)
    for kind, curve in training.validation_ap.items():  # with the published model's NMS
        if kind in by_split['val'].results.scores:
            curve[epoch] = by_split['val'].results.scores[kind].ap() or 0.0
    report = report_on_model(
        folder.path.name, checkpoint, model, by_split, summary, training, fit_arguments=arguments
    )
    with folder.replacing_report():
        write_report(report, folder.report, folder.report_json)
    if job.identity:  # a folder of mmevit 0.1 cannot record that it is finished
        folder.finish(job, epoch, cfg)
    scores = {name: each.results.figures() for name, each in by_split.items()}
    return FitResult(checkpoint, folder.report, scores, model.record()['score_thr'])


def _publish(
    best: Path, folder: FitFolder, job: Job, cfg: Config, splits: Mapping[str, Split], device: str
) -> Predicted:
    """Write model.pth. Returns its detections on the validation split."""
    model = load_detector(best, config=cfg, device=device)  # the config may have been edited since
    model = model.choosing(agnostic_nms=False)
    is_last = best.name.endswith(f'_epoch_{cfg.train_cfg.max_epochs}.pth')
    found = last_validation(folder, model, splits['val']) if is_last else None
    agnostic_nms, tuned_on = choose_nms(model, splits['val'], found)
    model = model.choosing(agnostic_nms=agnostic_nms)
    store_tuned(model, tuned_on)
    model.trained_on = model.trained_on or TrainingImages.of(splits['train'].paths())
    stored = safe_config(cfg, str(folder.config))
    folder.back_up_results(job)
    save_published(model, stored, folder.model)
    return tuned_on.found


def show_earlier_score(checkpoint: str, val: Split, device: str) -> None:
    """Print the validation AP of the model that is to be fine-tuned, on the classes it knows."""
    model = load_detector(checkpoint, device=device)
    names = [name for name, count in val.labels.class_counts().items() if count]
    sources = dict(zip(names, match_names(names, model.classes), strict=True))
    if not (known := [name for name in names if sources[name]]):
        inform(f'{checkpoint.removeprefix(PREFIX)} knows none of these classes by name.')
        return
    ids = {sources.get(c['name']): c['id'] for c in val.labels.categories.values()}
    found = records_for(model, val, [ids.get(name) for name in model.classes])
    by_class = model.score(val, found).results.figures()['bbox_mAP_per_class']
    ap = fmean(by_class[name] for name in known if by_class[name] is not None)
    unknown = [name for name in names if not sources[name]]
    new = f' New: {first_few(unknown)}.' if unknown else ''
    inform(
        f'{checkpoint.removeprefix(PREFIX)} scores AP {percent(ap)} on the validation split, over '
        f'the {len(known)} class(es) that it knows.{new}'
    )


def choose_nms(
    model: Detector, val: Split, found: Predicted | None = None
) -> tuple[bool, SplitScore]:
    """Whether to use class-agnostic NMS, and the model's score with that choice."""
    own = model.score(val, found)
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
        f'Class-agnostic NMS raises the validation F1 from {percent(before.f1())} '
        f'to {percent(after.f1())}, so the model uses it. --no-agnostic-nms turns it off.'
    )
    return True, agnostic
