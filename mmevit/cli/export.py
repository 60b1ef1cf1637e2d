"""Export a backbone, a classifier or RetinaNet to ONNX, and check it against PyTorch."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from ..analysis.export import check_installed, export_network, export_retinanet
from ..config import build_model, is_classifier, load_config, normalisation
from ..models.weights import load_model, load_trunk, read_weights
from ..output import atomic, check_not_an_input
from .options import add_config


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument('checkpoint', help='checkpoint file')
    parser.add_argument('--out', required=True, metavar='FILE', help='ONNX file to write')
    parser.add_argument('--backbone', action='store_true', help='export the backbone alone')


def run(args: Namespace) -> None:
    check_installed()
    check_not_an_input(args.out, args.config, args.checkpoint)
    cfg = load_config(args.config, args.cfg_options)
    model: Any = build_model(cfg)
    backbone, weights = model.backbone, read_weights(args.checkpoint)
    notes = normalisation(cfg)
    if args.backbone:
        load_trunk(backbone, *weights)
        names = [f'stride{stride}' for stride in backbone.out_strides]
        exported = export_network(backbone, backbone.in_channels, names)
    else:
        load_model(model, *weights)
        notes['classes'] = weights.meta.get('dataset_meta', {}).get('classes')
        if is_classifier(cfg):
            exported = export_network(model, backbone.in_channels, ['logits'])
        else:
            exported = export_retinanet(model, backbone.in_channels)
    for key, value in notes.items():
        exported.metadata_props.add(key=key, value=json.dumps(value))
    with atomic(args.out) as partial:
        partial.write_bytes(exported.SerializeToString())
    print(
        f"Wrote {args.out}. ONNX Runtime gives PyTorch's results at another size than the traced."
    )
