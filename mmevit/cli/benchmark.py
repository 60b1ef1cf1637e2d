from functools import wraps
from typing import Any

from ..toolkit.analysis.commands import benchmark


@wraps(benchmark)
def run(out: str, **options: Any) -> None:
    for part in benchmark(out=out, **options):
        print(part, end='\n\n', flush=True)
    print(f'Saved benchmark.json{"" if "files" in options else " and benchmark.png"} in {out}.')
