"""Trace a module into an ONNX model, and run one in ONNX Runtime."""

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from ...compat.versions import require_current_torch
from ...utils.errors import InputError
from .graph import IR_VERSION, OPSET

IMAGE_AXES = {0: 'batch', 2: 'height', 3: 'width'}
TRACED_SHAPE = (2, 288, 416)  # batch, height, width


def check_installed() -> None:
    require_current_torch('Export')
    if not all(map(find_spec, ('onnx', 'onnxscript', 'onnxruntime'))):
        raise InputError('Export needs ONNX. Run `pip install onnx onnxscript onnxruntime`.')


def random_images(shape: tuple[int, int, int], channels: int) -> Tensor:
    batch, height, width = shape
    return torch.randn(batch, channels, height, width, generator=torch.Generator().manual_seed(0))


def trace(
    network: nn.Module,
    inputs: Mapping[str, tuple[Tensor, Mapping[int, object]]],
    outputs: Sequence[str] | None = None,
) -> Any:
    """Return the ONNX model. Each input is an example, with the names of its dynamic axes."""
    examples, axes = zip(*inputs.values(), strict=True)
    program = torch.onnx.export(
        network.eval(),
        examples,
        input_names=list(inputs),
        output_names=outputs and list(outputs),
        dynamic_shapes=axes,
        opset_version=OPSET,
        custom_translation_table={torch.ops.aten.gelu.default: _gelu},
        dynamo=True,
        verbose=False,
    )
    assert program  # None only from the exporter that `dynamo` replaces
    model = program.model_proto
    model.ir_version, graph = IR_VERSION, model.graph
    values = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in (graph, *graph.node, *values):
        del part.metadata_props[:]  # a field of IR 10, with stack traces and this machine's paths
    return model


def _gelu(x: Any, approximate: str = 'none') -> Any:
    """Write GELU in the order that ONNX Runtime fuses into one operator."""
    op = import_module('onnxscript').opset18

    if approximate != 'none':
        raise InputError("Export needs the exact GELU. Remove approximate='tanh' from the config.")
    root, one, half = (op.Constant(value_float=value) for value in (2**0.5, 1.0, 0.5))
    return op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, root)), one)), half)


def run_onnx(model: Any, **inputs: Tensor) -> list[Tensor]:
    import onnx
    import onnxruntime

    onnx.checker.check_model(model)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=['CPUExecutionProvider']
    )
    return list(map(torch.from_numpy, session.run(None, {k: v.numpy() for k, v in inputs.items()})))


def with_metadata(model: Any, metadata: Mapping[str, Any]) -> Any:
    """Add each entry to the model as JSON, and return the model."""
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    return model
