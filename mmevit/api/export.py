"""Write a checkpoint as ONNX."""

import json
from collections.abc import Mapping
from typing import Any

from ..config.building import build_model, normalisation
from ..config.loading import explaining_mistakes, load_config
from ..config.stored import safe_config, stored_config
from ..data.metainfo import classes_in
from ..export.onnx_model import check_installed, export_backbone
from ..models.weights import load_model, load_trunk, read_weights
from ..tasks import task_of
from ..utils.errors import InputError
from ..utils.files import atomic, check_not_an_input, prepare_file
from ..utils.parameters import Existing, File


def export(
    config: str | None,
    checkpoint: Existing | None = None,
    *,
    out: File,
    backbone: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> None:
    """Export a backbone, a classifier or RetinaNet to ONNX, and check it against PyTorch.

    Args:
        config: A config. Leave it out to use the one in the checkpoint.
        checkpoint: A checkpoint file.
        out: The ONNX file to write.
        backbone: Export the backbone alone.
        cfg_options: Config entries to override.
    """
    if checkpoint is None:  # the one file given is the checkpoint
        config, checkpoint = None, config
    checkpoint = str(checkpoint)
    check_installed()
    check_not_an_input(out, config or '', checkpoint)
    prepare_file(out)
    weights = read_weights(checkpoint)
    source = config or safe_config(stored_config(weights.meta, checkpoint), checkpoint)
    cfg = load_config(source, cfg_options)
    task, notes = task_of(cfg), normalisation(cfg)
    with explaining_mistakes(cfg):
        model: Any = build_model(cfg)
    if backbone:
        load_trunk(model.backbone, *weights)
        exported = export_backbone(model.backbone)
    elif task.exporter:
        load_model(model, *weights)
        notes['classes'] = classes_in(weights.meta.get('dataset_meta')) or None
        if (score_thr := weights.meta.get('mmevit', {}).get('score_thr')) is not None:
            notes['score_thr'] = score_thr
        exported = task.exporter(model)
    else:
        raise InputError(
            f'{config or checkpoint} describes a {task.noun}. Pass --backbone to export that.'
        )
    for key, value in notes.items():
        exported.metadata_props.add(key=key, value=json.dumps(value))
    with atomic(out) as partial:
        partial.write_bytes(exported.SerializeToString())
