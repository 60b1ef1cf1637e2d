"""The command `export`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from ...utils.errors import InputError
from ...utils.keywords import with_flat_options
from ...utils.outputs import ONNX, Outputs
from ...utils.parameters import Existing, File
from ..inference.selection import Selection

if TYPE_CHECKING:
    from .checkpoints import Trial


@with_flat_options
def export(
    config: str | None,
    checkpoint: Existing | None = None,
    *,
    out: File,
    form: Literal['picture', 'tensors'] | None = None,
    int8: Existing | None = None,
    selection: Selection,
    backbone: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> 'dict[str, Trial]':
    """Export a detector, a classifier or a backbone to ONNX, and check it against PyTorch.

    Args:
        config: A config. Leave it out to use the one in the checkpoint.
        checkpoint: A checkpoint file, or evit-tiny-coco.
        out: The ONNX file to write.
        form: What a detector's file takes: an image as it is, which is the default, or a batch
            of prepared tensors.
        int8: A folder of images to calibrate 8-bit weights on. With labels, the AP is shown.
        backbone: Export the backbone alone.
        cfg_options: Config entries to override.

    Returns:
        With `int8`, how the files 'float' and 'int8' do.
    """
    from ...checkpoints.stored_config import safe_config, stored_config
    from ...checkpoints.weights import read_weights
    from ...config.building import Task, task_of
    from ...config.loading import load_config
    from ..inference.images import as_rgb
    from ..inference.load import load
    from .checkpoints import (
        calibration_images,
        export_classifier_or_backbone,
        export_loaded,
        images_to_score,
        save_onnx,
        try_out,
    )
    from .int8 import quantize
    from .onnx_model import check_installed

    if checkpoint is None:  # the one file given is the checkpoint
        config, checkpoint = None, config
    checkpoint = str(checkpoint)
    check_installed()
    Outputs(config, checkpoint).claim(out, ONNX)
    weights = read_weights(checkpoint)
    source = config or safe_config(stored_config(weights.meta, checkpoint), checkpoint)
    cfg = load_config(source, cfg_options)

    if backbone or task_of(cfg) is not Task.DETECTION:
        given = selection.given() | dict(int8=int8, form=form)
        if asked := [name.replace('_', '-') for name, x in given.items() if x is not None]:
            raise InputError(f'--{asked[0]} needs a whole detector. Drop that flag.')
        save_onnx(export_classifier_or_backbone(cfg, weights, backbone), out)
        return {}
    if form == 'tensors' and (int8 or selection.size):
        raise InputError(f'--{"int8" if int8 else "size"} needs --form picture. Drop one.')

    detector = load(checkpoint, device='cpu', config=cfg).choosing(**selection.given())
    calibration = calibration_images(int8, detector) if int8 else []
    to_score = images_to_score(int8, detector) if int8 else None
    exported, trials = export_loaded(detector, form or 'picture'), {}
    if int8:
        quantized = quantize(exported, (as_rgb(detector.read(path)) for path in calibration))
        trials = try_out({'float': exported, 'int8': quantized}, to_score, calibration)
        exported = quantized
    save_onnx(exported, out)
    return trials
