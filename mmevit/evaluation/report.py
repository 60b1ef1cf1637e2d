"""All that a report says, as records. report.json holds them, and the page words them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from ..data.account import Account
from ..data.images import ImageReader, Size
from ..data.labels.label_set import LabelSet, Record
from ..utils.console import progress
from .advice import Training, advise
from .analysis import Analysis, analyse
from .matching import Matches, match
from .results_file import kinds_to_score, parse_results
from .scorer import COLUMNS, Rules, Scores, results_that_count, score

FORMAT = 1  # of report.json


@dataclass(frozen=True)
class ScoredResults:
    labels: LabelSet
    results: list[Record]
    scores: dict[str, Scores]  # for 'bbox', and for 'segm' if there are masks

    @classmethod
    def of(
        cls, labels: LabelSet, content: Any, name: str, max_dets: int | None = None
    ) -> 'ScoredResults':
        """`content` is that of the COCO results file `name`."""
        results, classes = parse_results(content, name, labels), list(labels.class_counts())
        max_dets = max_dets or results_that_count(labels)
        kinds = progress(kinds_to_score(labels, results, name), 'Scoring')
        scores = {kind: score(labels, results, kind, classes, Rules(max_dets)) for kind in kinds}
        return cls(labels, results, scores)

    def figures(self) -> dict[str, Any]:
        """Under mmdet's keys."""
        figures: dict[str, Any] = {}
        for kind, scores in self.scores.items():
            figures |= {f'{kind}_{column}': scores.ap(column) for column in COLUMNS}
            classes = enumerate(self.labels.class_counts())
            figures[f'{kind}_mAP_per_class'] = {name: scores.ap(label=i) for i, name in classes}
        return figures

    def matches(self) -> dict[str, Matches]:
        # With no results at all, nothing says that the model has masks.
        kinds = self.scores if self.results else ['bbox']
        return {
            kind: match(self.labels, self.results, kind, self.scores[kind].rules.max_dets)
            for kind in kinds
        }


@dataclass(frozen=True)
class ScoredSplit:
    """Each table is by kind."""

    scores: Mapping[str, Scores]
    matches: Mapping[str, Matches]
    images: str | None  # the pictures' folder
    reader: ImageReader


@dataclass(frozen=True)
class ModelFacts:
    file: str
    file_bytes: int
    detector: str
    backbone: str
    input_size: Size | None
    seconds_per_picture: float  # from its file to its results
    device: str


class Report:
    """The first of `splits` gives the headline and the advice.

    `threshold_source` is 'given', 'stored' in the model, 'default', or
    where F1 is best: 'validation' or 'same_labels'.
    """

    def __init__(
        self,
        name: str,
        splits: Mapping[str, ScoredSplit],
        *,
        score_thr: float,
        threshold_source: str,
        data: Account,
        model: ModelFacts | None = None,
        training: Training | None = None,
    ) -> None:
        self.name, self.splits, self.data = name, splits, data.for_sharing()
        self.score_thr, self.threshold_source = score_thr, threshold_source
        self.model, self.training = model, training
        size = model.input_size if model else None
        self.analyses: dict[str, dict[str, Analysis]] = {
            key: {
                kind: analyse(matches, split.scores[kind], score_thr, size)
                for kind, matches in split.matches.items()
            }
            for key, split in splits.items()
        }
        self.main_split = next(iter(splits))
        main = self.analyses[self.main_split]
        train = data.splits.get('train')
        self.advice = advise(main, train.classes if train else None, training, size)

    def figures(self) -> dict[str, Any]:
        return {
            'mmevit_report': FORMAT,
            'name': self.name,
            'main_split': self.main_split,
            'score_thr': self.score_thr,
            'threshold_source': self.threshold_source,
            'model': self.model and asdict(self.model),
            'advice': [asdict(each) for each in self.advice],
            'splits': {
                key: {kind: asdict(analysis) for kind, analysis in kinds.items()}
                for key, kinds in self.analyses.items()
            },
            'training': self.training and asdict(self.training),
            'data': asdict(self.data, dict_factory=_with_names),
        }


def _with_names(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reason's name lasts longer than its wording."""
    return {key: value.name.lower() if isinstance(value, Enum) else value for key, value in fields}
