"""The report's charts, as inline SVG. They are not escaped, so none holds a user's text."""

import io
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...coco.scorer import Scores
from .advice import Training
from .lost_ap import RECALLS
from .mistakes import Analysis

INK, BLUE = '#1c2430', '#0b5cad'
STYLE = {
    'figure.figsize': (4.2, 3.0),  # a phone shows it at about its own size
    'figure.subplot.left': 0.16,
    'figure.subplot.right': 0.97,
    'figure.subplot.bottom': 0.17,
    'figure.subplot.top': 0.89,
    'font.size': 10.5,
    'axes.grid': True,
    'axes.spines.right': False,
    'axes.spines.top': False,
    'grid.color': '#e3e7ec',
    'legend.frameon': False,
    'svg.fonttype': 'none',  # text stays text
}
_SETTINGS = threading.Lock()  # matplotlib's are global


def precision_and_recall(analysis: Analysis) -> Markup:
    points = analysis.thresholds
    x = [point.score_thr for point in points]
    with _chart('Score threshold', 'Percent') as axes:
        axes.plot(x, _percent([p.recall for p in points]), color=BLUE, label='Recall')
        axes.plot(x, _percent([p.precision for p in points]), '--', color=INK, label='Precision')
        axes.axvline(analysis.chosen.score_thr, color='gray', linestyle=':', label='In use')
        axes.set(xlim=(0, 1), ylim=(0, 102))
        return _svg(axes)


def false_positives(analysis: Analysis) -> Markup:
    points, chosen = analysis.thresholds, analysis.chosen
    y = [point.false_positives_per_image for point in points]
    with _chart('Score threshold', 'False positives per image') as axes:
        axes.plot([point.score_thr for point in points], y, color=BLUE)
        axes.axvline(chosen.score_thr, color='gray', linestyle=':', label='In use')
        # The lowest thresholds give so many that the rest of the curve would lie flat.
        top = min(max(y), 6 * max(chosen.false_positives_per_image, 0.5))
        axes.set(xlim=(0, 1), ylim=(0, 1.05 * top or 1))
        return _svg(axes)


def precision_by_recall(scores: Scores, colors: Mapping[int, str]) -> Markup:
    """Return the precision-recall curve at IoU 0.5, with a line for each class in `colors`."""
    curves = 100 * scores.precision[0, :, :, 0, -1].T
    with _chart('Recall', 'Precision') as axes:
        for label, color in colors.items():
            axes.plot(100 * RECALLS, curves[label], color=color, linewidth=1)
        mean = curves[curves[:, 0] >= 0].mean(0)  # of the classes that have objects
        axes.plot(100 * RECALLS, mean, color=INK, linewidth=2.5, label='Mean of the classes')
        axes.set(xlim=(0, 100), ylim=(0, 102))
        return _svg(axes)


def validation_ap(training: Training) -> Markup:
    lines = {'bbox': ('o-', BLUE, 'Boxes'), 'segm': ('s--', INK, 'Masks')}
    with _chart('Epoch', 'Validation AP') as axes:
        for kind, curve in training.validation_ap.items():
            line, color, name = lines[kind]
            axes.plot(list(curve), _percent(list(curve.values())), line, color=color, label=name)
        return _by_epoch(axes, training)


def loss(training: Training) -> Markup:
    with _chart('Epoch', 'Training loss') as axes:
        axes.plot(list(training.loss), list(training.loss.values()), '.-', color=BLUE)
        return _by_epoch(axes, training)


def _by_epoch(axes: Axes, training: Training) -> Markup:
    axes.axvline(training.chosen_epoch, color='gray', linestyle=':', label='Best checkpoint')
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlim=(0, 1.04 * training.epochs), ylim=(0, max(1.05 * axes.get_ylim()[1], 1)))
    return _svg(axes)


def _percent(fractions: Sequence[float | None]) -> np.ndarray:
    return 100 * np.array(fractions, float)


@contextmanager
def _chart(x_title: str, y_title: str) -> Iterator[Axes]:
    with _SETTINGS, style.context(['default', STYLE, {'svg.hashsalt': y_title}]):
        yield Figure().add_subplot(xlabel=x_title, ylabel=y_title)


def _svg(axes: Axes) -> Markup:
    axes.legend(loc='lower left', bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, columnspacing=1)
    file = io.StringIO()
    metadata = dict.fromkeys(('Creator', 'Date', 'Format', 'Type'))
    axes.figure.savefig(file, format='svg', metadata=metadata)  # type: ignore[union-attr]
    # Without the XML header, and the groups' ids, which every chart repeats.
    return Markup(re.sub(r'(?s)\A.*?(?=<svg)|(?<=<g) id="\w[\w.]*"', '', file.getvalue()))
