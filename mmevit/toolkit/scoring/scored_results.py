"""Detection results, together with their scores against the labels."""

from dataclasses import dataclass, replace
from typing import Any

from ...coco.annotations import Annotations, Record
from ...coco.scorer import COLUMNS, Rules, Scores, results_that_count, score
from ...utils.console import progress
from .matching import Matches, match
from .results_file import kinds_to_score, parse_results


@dataclass(frozen=True)
class ScoredResults:
    """Results and their COCO scores.

    Some label formats list a class that has no objects, and others cannot. So that both score
    alike, a class that only the results have is added to `labels`, and named in `unlisted`.
    """

    labels: Annotations
    results: list[Record]
    scores: dict[str, Scores]  # for 'bbox', and for 'segm' if there are masks
    unlisted: list[str]

    @classmethod
    def of(
        cls, labels: Annotations, content: Any, name: str, max_dets: int | None = None
    ) -> 'ScoredResults':
        """Score the content of the COCO results file `name`."""
        results = parse_results(content, name, labels)
        unlisted = {r['category_id']: r['category_name'] for r in results if 'category_name' in r}
        added = {key: dict(id=key, name=unlisted[key]) for key in sorted(unlisted)}
        labels = replace(labels, categories=labels.categories | added)
        classes, rules = list(labels.class_counts()), Rules(max_dets or results_that_count(labels))
        kinds = progress(kinds_to_score(labels, results, name), 'Scoring')
        scores = {kind: score(labels, results, kind, classes, rules) for kind in kinds}
        return cls(labels, results, scores, sorted(unlisted.values()))

    def figures(self) -> dict[str, Any]:
        """Return the scores under mmdet's keys, such as 'bbox_mAP'."""
        figures: dict[str, Any] = {}
        for kind, scores in self.scores.items():
            figures |= {f'{kind}_{column}': scores.ap(column) for column in COLUMNS}
            figures[f'{kind}_mAP_per_class'] = {
                name: scores.ap(label=label)
                for label, name in enumerate(self.labels.class_counts())
                if name not in self.unlisted
            }
        return figures

    def matches(self) -> dict[str, Matches]:
        """Return the matches of the boxes, and of the masks if there are any."""
        # With no results at all, nothing says that the model has masks.
        return {kind: self._match(kind) for kind in (self.scores if self.results else ['bbox'])}

    def best_threshold(self) -> float | None:
        """Return the score threshold with the best F1, or None if no box is a true positive."""
        return self._match('bbox').best_f1_threshold()

    def _match(self, kind: str) -> Matches:
        return match(self.labels, self.results, kind, self.scores[kind].rules.max_dets)
