"""The end of `fit`: tune what the best checkpoint reports, publish it, and write the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from mmengine.config import Config

from ..config.stored import safe_config
from ..data.account import Account
from ..data.labelled_images import Split
from ..data.labels.label_set import match_names
from ..inference.detector import Detector
from ..inference.records import Predicted, records_for
from ..inference.selection import records_without_overlaps
from ..utils.console import inform, percent, warn
from ..utils.errors import InputError, first_few
from .fit_folder import FitFolder
from .load import load
from .publish import best_f1, save_published
from .report import Findings, report_on_model, training_record, write_report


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
    folder: FitFolder, cfg: Config, splits: Mapping[str, Split], account: Account, device: str
) -> Fitted:
    best, checkpoint = _best_checkpoint(folder), folder.path / 'model.pth'
    model: Any = load(best, config=cfg, device=device)  # the config may have been edited since
    agnostic_nms, score_thr, found = _tune(model, splits['val'])
    model = model.choosing(agnostic_nms=agnostic_nms)
    save_published(model, safe_config(cfg, str(folder.config)), checkpoint, score_thr)

    model = load(checkpoint, device=device)  # the very file that will be shipped
    findings = {'val': Findings.of(model, splits['val'], found)}
    if (test := splits.get('test')) and not all(a['iscrowd'] for a in test.labels.annotations):
        findings = {'test': Findings.of(model, test), **findings}
    training = training_record(folder.path / 'train', cfg.train_cfg.max_epochs, best)
    report = report_on_model(folder.path.name, checkpoint, model, findings, account, training)
    write_report(report, folder.path / 'report.html', folder.path / 'report.json')
    scores = {name: each.results.figures() for name, each in findings.items()}
    return Fitted(checkpoint, folder.path / 'report.html', scores, score_thr)


def show_earlier_score(checkpoint: str, val: Split, device: str) -> None:
    """On the classes that it knows, since the others would only lower it."""
    model: Any = load(checkpoint, device=device)
    names = [name for name, count in val.labels.class_counts().items() if count]
    sources = dict(zip(names, match_names(names, model.classes), strict=True))
    if not (known := [name for name in names if sources[name]]):
        warn(f'{checkpoint} knows none of these classes, so each starts fresh.')
        return
    ids = {sources.get(c['name']): c['id'] for c in val.labels.categories.values()}
    found = records_for(model, val, [ids.get(name) for name in model.classes])
    by_class = Findings.of(model, val, found).results.figures()['bbox_mAP_per_class']
    ap = fmean(by_class[name] for name in known if by_class[name] is not None)
    fresh = [name for name in names if not sources[name]]
    new = f' New: {first_few(fresh)}.' if fresh else ''
    inform(
        f'{checkpoint} scores AP {percent(ap)} on the validation split, over the {len(known)} '
        f'class(es) that it knows.{new}'
    )


def _best_checkpoint(folder: FitFolder) -> Path:
    if not (saved := list(folder.path.glob('train/best_*.pth'))):
        raise InputError(f'{folder.config} keeps no best checkpoint. Put its `save_best` back.')
    return max(saved, key=lambda path: path.stat().st_mtime)


def _tune(model: Detector, val: Split) -> tuple[bool, float | None, Predicted]:
    """Whether to suppress across classes, the threshold, and what is then found."""
    found = records_for(model, val)
    f1, score_thr = best_f1(val, found.records)
    fewer = records_without_overlaps(found.records, model.iou_thr)
    if score_thr is not None and len(fewer) < len(found.records):
        agnostic_f1, agnostic_thr = best_f1(val, fewer)
        if agnostic_f1 > f1 + 0.001:  # a gain that shows in the figures
            inform(
                f'Keeping one class for each object raises the validation F1 from {percent(f1)} to '
                f'{percent(agnostic_f1)}, so the model does that. AP rewards second guesses, and '
                'may be higher with --no-agnostic-nms.'
            )
            return True, agnostic_thr, found._replace(records=fewer)
    return False, score_thr, found
