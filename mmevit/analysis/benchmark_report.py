"""A benchmark's results as a table, as records and as a plot."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..output import atomic
from .benchmark import Case, Measurement, Results

REFERENCE = 'pvtv2-b2'


def table(case: Case, results: dict[str, Measurement | None]) -> str:
    measured = {name: result for name, result in results.items() if result}
    base = REFERENCE if REFERENCE in measured else next(iter(measured), '')
    lines = [
        f'{case}; speed and memory against {base}',
        f'{"":18}{"median ms":>11}{"spread":>8}{"speed":>8}{"peak MB":>9}{"memory":>8}',
    ]
    for name, m in results.items():
        if m:
            speed, memory = (
                measured[base].median / m.median,
                m.peak_bytes / measured[base].peak_bytes,
            )
            row = f'{m.median * 1e3:11.1f}{m.spread:8.0%}{speed:7.2f}x'
            row += f'{m.peak_bytes / 1e6:9.0f}{memory:8.2f}'
        lines.append(f'{name:18}{row if m else "  out of memory"}')
    return '\n'.join(lines)


def records(results: Results) -> list[dict[str, Any]]:
    return [
        {'model': name, **case._asdict()}
        | (vars(m) | {'median': m.median, 'spread': m.spread} if m else {'out_of_memory': True})
        for case, row in results.items()
        for name, m in row.items()
    ]


def plot(results: Results, title: str, path: Path) -> None:
    bars = sum(map(len, results.values()))
    figure = Figure((9, 0.5 + 0.8 * len(results) + 0.22 * bars), layout='constrained')
    figure.suptitle(title, fontsize=10)
    rows = figure.subplots(len(results), 2, sharey='row', squeeze=False)
    for (time_axes, memory_axes), (case, row) in zip(rows, results.items(), strict=True):
        measured = {name: m for name, m in reversed(row.items()) if m}
        names, values = list(measured), measured.values()
        colours = ['tab:blue' if name.startswith('evit') else 'tab:gray' for name in names]
        errors = [
            [m.median - min(m.seconds) for m in values],
            [max(m.seconds) - m.median for m in values],
        ]
        time_axes.barh(names, [m.median for m in values], xerr=errors, color=colours)
        time_axes.set_title(f'{case}: seconds', loc='left', fontsize=9)
        memory_axes.barh(names, [m.peak_bytes / 1e9 for m in values], color=colours)
        memory_axes.set_title('peak GB', loc='left', fontsize=9)
    with atomic(path) as partial:
        figure.savefig(partial, format='png', dpi=90)
