"""Export to ONNX with dynamic batch, height and width, and check the result in ONNX Runtime."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from ...compat.versions import require_current_torch
from ...utils.errors import InputError
from .graph import OPSET

IMAGE_AXES = {0: 'batch', 2: 'height', 3: 'width'}
TRACED, CHECKED = (2, 288, 416), (3, 173, 235)  # batch, height, width
TOLERANCE = 1e-3
TIE = 1e-5  # of a score


def check_installed() -> None:
    require_current_torch('Export')
    if not all(map(find_spec, ('onnx', 'onnxscript', 'onnxruntime'))):
        raise InputError('Export needs ONNX. Run `pip install onnx onnxscript onnxruntime`.')


def export_network(network: nn.Module, channels: int, outputs: Sequence[str]) -> Any:
    model = trace(network, {'images': (random_images(TRACED, channels), IMAGE_AXES)}, outputs)
    images = random_images(CHECKED, channels)
    with torch.no_grad():
        expected = network(images)
    expected = [expected] if isinstance(expected, Tensor) else expected
    for name, ours, theirs in zip(outputs, run_onnx(model, images=images), expected, strict=True):
        scale = max(1.0, float(theirs.abs().max()))
        if ours.shape != theirs.shape or not (ours - theirs).abs().max() <= TOLERANCE * scale:
            raise _mismatch(name)
    return model


def export_backbone(backbone: Any) -> Any:
    names = [f'stride{stride}' for stride in backbone.out_strides]
    return export_network(backbone, backbone.in_channels, names)


def export_classifier(classifier: Any) -> Any:
    return export_network(classifier, classifier.backbone.in_channels, ['logits'])


def check_same_detections(boxes: Tensor, scores: Tensor, labels: Tensor, expected: Any) -> None:
    same = (
        ((boxes[:, None] - expected.bboxes).abs().amax(-1) < 0.05)
        & ((scores[:, None] - expected.scores).abs() < TOLERANCE)
        & (labels[:, None] == expected.labels)
    )
    # Rounding can swap two scores that all but tie, and so change a few of NMS's choices.
    if same.any(0).sum() >= 0.95 * max(len(boxes), len(expected)):
        return
    # Among many ties, the two keep other boxes. Only the scores above and at the tie can agree.
    theirs = expected.scores.sort(descending=True).values
    is_tied = -theirs.diff() <= TIE * theirs[1:]
    if is_tied.sum() < max(0.05 * len(theirs), 1) or not len(scores):
        raise _mismatch('detections')
    first_tie = theirs[1:][is_tied][0]
    is_clear = expected.scores > first_tie * (1 + 2 * TIE)
    if not same.any(0)[is_clear].all() or (scores - first_tie).abs().min() >= TOLERANCE:
        raise _mismatch('detections')


def random_images(shape: tuple[int, int, int], channels: int) -> Tensor:
    batch, height, width = shape
    return torch.randn(batch, channels, height, width, generator=torch.Generator().manual_seed(0))


def trace(
    network: nn.Module,
    inputs: Mapping[str, tuple[Tensor, Mapping[int, object]]],
    outputs: Sequence[str] | None = None,
) -> Any:
    """Each input is an example, with the names of the axes that may differ."""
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
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return model


def _gelu(x: Any, approximate: str = 'none') -> Any:
    """In the order that ONNX Runtime fuses into one operator, which torch's own is not."""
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


def _mismatch(name: str) -> InputError:
    return InputError(
        f"ONNX Runtime's {name} differ from PyTorch's, so nothing was written. "
        'Upgrade torch, onnxscript and onnxruntime, or remove custom layers.'
    )
