"""The commands `predict` and `publish`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...coco.options import ImageOptions
from ...utils.console import inform, warn
from ...utils.errors import InputError, check_choice, first_few
from ...utils.files import make_folder
from ...utils.keywords import with_flat_options
from ...utils.outputs import NOTHING, PUBLISHED, Outputs
from ...utils.parameters import Existing, File, Folder, Fraction, Positive
from .selection import Selection

if TYPE_CHECKING:
    from .predicting import PredictSummary


@with_flat_options
def predict(
    checkpoint: Existing,
    inputs: Sequence[Existing],
    *,
    out: Folder = 'work_dirs/predict',
    config: File | None = None,
    annotations: Existing | None = None,
    split: str | None = None,
    score_thr: Fraction | None = None,
    format: Literal['coco', 'yolo', 'voc', 'labelme', 'label-studio', 'csv'] | None = None,
    tile: Positive | None = None,
    selection: Selection,
    pictures: ImageOptions,
    device: str | None = None,
) -> 'PredictSummary':
    """Run a model on images or videos, and save the drawings and the results.

    Args:
        checkpoint: A checkpoint of a detector, a classifier or a segmenter, a detector's ONNX, or
            evit-tiny-coco.
        inputs: An image, a video, or a folder of them.
        out: The folder for the drawings and the results.
        config: A config to use in place of the one stored in the checkpoint.
        annotations: A labelled dataset in any format. Only its images are run, under its ids.
        split: Its split to run. By default val.
        score_thr: The lowest score to draw or to write as `format`. By default the model's own, as
            in Python. results.json keeps lower ones too, down to the model's floor.
        format: Write the images as a labelled dataset, to correct in a labelling tool. With csv,
            add results.csv to the drawings.
        tile: Work in overlapping tiles of N by N pixels.
        device: Such as cpu or cuda:1. By default the best one.
    """
    from .detector import Detector
    from .load import load
    from .predicting import (
        LABEL_FORMATS,
        PredictJob,
        PredictSummary,
        check_outputs,
        images_and_videos,
        labelled_split,
    )

    check_choice('format', format, (None, 'csv', *LABEL_FORMATS))
    out, as_labels = Path(out), format in LABEL_FORMATS
    given = [os.fspath(path) for path in inputs]
    labelled = labelled_split(annotations, split, given, pictures)
    images, videos = images_and_videos(given, labelled)
    if as_labels and videos:
        raise InputError(f'--format {format} labels images. Leave out {first_few(videos)}.')
    check_outputs(Outputs(checkpoint, annotations, config), out, images, format)
    make_folder(out)
    model = load(checkpoint, device=device, config=config).choosing(**selection.given())
    model.image_options = model.image_options.updated(pictures)
    if as_labels and not isinstance(model, Detector):
        raise InputError(f'--format {format} needs a detector, and {checkpoint} is none.')
    summary = PredictSummary(model.score_thr if score_thr is None else score_thr)
    PredictJob(model, labelled, tile, out, summary).run(images, videos, format)
    return summary


def publish(
    checkpoint: Existing,
    *,
    out: File,
    config: File | None = None,
    annotations: Existing | None = None,
    images: Folder | None = None,
    split: str | None = None,
    score_thr: Fraction | None = None,
) -> float | None:
    """Make a checkpoint into a small file to ship, with the score threshold of the best F1.

    Args:
        checkpoint: A checkpoint of a detector or a classifier.
        out: The .pth file to write.
        config: A config to use in place of the one stored in the checkpoint.
        annotations: A labelled dataset in any format, to tune on. By default the run's validation.
        images: The folder of its images, if it is not found.
        split: Its split to tune on. By default val.
        score_thr: Store this threshold, and tune none.

    Returns:
        The threshold that is stored, if any.
    """
    from ...checkpoints.stored_config import safe_config, stored_config
    from ...checkpoints.weights import read_weights
    from ...config.building import Task, task_of
    from ...config.loading import load_config
    from .load import load
    from .onnx_detector import OnnxDetector
    from .predictor import check_score_thr
    from .publishing import save_published, store_tuned, validation_split

    if split and not annotations:
        raise InputError('--split chooses among the splits of --annotations. Give that too.')
    is_fitted = Path(out).name == 'model.pth' and Path(out).with_name('report.json').exists()
    Outputs(checkpoint, config, annotations).claim(out, NOTHING if is_fitted else PUBLISHED)
    model = load(checkpoint, config=config)
    if isinstance(model, OnnxDetector):
        raise InputError(f'{checkpoint} is ready to ship as it is. Give a .pth checkpoint.')
    _, meta, name = read_weights(os.fspath(checkpoint))
    cfg = load_config(config) if config else stored_config(meta, name)
    if score_thr is not None:
        check_score_thr(score_thr)
        model.adopt(model.record() | dict(score_thr=score_thr, threshold_source='stored'))
    elif task_of(cfg) is Task.DETECTION and (annotations or model.threshold_source == 'default'):
        if part := validation_split(cfg, model, annotations, images, split):
            store_tuned(model, model.score(part.split))
            inform(str(part))
        else:
            warn('No held-out labels are at hand, so no threshold is stored. Pass --annotations.')
    save_published(model, safe_config(cfg, name), out)
    return model.record()['score_thr']
