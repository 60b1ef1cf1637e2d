"""A benchmark's records as a table and as a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ...utils.console import table
from ...utils.files import atomic

Rows = Sequence[Mapping[str, Any]]  # the records of one case, one for each model
REFERENCES = ('timm-pvtv2-b2', 'pvtv2-b2')  # the faster implementation first


def benchmark_table(case: str, rows: Rows) -> str:
    measured = {row['model']: row for row in rows if 'median' in row}
    name = next((name for name in (*REFERENCES, *measured) if name in measured), '')
    cells = [
        [row['model'], *(_cells(row, measured[name]) if 'median' in row else ['out of memory'])]
        for row in rows
    ]
    header = ['', 'median ms', 'spread', 'speed', 'peak MB', 'memory']
    if any(row['share'] for row in measured.values()):
        header.append('% of peak')
    if any(row['busy_share'] for row in measured.values()):
        header.append('GPU busy')
    return f'{case}; speed and memory relative to {name}\n{table(header, cells)}'


def _cells(row: Mapping[str, Any], base: Mapping[str, Any]) -> list[str]:
    cells = [
        f'{row["median"] * 1e3:.1f}',
        f'{row["spread"]:.0%}',
        f'{base["median"] / row["median"]:.2f}x',
        f'{row["peak_bytes"] / 1e6:.0f}',
        f'{row["peak_bytes"] / base["peak_bytes"]:.2f}',
    ]
    return cells + [f'{row[key]:.0%}' for key in ('share', 'busy_share') if row[key]]


def plot_benchmark(path: Path, cases: Mapping[str, Rows], title: str) -> None:
    bars = sum(map(len, cases.values()))
    figure = Figure((9, 0.5 + 0.8 * len(cases) + 0.22 * bars), layout='constrained')
    figure.suptitle(title, fontsize=10)
    panels = figure.subplots(len(cases), 2, sharey='row', squeeze=False)
    for (time_axes, memory_axes), (case, all_rows) in zip(panels, cases.items(), strict=True):
        rows = [row for row in reversed(all_rows) if 'median' in row]
        names = [row['model'] for row in rows]
        colors = ['tab:blue' if name.startswith('evit') else 'tab:gray' for name in names]
        errors = [
            [row['median'] - min(row['seconds']) for row in rows],
            [max(row['seconds']) - row['median'] for row in rows],
        ]
        time_axes.barh(names, [row['median'] for row in rows], xerr=errors, color=colors)
        time_axes.set_title(f'{case}: seconds', loc='left', fontsize=9)
        memory_axes.barh(names, [row['peak_bytes'] / 1e9 for row in rows], color=colors)
        memory_axes.set_title('peak GB', loc='left', fontsize=9)
    with atomic(path) as partial:
        figure.savefig(partial, format='png', dpi=90)
