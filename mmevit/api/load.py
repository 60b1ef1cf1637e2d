"""Load a checkpoint as a model that a program can call."""

import os

import torch
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm

from ..accelerate.device import choose_device
from ..compat.singletons import separate_singletons
from ..config.building import build_model, inference_dataset
from ..config.loading import ConfigSource, explaining_mistakes, load_config
from ..config.stored import safe_config, stored_config
from ..data.metainfo import merged_metainfo
from ..inference.predictor import Predictor
from ..models.weights import load_model, read_weights
from ..tasks import task_of
from ..utils.errors import InputError
from ..utils.files import FilePath


def load(
    checkpoint: FilePath,
    *,
    device: str | torch.device | None = None,
    config: ConfigSource | None = None,
) -> Predictor:
    """A detector, classifier or segmenter, ready to call. Nothing in the file is executed.

    Args:
        checkpoint: A file that `train` wrote, or its URL.
        device: Such as 'cpu' or 'cuda:1'. By default the best one.
        config: Takes the place of the config stored in the file, for a model with custom parts.

    Raises:
        InputError: If the file is damaged, or does not fit the config.
    """
    device = choose_device(device)
    state, meta, name = read_weights(os.fspath(checkpoint))
    if config is None and 'distillation' in meta.get('mmevit', {}):
        raise _backbone_only(name)
    cfg = stored_config(meta, name) if config is None else load_config(config)
    if not (predictor := task_of(cfg).predictor):
        raise _backbone_only(name)
    metainfo = merged_metainfo(meta.get('dataset_meta')) or inference_dataset(cfg).get('metainfo')
    if not (metainfo or {}).get('classes'):
        raise InputError(
            f'Neither {name} nor its config names the classes. '
            'Pass --config with a config whose test dataset has metainfo=dict(classes=...).'
        )
    if config is None:
        cfg = safe_config(cfg, name)
    # Building draws random weights, which must not move the caller's generator.
    with separate_singletons(), explaining_mistakes(cfg), torch.random.fork_rng(devices=[]):
        MMLogger.get_instance('load', log_level='WARNING')
        model = revert_sync_batchnorm(build_model(cfg)).eval()
        load_model(model, state, meta, name)
        loaded = predictor(model.to(device), cfg, metainfo or {})
    if (tuned := meta.get('mmevit', {}).get('score_thr')) is not None:
        loaded.score_thr = loaded.tuned_score_thr = float(tuned)
    return loaded


def _backbone_only(name: str) -> InputError:
    return InputError(
        f'{name} is a distilled backbone, which predicts nothing yet. Train a detector from it: '
        'mmevit train CONFIG --pretrained FILE.'
    )
