"""A file's results, with their scores against the labels."""

from dataclasses import dataclass
from typing import Any

from ...coco.annotations import Annotations, Record
from ...coco.scorer import COLUMNS, Rules, Scores, results_that_count, score
from ...utils.console import progress
from .matching import Matches, match
from .results_file import kinds_to_score, parse_results


@dataclass(frozen=True)
class ScoredResults:
    labels: Annotations
    results: list[Record]
    scores: dict[str, Scores]  # for 'bbox', and for 'segm' if there are masks

    @classmethod
    def of(
        cls, labels: Annotations, content: Any, name: str, max_dets: int | None = None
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
