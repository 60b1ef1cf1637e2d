"""The content of a report, which page.py renders as HTML and report.json holds as data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from ...coco.images import ImageReader, Size
from ..datasets.summary import Summary
from ..scoring.matching import Matches
from ..scoring.scored_results import ScoredResults
from .advice import Training, advise, next_run
from .command import fit_command
from .mistakes import Analysis, analyze
from .nms import Nms, rescored

FORMAT = 1  # of report.json
# The fields whose key in report.json is not their name.
JSON_KEYS = {
    'images': 'pictures',
    'seconds_per_image': 'seconds_per_picture',
    'false_positives': 'false_alarms',
    'false_positives_per_image': 'false_alarms_per_picture',
    'false_positives_per_object_interval': 'false_alarms_per_object_interval',
    'skipped': 'set_aside',
}


@dataclass(frozen=True)
class ScoredSplit:
    results: ScoredResults
    folder: str | None  # of the images, if they were found
    reader: ImageReader

    @cached_property
    def matches(self) -> dict[str, Matches]:
        return self.results.matches()


@dataclass(frozen=True)
class ModelFacts:
    file: str
    file_bytes: int
    detector: str
    backbone: str
    input_size: Size | None
    seconds_per_image: float  # including reading its file
    device: str


class Report:
    """The figures and the advice for a model, or for a results file.

    Args:
        name: The title.
        splits: The splits that were scored. The first gives the headline and the advice.
        score_thr: The score threshold for all figures but AP.
        threshold_source: 'given', 'stored' in the model or 'default', or else the labels on which
            it has the best F1: 'validation' or 'same_labels'.
        data: The summary of the dataset.
        nms_to_try: Settings of NMS to score on the first split.
        model: What is known of the model.
        training: The run that made it.
        fit_arguments: The arguments of that call of `fit`, without those left at their default.
    """

    def __init__(
        self,
        name: str,
        splits: Mapping[str, ScoredSplit],
        *,
        score_thr: float,
        threshold_source: str,
        data: Summary,
        nms_to_try: Sequence[Nms],
        model: ModelFacts | None = None,
        training: Training | None = None,
        fit_arguments: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self.splits, self.data = name, splits, data.for_sharing()
        self.score_thr, self.threshold_source = score_thr, threshold_source
        self.model, self.training = model, training
        size = model.input_size if model else None
        self.analyses: dict[str, dict[str, Analysis]] = {
            key: {
                kind: analyze(matches, split.results.scores[kind], score_thr, size)
                for kind, matches in split.matches.items()
            }
            for key, split in splits.items()
        }
        self.main_split = next(iter(splits))
        main, train = self.analyses[self.main_split], data.splits.get('train')
        with_nms = rescored(splits[self.main_split].results, nms_to_try)
        self.advice = advise(main, train.classes if train else None, training, size, with_nms)
        self.next_command = None
        if fit_arguments and self.advice:
            advised = next_run(self.advice, training, size)
            is_changed = advised != next_run([], training, size)
            self.next_command = fit_command(fit_arguments, advised if is_changed else {})

    def figures(self) -> dict[str, Any]:
        """Return the content of report.json."""
        advice = [_as_json(each) for each in self.advice]
        for each in advice:
            each['evidence'] = _json_fields(each['evidence'].items())
        return {
            'mmevit_report': FORMAT,
            'name': self.name,
            'main_split': self.main_split,
            'score_thr': self.score_thr,
            'threshold_source': self.threshold_source,
            'model': _as_json(self.model),
            'advice': advice,
            'next_command': _as_json(self.next_command),
            'splits': {
                key: {kind: _as_json(analysis) for kind, analysis in kinds.items()}
                for key, kinds in self.analyses.items()
            },
            'training': _as_json(self.training),
            'data': _as_json(self.data),
        }


def _as_json(record: Any) -> Any:
    return record and asdict(record, dict_factory=_json_fields)


def _json_fields(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """An enum is written by its name, as its value is a sentence that may be reworded."""
    return {
        JSON_KEYS.get(name, name): value.name.lower() if isinstance(value, Enum) else value
        for name, value in fields
    }
