from typing import Any

from ..api.export import export


def run(out: str, **options: Any) -> None:
    export(out=out, **options)
    print(f"Wrote {out}. ONNX Runtime gives PyTorch's results at another size than the traced.")
