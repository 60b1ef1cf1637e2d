"""torch's Muon (2.9 to 2.14) always orthogonalizes in bf16, which most CPUs only emulate."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode


class StayInFp32(TorchFunctionMode):
    """Inside this context, `tensor.bfloat16()` is a plain copy."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        return (Tensor.clone if func is Tensor.bfloat16 else func)(*args, **(kwargs or {}))
