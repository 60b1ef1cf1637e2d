"""The commands `predict` and `publish`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...coco.options import ImageOptions
from ...utils.console import inform, warn
from ...utils.errors import InputError, check_choice, first_few
from ...utils.files import check_writable
from ...utils.outputs import OutputGuard, unused_path
from ...utils.parameters import Exif, Existing, File, Folder, Fraction, Positive, Sides

if TYPE_CHECKING:
    from .predicting import PredictSummary


def predict(
    checkpoint: Existing,
    inputs: Sequence[Existing],
    *,
    out: Folder | None = None,
    config: File | None = None,
    annotations: Existing | None = None,
    split: str | None = None,
    score_thr: Fraction | None = None,
    format: Literal['coco', 'yolo', 'voc', 'labelme', 'label-studio', 'csv'] | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
    device: str | None = None,
    tile: Positive | None = None,
    agnostic_nms: bool | None = None,
    iou_thr: Fraction | None = None,
    classes: Sequence[str] | None = None,
    max_dets: Positive | None = None,
    size: Sides | None = None,
) -> 'PredictSummary':
    """Run a model on images or videos, and save its predictions and their visualizations.

    Args:
        checkpoint: A checkpoint of a detector, a classifier or a segmenter, a detector's ONNX
            file, or evit-tiny-coco, which is only a starting point for fine-tuning (AP 8.7).
        inputs: An image, a video, or a folder of them.
        out: The output folder. By default a new one: work_dirs/predict, then predict-2, and so on.
        config: A config to use in place of the one stored in the checkpoint.
        annotations: A labelled dataset in any format. Only its images are predicted, and the
            results use its image and category ids.
        split: The split of `annotations` to predict. By default val.
        score_thr: The lowest score to draw or to write as `format`. By default the model's stored
            threshold. results.json also keeps lower scores, down to the config's score_thr.
        format: Write the images and their detections as a dataset, to correct in a labelling
            tool. With csv, write results.csv beside the usual output.
        exif: Whether to apply the EXIF orientation of photographs. By default as in training.
        bit_depth: How many bits of a 16-bit image hold data.
        device: A device such as cpu or cuda:1. By default a GPU if there is one.

    Args for a detector:
        tile: Predict on overlapping tiles of N by N pixels, and merge their detections.
        agnostic_nms: Use class-agnostic NMS. By default as stored in the model.
        iou_thr: The IoU threshold of NMS. By default the model's own.
        classes: The names of the classes to report. By default all.
        max_dets: The most detections to report for an image. By default the model's own limit.
        size: The longer and the shorter side to resize images to. By default as in training.
    """
    from ...checkpoints.pretrained import is_a_name
    from .detector import Detector
    from .load import load
    from .predicting import LABEL_FORMATS, PredictJob, images_and_videos, labelled_split

    check_choice('format', format, (None, 'csv', *LABEL_FORMATS))
    given, image_options = [os.fspath(path) for path in inputs], ImageOptions(exif, bit_depth)
    labelled = labelled_split(annotations, split, given, image_options)
    images, videos = images_and_videos(given, labelled)
    as_labels = format in LABEL_FORMATS
    if as_labels and videos:
        raise InputError(f'--format {format} takes only images. Leave out {first_few(videos)}.')
    if as_labels and out and os.path.isdir(out) and os.listdir(out):
        raise InputError(
            f'{out} is not empty, and may hold corrected labels. Choose another --out.'
        )
    check_writable(out or 'work_dirs')
    model = load(checkpoint, device=device, config=config).choosing(
        agnostic_nms=agnostic_nms, iou_thr=iou_thr, classes=classes, max_dets=max_dets, size=size
    )
    model.image_options = model.image_options.updated(image_options)
    if as_labels and not isinstance(model, Detector):
        raise InputError(f'--format {format} needs a detector, and {checkpoint} is not one.')
    if is_a_name(os.fspath(checkpoint)):  # the detector, as a backbone does not load
        warn(
            'evit-tiny-coco is a starting point for `mmevit fit`. Its COCO AP is only 8.7, and it '
            'may call a cat a person.'
        )
    # The default is chosen last, as another run may have taken a name while the model loaded.
    out = Path(out) if out else unused_path('work_dirs/predict')
    guard = OutputGuard('predict', inputs=[checkpoint, annotations, config])
    return PredictJob(model, labelled, tile, score_thr, out, guard).run(images, videos, format)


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
    """Strip a checkpoint for sharing, and store the score threshold with the best F1.

    Args:
        checkpoint: A checkpoint of a detector, a classifier or a segmenter.
        out: The .pth file to write.
        config: A config to use in place of the one stored in the checkpoint.

    Args for the score threshold:
        annotations: A labelled dataset in any format to tune the threshold on. By default the
            validation set of the training run.
        images: The folder of that dataset's images, if it is not found automatically.
        split: The split of `annotations` to tune on. By default val.
        score_thr: A threshold to store in place of a tuned one.

    Returns:
        The stored threshold, if there is one.
    """
    from ...checkpoints.safe_config import safe_config
    from ...checkpoints.weights import read_weights
    from .detector import Detector
    from .load import config_for, predictor_from
    from .predictor import check_score_thr
    from .publishing import save_published, store_tuned, validation_split

    if split and not annotations:
        raise InputError('--split chooses among the splits of --annotations. Give that too.')
    if Path(checkpoint).suffix.lower() == '.onnx':
        raise InputError(f'{checkpoint} can be shared as it is. Give a .pth checkpoint.')
    guard = OutputGuard('publish', inputs=[checkpoint, config, annotations])
    guard.check(out)
    weights = read_weights(os.fspath(checkpoint))
    cfg = config_for(weights, config)
    model = predictor_from(weights, cfg, is_trusted=config is not None)
    if score_thr is not None:
        check_score_thr(score_thr)
        model.adopt(model.record() | dict(score_thr=score_thr, threshold_source='stored'))
    elif isinstance(model, Detector) and (annotations or model.threshold_source == 'default'):
        if part := validation_split(cfg, model, annotations, images, split):
            store_tuned(model, model.score(part.split))
            inform(str(part))
        else:
            warn('No validation labels were found, so no threshold is stored. Pass --annotations.')
    save_published(model, safe_config(cfg, weights.name), out)
    guard.record(out)
    return model.record()['score_thr']
