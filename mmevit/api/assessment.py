"""Some results, scored against their labels, as figures or as part of a report."""

from dataclasses import dataclass
from typing import Any

from ..data.labelled_images import locate_images, reader_for
from ..data.labels.label_set import LabelSet, Record
from ..evaluation.mistakes import best_f1_threshold, judge
from ..evaluation.results_file import kinds_to_score, parse_results
from ..evaluation.scorer import COLUMNS, Rules, Scores, score
from ..utils.console import progress
from ..visualize.html import Html, tag
from ..visualize.report import scores_section, worst_pictures


@dataclass(frozen=True)
class Assessment:
    labels: LabelSet
    results: list[Record]
    scores: dict[str, Scores]  # for 'bbox', and for 'segm' if there are masks

    @classmethod
    def of(cls, labels: LabelSet, content: Any, name: str, max_dets: int) -> 'Assessment':
        results, classes = parse_results(content, name, labels), list(labels.class_counts())
        kinds = progress(kinds_to_score(labels, results, name), 'Scoring')
        scores = {kind: score(labels, results, kind, classes, Rules(max_dets)) for kind in kinds}
        return cls(labels, results, scores)

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        for kind, scores in self.scores.items():
            figures |= {f'{kind}_{column}': scores.ap(column) for column in COLUMNS}
            classes = enumerate(self.labels.class_counts())
            figures[f'{kind}_mAP_per_class'] = {name: scores.ap(label=i) for i, name in classes}
        return figures

    def best_threshold(self) -> float | None:
        return best_f1_threshold(self.labels, self.results)

    def section(self, title: str, score_thr: float, images: str | None, **options: Any) -> Html:
        """With the pictures' folder, it shows the worst of them. `options` read those."""
        verdicts = judge(self.labels, self.results, score_thr)
        parts = [scores_section(title, self.labels, self.scores, verdicts)]
        if images:
            locate_images(self.labels, images)
            reader = reader_for(self.labels, **options)
            parts.append(worst_pictures(self.labels, verdicts, images, reader))
        return tag('div', *parts)
