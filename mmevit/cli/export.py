from functools import wraps
from typing import Any

from ..toolkit.export.commands import export
from ..utils.console import percent, table


@wraps(export)
def run(out: str, **options: Any) -> None:
    if trials := export(out=out, **options):
        print(_comparison(trials), end='\n\n')
        print(f'Wrote {out}, with 8-bit weights.')
    else:
        print(f"Wrote {out}. ONNX Runtime gives PyTorch's results at another size than the traced.")


def _comparison(trials: dict[str, Any]) -> str:
    titles = {'bbox_mAP': 'Box AP', 'segm_mAP': 'Mask AP'}
    keys = [key for key in titles if key in trials['float'].scores]
    rows = [
        [
            name,
            *(percent(trial.scores[key]) for key in keys),
            f'{1000 * trial.seconds:.0f}',
            f'{trials["float"].seconds / trial.seconds:.2f}x',
        ]
        for name, trial in trials.items()
    ]
    return table(['', *(titles[key] for key in keys), 'ms an image', 'Speed'], rows)
