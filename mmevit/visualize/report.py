"""The sections of a report on a detector."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ..data.images import ImageReader
from ..data.labels.label_set import LabelSet, Record, size_of
from ..data.labels.values import Id
from ..evaluation.mistakes import Verdict, class_of, confusions
from ..evaluation.scorer import COLUMN_TITLES, COLUMNS, Scores
from ..utils.boxes import from_xywh
from ..utils.console import percent
from ..utils.errors import InputError
from .detections import draw_objects
from .html import Curve, Html, chart, picture, table, tag

SHOWN_CLASSES, SHOWN_PICTURES = 10, 6
ORANGE, GREEN, RED = 1, 2, 3  # the labels that `draw_objects` gives those colours


def data_section(splits: Mapping[str, LabelSet], notes: Sequence[str]) -> Html:
    counts = [labels.class_counts() for labels in splits.values()]
    rows: list[list[object]] = [['(pictures)', *(len(labels.images) for labels in splits.values())]]
    for name in dict.fromkeys(name for each in counts for name in each):
        rows.append([name, *(each.get(name, 0) for each in counts)])
    items = [tag('li', note) for note in notes or ['The labels needed no repair.']]
    return tag('section', tag('h2', 'Data'), table(['', *splits], rows), tag('ul', *items))


def training_section(loss: Curve, ap: Curve) -> Html:
    charts = chart('By iteration:', {'loss': loss}), chart('By epoch:', {'validation AP': ap})
    return tag('section', tag('h2', 'Training'), *charts)


def scores_section(
    title: str, labels: LabelSet, scores: Mapping[str, Scores], verdicts: Mapping[Id, Verdict]
) -> Html:
    """`scores` are by kind, for the classes of `labels` in their order."""
    overall = [[kind, *(percent(s.ap(column)) for column in COLUMNS)] for kind, s in scores.items()]
    counts = labels.class_counts()
    positions = {name: position for position, name in enumerate(counts)}
    commonest = [name for name, count in Counter(counts).most_common(SHOWN_CLASSES) if count]
    steps = np.linspace(0, 1, 101)
    precision = scores['bbox'].precision[0, :, :, 0, -1].clip(0)
    curves = {
        name: list(zip(steps, precision[:, positions[name]], strict=True)) for name in commonest
    }
    return tag(
        'section',
        tag('h2', title),
        table(['', *COLUMN_TITLES], overall),
        _class_table(labels, scores, list(verdicts.values())),
        chart('Precision by recall, at IoU 0.5:', curves),
        tag('h3', 'Confusion: labelled (rows) and found (columns)'),
        _confusion_table(confusions(labels, list(verdicts.values())), commonest),
    )


def _class_table(labels: LabelSet, scores: Mapping[str, Scores], verdicts: list[Verdict]) -> Html:
    hits = Counter(class_of(labels, r) for verdict in verdicts for r in verdict.hits)
    alarms = Counter(class_of(labels, r) for verdict in verdicts for r in verdict.false_alarms)
    misses = Counter(class_of(labels, r) for verdict in verdicts for r in verdict.misses)

    def share(right: int, wrong: int) -> str:
        return percent(right / (right + wrong) if right + wrong else None)

    rows = [
        [
            name,
            hits[name] + misses[name],
            *(percent(each.ap(label=position)) for each in scores.values()),
            share(hits[name], alarms[name]),
            share(hits[name], misses[name]),
        ]
        for position, name in enumerate(labels.class_counts())
    ]
    return table(
        ['Class', 'Objects', *(f'{kind} AP' for kind in scores), 'Precision', 'Recall'], rows
    )


def _confusion_table(counts: Counter[tuple[str | None, str | None]], shown: list[str]) -> Html:
    def place(name: str | None) -> int:
        return shown.index(name) if name in shown else len(shown) + (name is None)

    matrix = np.zeros((len(shown) + 2, len(shown) + 2), int)
    for (labelled, found), count in counts.items():
        matrix[place(labelled), place(found)] += count
    titles = [*shown, '(other classes)', '(nothing)']
    kept = [
        i for i in range(len(titles)) if i != len(shown) or matrix[i].any() or matrix[:, i].any()
    ]
    return table(['', *(titles[i] for i in kept)], [[titles[i], *matrix[i, kept]] for i in kept])


def worst_pictures(
    labels: LabelSet, verdicts: Mapping[Id, Verdict], folder: str, reader: ImageReader
) -> Html:
    faults = Counter({key: len(v.misses) + len(v.false_alarms) for key, v in verdicts.items()})
    figures = []
    for key, _ in (+faults).most_common(SHOWN_PICTURES):
        image, verdict = labels.images[key], verdicts[key]
        try:
            bgr = reader.read(os.path.join(folder, image['file_name']), size_of(image))
        except InputError as error:
            figures.append(tag('p', error))
            continue
        marks: list[tuple[Record, int, str]] = [
            *((r, RED, f'missed {class_of(labels, r)}') for r in verdict.misses),
            *((r, ORANGE, f'{class_of(labels, r)} {r["score"]:.2f}') for r in verdict.false_alarms),
            *((r, GREEN, '') for r in verdict.hits),
        ]
        records, colours, captions = zip(*marks, strict=True)
        boxes = from_xywh([record['bbox'] for record in records])
        drawn = draw_objects(bgr[..., ::-1], boxes, colours, captions, scale=512 / max(bgr.shape))
        caption = f'{len(verdict.misses)} missed, {len(verdict.false_alarms)} false alarm(s)'
        figures.append(picture(drawn, f'{image["file_name"]}: {caption}'))
    key_line = (
        'Red is missed, orange a false alarm, and green right.' if figures else 'No mistakes.'
    )
    return tag('section', tag('h3', 'The worst pictures'), tag('p', key_line), *figures)
