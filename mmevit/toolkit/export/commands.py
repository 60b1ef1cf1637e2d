"""The command `export`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from ...utils.errors import InputError, check_choice
from ...utils.files import atomic
from ...utils.outputs import OutputGuard
from ...utils.parameters import Existing, File, Fraction, Positive, Sides
from ..inference.selection import Selection

if TYPE_CHECKING:
    from .int8 import Measurement


def export(
    config: str | None,
    checkpoint: Existing | None = None,
    *,
    out: File,
    backbone: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
    form: Literal['picture', 'tensors'] | None = None,
    int8: Existing | None = None,
    agnostic_nms: bool | None = None,
    iou_thr: Fraction | None = None,
    classes: Sequence[str] | None = None,
    max_dets: Positive | None = None,
    size: Sides | None = None,
) -> 'dict[str, Measurement]':
    """Export a detector, a classifier or a backbone to ONNX, and check it against PyTorch.

    Args:
        config: A config file. Leave it out to use the one stored in the checkpoint.
        checkpoint: A checkpoint file, or evit-tiny-coco, which is only a starting point for
            fine-tuning (COCO AP 8.7).
        out: The ONNX file to write.
        backbone: Export only the backbone, of any model.
        cfg_options: Config entries to override.

    Args for a detector:
        form: The file's input. With picture, the default, it is one RGB image of any size. With
            tensors, it is a batch that you resize and normalize yourself.
        int8: Quantize to int8, and calibrate on this folder of images. If they have labels, the
            AP before and after is shown.
        agnostic_nms: Apply NMS across classes too. By default as stored in the model.
        iou_thr: The IoU threshold of NMS. By default the model's own.
        classes: The names of the classes to detect. By default all.
        max_dets: The most detections in an image. By default the model's own limit.
        size: The longer and the shorter side to resize images to. By default as in training.

    Returns:
        With `int8`, the AP and the speed of the models 'float' and 'int8'. Otherwise it is empty.
    """
    from ...checkpoints.safe_config import safe_config
    from ...checkpoints.stored_config import stored_config
    from ...checkpoints.weights import read_weights
    from ...config.building import Task, task_of
    from ...config.loading import load_config
    from ..inference.load import load_detector
    from .detector import export_detector
    from .int8 import Int8Data, quantize_and_compare
    from .network import export_classifier_or_backbone
    from .onnx_model import check_installed

    if checkpoint is None:  # the one file given is the checkpoint
        config, checkpoint = None, config
    checkpoint = str(checkpoint)
    check_choice('form', form, (None, 'picture', 'tensors'))
    choices = Selection(agnostic_nms, iou_thr, classes, max_dets, size).given()
    if form == 'tensors' and (int8 or size):
        raise InputError(f'--{"int8" if int8 else "size"} needs --form picture. Drop one.')
    check_installed()
    guard = OutputGuard('export', inputs=[config, checkpoint])
    guard.check(out)
    weights = read_weights(checkpoint)
    source = config or safe_config(stored_config(weights.meta, checkpoint), checkpoint)
    cfg = load_config(source, cfg_options)

    measurements: dict[str, Measurement] = {}
    if backbone or task_of(cfg) is not Task.DETECTION:
        given = choices | dict(int8=int8, form=form)
        if flags := [name.replace('_', '-') for name, x in given.items() if x is not None]:
            raise InputError(f'--{flags[0]} needs a whole detector. Drop that flag.')
        model = export_classifier_or_backbone(cfg, weights, backbone)
    else:
        detector = load_detector(checkpoint, device='cpu', config=cfg).choosing(**choices)
        data = Int8Data.read(int8, detector) if int8 else None  # bad data fails before the work
        model = export_detector(detector, form or 'picture')
        if data:
            model, measurements = quantize_and_compare(model, data)
    with atomic(out) as partial:
        partial.write_bytes(model.SerializeToString())
    guard.record(out)
    return measurements
