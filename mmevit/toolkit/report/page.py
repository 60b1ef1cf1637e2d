"""A report as one HTML page, which needs no other file and runs no script."""

import colorsys
import shlex
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import colormaps
from matplotlib.colors import to_hex

from ...coco.scorer import COLUMN_TITLES, COLUMNS
from ...utils.console import percent
from ...version import __version__
from . import charts
from .figures import Report
from .gallery import Gallery
from .mistakes import Analysis, OperatingPoint


def render_report(report: Report) -> str:
    classes = [name for split in report.data.splits.values() for name in split.classes]
    classes += [name for split in report.splits.values() for name in split.matches['bbox'].classes]
    page = TEMPLATES.get_template('report.html').render(
        report=report,
        colors=class_colors(classes),
        columns=dict(zip(COLUMNS, COLUMN_TITLES, strict=True)),
        charts=charts,
        Gallery=Gallery,
        threshold_rows=threshold_rows,
        version=__version__,
    )
    return page.encode(errors='backslashreplace').decode()  # a file's name may not be UTF-8


def class_colors(names: Iterable[str]) -> dict[str, str]:
    def color(position: int) -> str:
        if position < 20:  # the strong ten, and then their pale twins
            return to_hex(colormaps['tab20'](2 * position % 20 + position // 10))
        return to_hex(colorsys.hls_to_rgb(position * 0.382 % 1, 0.35 + position % 3 / 10, 0.6))

    return {name: color(position) for position, name in enumerate(dict.fromkeys(names))}


def threshold_rows(analysis: Analysis) -> list[OperatingPoint]:
    """Return the threshold in use, each tenth, and more wherever recall falls by over 10 points.

    Of the thresholds that leave no detection, only the lowest is kept.
    """
    points = analysis.thresholds
    rows = points[:1]
    for point, following in zip(points[1:], [*points[2:], points[-1]], strict=True):
        is_tenth = point.score_thr == round(point.score_thr, 1) and rows[-1].precision is not None
        if is_tenth or point == analysis.chosen or rows[-1].recall - following.recall > 0.1:
            rows.append(point)
    return rows


def of_100(fraction: float) -> str:
    """Return a percentage as a whole number, with decimals only if it would round to 0 or 100."""
    for digits in range(4):
        if fraction in (0, 1) or round(100 * fraction, digits) not in (0, 100):
            break
    return f'{100 * fraction:,.{digits}f}'


def counted(count: int, noun: str, plural: str = '') -> str:
    return f'{count:,} {noun if count == 1 else plural or noun + "s"}'


TEMPLATES = Environment(
    loader=PackageLoader('mmevit.toolkit.report'),
    autoescape=True,
    extensions=['jinja2.ext.do'],
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    percent=percent, of_100=of_100, counted=counted, number='{:,}'.format, quoted=shlex.quote
)
