"""Quantize an exported detector to int8, calibrated on the user's images."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...utils.console import inform, progress
from ...utils.files import FilePath
from ...utils.machine import cpu_has_vnni
from ..datasets.dataset import AllTrainedOn, Scored
from ..datasets.image_inputs import find_images
from ..datasets.reading import holds_labels, read_dataset
from ..inference.detector import Detector
from ..inference.images import as_rgb
from ..inference.onnx_detector import OnnxDetector
from ..inference.timing import TIMED_IMAGES, time_models

CALIBRATION_IMAGES = 32
GROUP_NORM = ('Reshape', 'InstanceNormalization', 'Mul', 'Add')  # its operators in opset 18


class Measurement(NamedTuple):
    """The accuracy and the speed of an exported model."""

    scores: dict[str, Any]  # empty without labels
    seconds: float  # per image


class Int8Data(NamedTuple):
    """The images to calibrate on, and the labelled images to score, if there are any."""

    calibration: list[str]
    to_score: Scored | None

    @classmethod
    def read(cls, data: FilePath, detector: Detector) -> 'Int8Data':
        """Calibrate on a dataset's training split, so that the score comes from other images."""
        to_score = None
        if holds_labels(data):
            dataset = read_dataset(data, image_options=detector.image_options)
            paths = dataset.training_split().paths()
            with suppress(AllTrainedOn):
                to_score = dataset.for_scoring(None, detector.trained_on, flag=None)
        else:
            paths = find_images([os.fspath(data)])
        step = max(len(paths) // CALIBRATION_IMAGES, 1)
        return cls(paths[::step][:CALIBRATION_IMAGES], to_score)


def quantize_and_compare(model: Any, data: Int8Data) -> tuple[Any, dict[str, Measurement]]:
    """Return the quantized model, and the measurements of the models 'float' and 'int8'."""
    original = OnnxDetector(model.SerializeToString(), 'float')
    inform(f'Quantizing to int8, calibrated on {len(data.calibration)} images.')
    paths = progress(data.calibration, 'Calibrating')
    quantized = quantize(model, (as_rgb(original.read(path)) for path in paths))

    inform('Comparing the float model with the int8 model.')
    detectors = {'float': original, 'int8': OnnxDetector(quantized.SerializeToString(), 'int8')}
    images = [as_rgb(original.read(path)) for path in data.calibration[:TIMED_IMAGES]]
    seconds, measurements = time_models(detectors, images, repeats=2), {}
    for name, detector in detectors.items():
        scores = detector.score(data.to_score.split).results.figures() if data.to_score else {}
        measurements[name] = Measurement(scores, seconds[name])
    if data.to_score:
        inform(str(data.to_score))
    return quantized, measurements


class _CalibrationReader:
    def __init__(self, images: Iterable[np.ndarray]) -> None:
        self.feeds = ({'picture': rgb} for rgb in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def quantize(model: Any, images: Iterable[np.ndarray]) -> Any:
    """Return the model with static quantization of its head's convolutions.

    The linear layers get dynamic quantization, since a transformer's activations have outliers.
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
            _CalibrationReader(images),
            activation_type=QuantType.QUInt8,
            op_types_to_quantize=['Conv'],
            nodes_to_quantize=_dense_convolutions(model),
            **options,
        )
        quantize_dynamic(second, third, op_types_to_quantize=['MatMul'], **options)
        return onnx.load(third)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the quantizer, which advises steps that do not apply here."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


def _dense_convolutions(model: Any) -> list[str]:
    """Return the convolutions to quantize.

    Depthwise ones gain no speed, and those that output scores and offsets lose too much accuracy.
    """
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
