"""Run a model on images and videos, and save the drawings and the results."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...coco.annotations import Record
from ...coco.images import EXTENSIONS
from ...coco.labelled_images import Split, reader_for
from ...coco.options import ImageOptions
from ...engine.signals import StopRequest
from ...utils.console import progress, warn
from ...utils.errors import InputError, Interrupted, first_few
from ...utils.files import FilePath, explaining_writes, write_text
from ...utils.outputs import ANYTHING, NOTHING, PREDICTIONS, Outputs
from ...utils.outputs import TABLE as OUR_TABLE
from ..datasets.drawing import image_names, legible_scale, save_image, save_label_map
from ..datasets.duplicates import find_trained_on
from ..datasets.image_inputs import ImageInput, find_images, identify_images
from ..datasets.reading import read_dataset
from ..datasets.writing import write_set
from .predictor import Predictor
from .prelabels import Prelabels, Table, open_table
from .records import category_ids_in, coco_records
from .results import Prediction, Segmentation
from .video import VIDEO_EXTENSIONS, VideoReader, VideoWriter, is_video

RESULTS, PARTIAL_RESULTS = 'results.json', 'results.partial.json'
TABLE, PARTIAL_TABLE = 'results.csv', 'results.partial.csv'
LABEL_FORMATS = ('coco', 'yolo', 'voc', 'labelme', 'label-studio')


@dataclass
class PredictSummary:
    score_thr: float
    pictures: int = 0
    videos: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # a message for each input that was left out
    best_score: float = 0.0
    objects: int = 0  # that were written as labels


def images_and_videos(
    given: list[str], labelled: Split | None
) -> tuple[list[ImageInput], list[str]]:
    files = find_images(given, (*EXTENSIONS, *VIDEO_EXTENSIONS))
    videos = [path for path in files if is_video(path)]
    images = identify_images([path for path in files if not is_video(path)], labelled)
    unasked = [video for video in videos if Path(video) not in map(Path, given)]
    if labelled and unasked:
        warn(f'Leaving out {first_few(unasked)}, as --annotations lists only images.')
        videos = [video for video in videos if video not in unasked]
    return images, videos


def check_outputs(
    outputs: Outputs, out: Path, images: Sequence[ImageInput], format: str | None
) -> None:
    if format in LABEL_FORMATS and out.is_dir() and any(out.iterdir()):
        raise InputError(
            f'{out} is not empty, and may hold corrected labels. Choose another --out.'
        )
    if images:
        outputs.check(out / RESULTS, PREDICTIONS)
        outputs.check(out / PARTIAL_RESULTS, PREDICTIONS)
    if format == 'csv':
        outputs.check(out / TABLE, OUR_TABLE)
        outputs.check(out / PARTIAL_TABLE, OUR_TABLE)
    if out.is_dir():
        for name in image_names([image.path for image in images]):
            is_drawn = (out / name).exists()  # then the label map beside it is ours too
            outputs.check(out / _label_map_name(name), ANYTHING if is_drawn else NOTHING)


def _label_map_name(drawing: str) -> str:
    return drawing.removesuffix('.drawn.jpg') + '.labels.png'


def labelled_split(
    source: FilePath | None, split: str | None, inputs: list[str], pictures: ImageOptions
) -> Split | None:
    if not source:
        if split:
            raise InputError('--split chooses among the splits of --annotations. Give that too.')
        return None
    try:
        data = read_dataset(source, need_images=False, image_options=pictures)
    except InputError:
        if len(inputs) > 1 or not os.path.isdir(inputs[0]):
            raise
        data = read_dataset(source, inputs[0], need_images=False, image_options=pictures)
    data.report()
    return data.split(split)


class PredictJob:
    """Predicts and saves. Work that is cut short gets "partial" in its name."""

    def __init__(
        self,
        model: Predictor,
        labelled: Split | None,
        tile: int | None,
        out: Path,
        summary: PredictSummary,
    ) -> None:
        self.model, self.tile, self.out, self.summary = model, tile, out, summary
        self.stop = StopRequest('Stopping after this image.')
        self.table: Table | None = None
        if tile is not None:  # a refusal now, and not once for each image
            model(np.zeros((32, 32, 4 if model.channels == 4 else 3), np.uint8), tile=tile)
        if labelled:
            self.reader = reader_for(labelled.labels, model.image_options)
            self.category_ids = category_ids_in(labelled.labels, model)
        else:
            self.reader, self.category_ids = model.reader(), model.category_ids

    def run(self, images: Sequence[ImageInput], videos: list[str], format: str | None) -> None:
        with self.stop, ExitStack() as opened:
            if format == 'csv':
                table = open_table(self.out / TABLE, self.out / PARTIAL_TABLE)
                self.table = opened.enter_context(table)
            if format in LABEL_FORMATS:
                self.do_labels(images, format)
            elif images:
                self.do_images(images)
            for video, name in zip(videos, image_names(videos), strict=True):
                try:
                    self.do_video(video, name.removesuffix('.jpg'))
                except InputError as error:
                    self.summary.failures.append(str(error))

    def each_found(self, images: Sequence[ImageInput]) -> Iterator[tuple[ImageInput, Any]]:
        for image in progress(images, 'Predicting'):
            try:
                found = self.find(self.model.read(image.path, self.reader, image.size), image.path)
            except InputError as error:
                self.summary.failures.append(str(error))
                continue
            yield image, found
            self.summary.pictures += 1

    def do_labels(self, images: Sequence[ImageInput], format: str) -> None:
        gathered = Prelabels(self.model.classes)
        try:
            for image, found in self.each_found(images):
                gathered.add(image.path, found.above(self.summary.score_thr))
        except Interrupted as stop:
            done = f'{self.summary.pictures} of the {len(images)} images'
            message = f'Stopped. {self.out} holds {done}, with their labels.'
            raise Interrupted(message, self.stop.received) from stop
        finally:
            if gathered.labels.images:
                options = ImageOptions(self.reader.exif, self.reader.bit_depth)
                for loss in write_set({'train': gathered.split()}, self.out, format, options):
                    warn(str(loss))
        self.summary.objects = len(gathered.labels.annotations)

    def do_images(self, images: Sequence[ImageInput]) -> None:
        results: list[Record] = []
        trained = find_trained_on([image.path for image in images], self.model.trained_on)
        names = dict(zip(images, image_names([image.path for image in images]), strict=True))
        try:
            for image, found in self.each_found(images):
                name = names[image]
                source: Record = dict(image_id=image.id, file_name=image.path)
                if image.path in trained:  # so that `eval` can leave it out
                    source['trained_on'] = True
                results += coco_records(found, self.category_ids, **source)
                shown = found.above(self.summary.score_thr)
                save_image(self.out / name, shown.draw(legible_scale(found.picture)))
                if isinstance(found, Segmentation):
                    save_label_map(self.out / _label_map_name(name), found.label_map)
        except BaseException:
            write_text(self.out / PARTIAL_RESULTS, json.dumps(results))
            raise
        write_text(self.out / RESULTS, json.dumps(results))
        (self.out / PARTIAL_RESULTS).unlink(missing_ok=True)

    def do_video(self, path: str, name: str) -> None:
        """Writes NAME.mp4, and NAME.jsonl with a row for each frame."""
        video, rows = (self.out / f'{name}.partial{suffix}' for suffix in ('.mp4', '.jsonl'))
        with (
            closing(VideoReader(path)) as frames,
            closing(VideoWriter(video, frames.fps, frames.pixel_aspect)) as writer,
            explaining_writes(rows),
            rows.open('w') as file,
        ):
            for number, rgb in enumerate(progress(frames, path, frames.stated_frames or None)):
                found = self.find(self.model.read(rgb), path, number)
                records = coco_records(found, self.category_ids)
                print(json.dumps({'frame': number, 'results': records}), file=file)
                writer.write(np.asarray(found.above(self.summary.score_thr).draw()), frames.time)
        rows.replace(self.out / f'{name}.jsonl')
        self.summary.videos.append(video.replace(self.out / f'{name}.mp4'))

    def find(self, pixels: np.ndarray, source: str, frame: int | None = None) -> Prediction:
        if self.stop.received:
            message = f'Stopped. What was done is in {self.out}, with "partial" in its name.'
            raise Interrupted(message, self.stop.received)
        if self.tile is None:
            (found,) = self.model.run([self.model.prepare(pixels, source)])
        else:
            found = self.model.run_in_tiles(pixels, self.tile)
        self.summary.best_score = float(found.scores.max(initial=self.summary.best_score))
        if self.table:
            self.table.add(source, found.above(self.summary.score_thr), frame)
        return found
