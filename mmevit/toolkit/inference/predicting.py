"""Run a model on images and videos, and save its predictions and their visualizations."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...coco.annotations import Record
from ...coco.images import EXTENSIONS
from ...coco.labelled_images import reader_for
from ...coco.options import ImageOptions
from ...engine.signals import StopRequest
from ...utils.console import progress, warn
from ...utils.errors import InputError, Interrupted, first_few
from ...utils.files import FilePath, explaining_writes, make_folder, write_text
from ...utils.outputs import OutputGuard
from ..datasets.drawing import image_names, legible_scale, save_image, save_label_map
from ..datasets.duplicates import find_trained_on
from ..datasets.image_inputs import ImageInput, find_images, identify_images
from ..datasets.reading import read_dataset
from ..datasets.split import Split
from ..datasets.writing import write_dataset
from ..scoring.results_file import category_ids_for
from .predictor import Predictor
from .prelabels import Prelabels, Table
from .records import coco_records
from .results import Prediction, Segmentation
from .segmenter import Segmenter
from .video import VIDEO_EXTENSIONS, VideoReader, VideoWriter, is_video

RESULTS, TABLE = 'results.json', 'results.csv'
LABEL_FORMATS = ('coco', 'yolo', 'voc', 'labelme', 'label-studio')


@dataclass
class PredictSummary:
    """What `predict` has done."""

    out: Path
    score_thr: float
    images: int = 0
    videos: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # a message for each input that was skipped
    best_score: float = 0.0
    objects: int = 0  # that were written as labels


def images_and_videos(
    given: list[str], labelled: Split | None
) -> tuple[list[ImageInput], list[str]]:
    """Return the images to predict, with their ids, and the paths of the videos."""
    files = find_images(given, (*EXTENSIONS, *VIDEO_EXTENSIONS))
    videos = [path for path in files if is_video(path)]
    images = identify_images([path for path in files if not is_video(path)], labelled)
    unasked = [video for video in videos if Path(video) not in map(Path, given)]
    if labelled and unasked:
        warn(f'Skipping {first_few(unasked)}, as --annotations lists only images.')
        videos = [video for video in videos if video not in unasked]
    return images, videos


def labelled_split(
    source: FilePath | None, split: str | None, inputs: list[str], image_options: ImageOptions
) -> Split | None:
    """Read the split that --annotations and --split name, if any."""
    if not source:
        if split:
            raise InputError('--split chooses among the splits of --annotations. Give that too.')
        return None
    try:
        data = read_dataset(source, need_images=False, image_options=image_options)
    except InputError:
        if len(inputs) > 1 or not os.path.isdir(inputs[0]):
            raise
        data = read_dataset(source, inputs[0], need_images=False, image_options=image_options)
    data.report()
    return data.split(split)


class PredictJob:
    """Predicts on each input and writes the output folder."""

    def __init__(
        self,
        model: Predictor,
        labelled: Split | None,
        tile: int | None,
        score_thr: float | None,
        out: Path,
        guard: OutputGuard,
    ) -> None:
        self.model, self.tile, self.out, self.guard = model, tile, out, guard
        self.summary = PredictSummary(out, model.score_thr if score_thr is None else score_thr)
        self.stop = StopRequest('Stopping after this image.')
        self.table: Table | None = None
        if tile is not None:  # so that a bad tile size is refused once, and not for each image
            model(np.zeros((32, 32, 4 if model.channels == 4 else 3), np.uint8), tile=tile)
        if labelled:
            self.reader = reader_for(labelled.labels, model.image_options)
            self.category_ids = category_ids_for(labelled.labels, model.classes)
        else:
            self.reader, self.category_ids = model.reader(), model.category_ids

    def run(
        self, images: Sequence[ImageInput], videos: list[str], format: str | None
    ) -> PredictSummary:
        drawings = [self.out / name for name in image_names([image.path for image in images])]
        drawn_videos = [(self.out / name).with_suffix('.mp4') for name in image_names(videos)]
        self.check_outputs(drawings, drawn_videos, format)
        make_folder(self.out)
        with self.stop, ExitStack() as opened:
            if format == 'csv':
                path = opened.enter_context(self.writing(self.out / TABLE))
                # Without the byte order mark, Excel reads the file in the system's own encoding.
                file = path.open('w', encoding='utf-8-sig', errors='backslashreplace', newline='')
                self.table = Table(opened.enter_context(file))
            if format in LABEL_FORMATS:
                self.predict_labels(images, format)
            elif images:
                self.predict_images(images, drawings)
            for video, drawn in zip(videos, drawn_videos, strict=True):
                try:
                    self.predict_video(video, drawn)
                except InputError as error:
                    self.summary.failures.append(str(error))
        return self.summary

    def check_outputs(self, drawings: list[Path], videos: list[Path], format: str | None) -> None:
        files = [*videos, *(video.with_suffix('.jsonl') for video in videos)]
        if drawings:
            files.append(self.out / RESULTS)
        if format == 'csv':
            files.append(self.out / TABLE)
        self.guard.check(*files, *map(_partial_path, files), *drawings)
        if isinstance(self.model, Segmenter):
            self.guard.check(*map(_label_map_path, drawings))

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield NAME.partial.SUFFIX to write. It becomes `path` unless the work is interrupted."""
        partial = _partial_path(path)
        try:
            with explaining_writes(path):
                yield partial
                partial.replace(path)
                self.guard.record(path)
        finally:
            if partial.exists():
                self.guard.record(partial)

    def predictions(self, images: Sequence[ImageInput]) -> Iterator[tuple[ImageInput, Any]]:
        for image in progress(images, 'Predicting'):
            try:
                found = self.predict(
                    self.model.read(image.path, self.reader, image.size), image.path
                )
            except InputError as error:
                self.summary.failures.append(str(error))
                continue
            yield image, found
            self.summary.images += 1

    def predict_labels(self, images: Sequence[ImageInput], format: str) -> None:
        gathered = Prelabels(self.model.classes)
        try:
            for image, found in self.predictions(images):
                gathered.add(image.path, found.above(self.summary.score_thr))
        except Interrupted as stop:
            done = f'{self.summary.images} of the {len(images)} images'
            message = f'Stopped. {self.out} holds {done}, with their labels.'
            raise Interrupted(message, self.stop.received) from stop
        finally:
            if gathered.labels.images:
                options = ImageOptions(self.reader.exif, self.reader.bit_depth)
                for loss in write_dataset({'train': gathered.split()}, self.out, format, options):
                    warn(str(loss))
        self.summary.objects = len(gathered.labels.annotations)

    def predict_images(self, images: Sequence[ImageInput], drawings: list[Path]) -> None:
        results: list[Record] = []
        trained = find_trained_on([image.path for image in images], self.model.trained_on)
        drawing_of = dict(zip(images, drawings, strict=True))
        with self.writing(self.out / RESULTS) as partial:
            try:
                for image, found in self.predictions(images):
                    source: Record = dict(image_id=image.id, file_name=image.path)
                    if image.path in trained:  # so that `eval` can leave it out
                        source['trained_on'] = True
                    results += coco_records(found, self.category_ids, **source)
                    self.draw(found, drawing_of[image])
            finally:
                write_text(partial, json.dumps(results))

    def draw(self, found: Prediction, path: Path) -> None:
        shown = found.above(self.summary.score_thr)
        save_image(path, shown.draw(legible_scale(found.picture)))
        self.guard.record(path)
        if isinstance(found, Segmentation):
            save_label_map(_label_map_path(path), found.label_map)
            self.guard.record(_label_map_path(path))

    def predict_video(self, path: str, drawn: Path) -> None:
        """Write the drawn video, and a .jsonl file beside it with a line for each frame."""
        with (
            closing(VideoReader(path)) as frames,
            self.writing(drawn) as video,
            self.writing(drawn.with_suffix('.jsonl')) as rows,
            closing(VideoWriter(video, frames.fps, frames.pixel_aspect)) as writer,
            rows.open('w') as file,
        ):
            for number, rgb in enumerate(progress(frames, path, frames.stated_frames or None)):
                found = self.predict(self.model.read(rgb), path, number)
                records = coco_records(found, self.category_ids)
                print(json.dumps({'frame': number, 'results': records}), file=file)
                writer.write(np.asarray(found.above(self.summary.score_thr).draw()), frames.time)
        self.summary.videos.append(drawn)

    def predict(self, pixels: np.ndarray, source: str, frame: int | None = None) -> Prediction:
        if self.stop.received:
            message = f'Stopped. The results so far are in {self.out}, with "partial" in the name.'
            raise Interrupted(message, self.stop.received)
        if self.tile is None:
            (found,) = self.model.run([self.model.prepare(pixels, source)])
        else:
            found = self.model.run_in_tiles(pixels, self.tile)
        self.summary.best_score = float(found.scores.max(initial=self.summary.best_score))
        if self.table:
            self.table.add(source, found.above(self.summary.score_thr), frame)
        return found


def _partial_path(path: Path) -> Path:
    return path.with_suffix(f'.partial{path.suffix}')


def _label_map_path(drawing: Path) -> Path:
    return drawing.with_name(drawing.name.removesuffix('.drawn.jpg') + '.labels.png')
