"""All that a report says, as records. report.json holds them, and the page words them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from ...coco.images import ImageReader, Size
from ...coco.scorer import Scores
from ..datasets.summary import Summary
from ..scoring.matching import Matches
from .advice import Training, advise
from .mistakes import Analysis, analyse

FORMAT = 1  # of report.json


@dataclass(frozen=True)
class ScoredSplit:
    """Each table is by kind."""

    scores: Mapping[str, Scores]
    matches: Mapping[str, Matches]
    images: str | None  # the images' folder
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
        data: Summary,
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
