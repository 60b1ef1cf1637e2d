from typing import Any

from ..api.benchmark import benchmark


def run(out: str, **options: Any) -> None:
    for part in benchmark(out=out, **options):
        print(part, end='\n\n', flush=True)
    print(f'Saved benchmark.json{"" if "files" in options else " and benchmark.png"} in {out}.')
