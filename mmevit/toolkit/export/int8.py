"""Quantize an exported detector to 8 bits, with ranges measured on the user's images."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...utils.machine import cpu_has_vnni

GROUP_NORM = ('Reshape', 'InstanceNormalization', 'Mul', 'Add')  # as opset 18 spells it


class _Images:
    """What ONNX Runtime calls a calibration data reader."""

    def __init__(self, pictures: Iterable[np.ndarray]) -> None:
        self.feeds = ({'picture': rgb} for rgb in pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def quantize(model: Any, pictures: Iterable[np.ndarray]) -> Any:
    """The head's convolutions get fixed ranges.

    A transformer's activations have outliers, so its linear layers measure theirs as they run.
    """
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic, quantize_static

    # Without VNNI, sums of full 8-bit weights saturate.
    options = dict(per_channel=True, reduce_range=not cpu_has_vnni(), weight_type=QuantType.QInt8)
    with tempfile.TemporaryDirectory() as folder, _quiet():
        first, second, third = (Path(folder, f'{i}.onnx') for i in range(3))
        onnx.save(model, first)
        quantize_static(
            first,
            second,
            _Images(pictures),
            activation_type=QuantType.QUInt8,
            op_types_to_quantize=['Conv'],
            nodes_to_quantize=_dense_convolutions(model),
            **options,
        )
        quantize_dynamic(second, third, op_types_to_quantize=['MatMul'], **options)
        return onnx.load(third)


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantizer warns through the root logger of steps that do not apply here."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _dense_convolutions(model: Any) -> list[str]:
    """Depthwise ones gain no speed, and those that emit scores and offsets lose too much."""
    users = {
        name: node for node in model.graph.node if node.op_type != 'Shape' for name in node.input
    }

    def leads_to_relu(name: str) -> bool:
        while name in users and users[name].op_type in GROUP_NORM:
            name = users[name].output[0]
        return name in users and users[name].op_type == 'Relu'

    return [
        node.name
        for node in model.graph.node
        if node.op_type == 'Conv'
        and all(attribute.i == 1 for attribute in node.attribute if attribute.name == 'group')
        and leads_to_relu(node.output[0])
    ]
