"""A trained model that a program can call."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.model import BaseModel

from ...coco.images import ImageReader, Size
from ...coco.options import ImageOptions
from ...config.building import arrives_as_rgb, build_pipeline, inference_dataset, is_loading_step
from ...utils.errors import InputError, check_positive
from ...utils.files import FilePath
from ..datasets.hashes import NO_IMAGES, TrainingImages
from .images import ImageSource, as_rgb, images_in, pixels_of
from .results import Prediction
from .selection import Selection


class Prepared(NamedTuple):
    rgb: np.ndarray
    sample: dict[str, Any]  # the output of the test pipeline


class Predictor(ABC):
    """What `mmevit.load` returns. Call it with an image, or with a list of them.

    Attributes:
        classes: The names of the classes, in the order of their labels.
        score_thr: The lowest score that a call keeps by default.
    """

    score_thr: float
    threshold_source = 'default'  # or 'stored' in the file; 'validation' if it was tuned there
    trained_on = NO_IMAGES

    def __init__(self, model: BaseModel, cfg: Config, metainfo: Mapping[str, Any]) -> None:
        self.model = model
        self.classes = list(metainfo['classes'])
        self.category_ids = list(metainfo.get('category_ids') or range(1, len(self.classes) + 1))
        self.channels = getattr(getattr(model, 'backbone', None), 'in_channels', 3)
        self.device = next(model.parameters(), torch.empty(0)).device.type
        self.configure(cfg)

    def record(self) -> dict[str, Any]:
        """Return the metadata that a saved file keeps beside the weights."""
        is_stored = self.threshold_source != 'default'
        return dict(
            score_thr=self.score_thr if is_stored else None,
            threshold_source=self.threshold_source,
            **self.trained_on.metadata(),
        )

    def adopt(self, record: Mapping[str, Any]) -> None:
        """Restore what `record` returned. Older files lack some of its keys."""
        self.trained_on = TrainingImages.from_metadata(record)
        if record.get('score_thr') is not None:
            self.score_thr = float(record['score_thr'])
            self.threshold_source = record.get('threshold_source', 'stored')

    def configure(self, cfg: Config) -> None:
        self.cfg, dataset = cfg, inference_dataset(cfg)
        self.image_options = ImageOptions.of(dataset)
        self._takes_rgb = arrives_as_rgb(cfg)
        steps = dataset['pipeline']
        self._takes_floats = any(step.get('to_float32') for step in steps)
        self._pipeline = build_pipeline(cfg, [step for step in steps if not is_loading_step(step)])

    def __call__(
        self,
        pictures: ImageSource | Sequence[ImageSource],
        *,
        score_thr: float | None = None,
        batch_size: int = 8,
        tile: int | None = None,
        agnostic_nms: bool | None = None,
        iou_thr: float | None = None,
        classes: Sequence[str] | None = None,
        max_dets: int | None = None,
        size: tuple[int, int] | None = None,
    ) -> Any:
        """Return the prediction for an image, or a list of predictions for a list of images.

        Args:
            pictures: The images. Each is a path, a PIL image, or an RGB array of uint8.
            score_thr: The lowest score to keep. By default the model's stored threshold.
            batch_size: The most images in one forward pass. Only images that are resized to the
                same shape share a batch, so padding never changes a result.
            tile: Predict on overlapping square tiles of this size, and merge their detections.
                This argument and those below are for detectors only.
            agnostic_nms: Use class-agnostic NMS. By default as stored in the model.
            iou_thr: The IoU threshold of NMS. By default the model's own.
            classes: The names of the classes to report. By default all.
            max_dets: The most detections to report for an image.
            size: The longer and the shorter side to resize images to. By default as in training.
        """
        model = self.choosing(**Selection(agnostic_nms, iou_thr, classes, max_dets, size).given())
        if isinstance(pictures, list | tuple):
            return list(model.results(iter(pictures), score_thr, batch_size, tile))
        return next(model.results(iter([cast(ImageSource, pictures)]), score_thr, batch_size, tile))

    def stream(
        self,
        source: FilePath | Iterable[ImageSource],
        *,
        score_thr: float | None = None,
        batch_size: int = 1,
        tile: int | None = None,
        agnostic_nms: bool | None = None,
        iou_thr: float | None = None,
        classes: Sequence[str] | None = None,
        max_dets: int | None = None,
        size: tuple[int, int] | None = None,
    ) -> Iterator[Any]:
        """Yield one prediction after another, in constant memory.

        `source` is a folder of images, a video, or any iterable of images, such as a camera's
        frames. The other arguments are those of a call.
        """
        model = self.choosing(**Selection(agnostic_nms, iou_thr, classes, max_dets, size).given())
        return model.results(images_in(source), score_thr, batch_size, tile)

    def evaluate(
        self,
        data: FilePath,
        *,
        split: str | None = None,
        images: FilePath | None = None,
        agnostic_nms: bool | None = None,
        iou_thr: float | None = None,
        classes: Sequence[str] | None = None,
        max_dets: int | None = None,
        size: tuple[int, int] | None = None,
    ) -> dict[str, Any]:
        """Score a detector on a labelled dataset, and return what `mmevit.evaluate` returns.

        Args:
            data: A dataset folder or a label file, in any format. Classes are matched by name.
            split: By default the validation split, or all of a dataset that has no splits. Images
                that the model was trained on are left out, unless this asks for them.
            images: The folder of the images, if it is not found automatically.

        The other arguments are those of a call.
        """
        model = self.choosing(**Selection(agnostic_nms, iou_thr, classes, max_dets, size).given())
        return model.scores_on(data, split, images)

    def scores_on(
        self, data: FilePath, split: str | None, images: FilePath | None
    ) -> dict[str, Any]:
        raise InputError('Only a detector has `evaluate`. Use mmevit.test(CONFIG, CHECKPOINT).')

    def results(
        self, images: Iterator[ImageSource], score_thr: float | None, count: int, tile: int | None
    ) -> Iterator[Prediction]:
        """Check the arguments at once, and then predict lazily on `count` images at a time."""
        score_thr = self.score_thr if score_thr is None else score_thr
        check_score_thr(score_thr)
        check_positive('batch_size', count)
        return (result.above(score_thr) for result in self._in_batches(images, count, tile))

    def _in_batches(
        self, images: Iterator[ImageSource], count: int, tile: int | None
    ) -> Iterator[Prediction]:
        # Each image is read as it comes, since a camera may fill one array again and again.
        while batch := [(each, self.read(each)) for each in islice(images, count)]:
            if tile is None:
                results = self.run([self.prepare(pixels, each) for each, pixels in batch])
            else:
                results = [self.run_in_tiles(pixels, tile) for _, pixels in batch]
            for (each, _), result in zip(batch, results, strict=True):
                path = os.fspath(each) if isinstance(each, str | os.PathLike) else None
                yield replace(result, path=path)

    def choosing(self, **choices: Any) -> 'Predictor':
        """Return the model with these fields of `Selection` applied."""
        if given := [name for name, value in choices.items() if value is not None]:
            raise InputError(f'Only a detector takes {", ".join(given)}. Drop that option.')
        return self

    def __repr__(self) -> str:
        return f'{type(self).__name__}({type(self.model).__name__}, {len(self.classes)} classes)'

    def reader(self) -> ImageReader:
        """Return a reader that applies the EXIF orientation, unless training ignored it."""
        exif = 'ignore' if self.image_options.exif == 'ignore' else 'apply'
        return ImageReader(exif, self.image_options.bit_depth)

    def read(
        self, image: ImageSource, reader: ImageReader | None = None, size: Size | None = None
    ) -> np.ndarray:
        return pixels_of(image, self.channels, reader or self.reader(), size)

    def prepare(self, pixels: np.ndarray, source: object = None) -> Prepared:
        rgb, shape = as_rgb(pixels), pixels.shape[:2]
        pixels = rgb if self._takes_rgb else pixels
        pixels = pixels.astype(np.float32) if self._takes_floats else pixels
        try:
            sample = self._pipeline(
                dict(img=pixels, img_shape=shape, ori_shape=shape, img_id=0, img_path=None)
            )
        except cv2.error:
            name = source if isinstance(source, str | os.PathLike) else 'The image'
            raise InputError(
                f"{name} is {shape[1]}x{shape[0]}, too thin to resize to the model's input. "
                'Cut it into pieces.'
            ) from None
        return Prepared(rgb, sample)

    @torch.no_grad()
    def run(self, batch: Sequence[Prepared]) -> list[Prediction]:
        # Attention is global, so padding an image to another's shape would change all its results.
        by_shape = defaultdict(list)
        for index, prepared in enumerate(batch):
            by_shape[prepared.sample['inputs'].shape].append(index)
        results = {}
        for indices in by_shape.values():
            outputs = self.model.test_step(pseudo_collate([batch[i].sample for i in indices]))
            for index, output in zip(indices, outputs, strict=True):
                results[index] = self.result(batch[index].rgb, output)
        return [results[index] for index in range(len(batch))]

    def run_in_tiles(self, pixels: np.ndarray, side: int) -> Prediction:
        raise InputError('Only a detector can predict on tiles. Drop that option.')

    def names(self, labels: np.ndarray) -> np.ndarray:
        return np.array(self.classes, str)[labels]

    @abstractmethod
    def result(self, rgb: np.ndarray, output: Any) -> Prediction:
        """Convert the model's data sample to plain arrays."""


def check_score_thr(value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f'score_thr must be from 0 to 1, not {value!r}.')
