"""Run a model on pictures and videos, and save the drawings and the results."""

import json
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..data.data_set import read_data_set
from ..data.image_inputs import ImageInput, find_images, identify_images
from ..data.images import EXTENSIONS, ImageReader
from ..data.labelled_images import Split, image_options, reader_for
from ..data.labels.label_set import Record
from ..engine.signals import StopRequest
from ..inference.predictor import Predictor
from ..inference.records import category_ids_in, coco_records
from ..inference.results import Prediction, Segmentation
from ..inference.video import VIDEO_EXTENSIONS, VideoReader, VideoWriter, is_video
from ..utils.console import progress, warn
from ..utils.errors import InputError, Interrupted, first_few
from ..utils.files import FilePath, check_not_an_input, make_folder, write_text
from ..utils.parameters import Exif, Existing, File, Folder, Fraction, Positive
from ..visualize.detections import legible_scale, picture_names, save_label_map, save_picture
from .load import load

RESULTS, PARTIAL_RESULTS = 'results.json', 'results.partial.json'


@dataclass
class Outcome:
    score_thr: float
    pictures: int = 0
    videos: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # a message for each input that was left out
    best_score: float = 0.0


def predict(
    checkpoint: Existing,
    inputs: Sequence[Existing],
    *,
    out: Folder = 'work_dirs/predict',
    config: File | None = None,
    annotations: Existing | None = None,
    split: str | None = None,
    score_thr: Fraction | None = None,
    tile: Positive | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
    device: str | None = None,
) -> Outcome:
    """Run a model on pictures or videos, and save the drawings and the results.

    Args:
        checkpoint: A checkpoint of a detector, a classifier or a segmenter.
        inputs: A picture, a video, or a folder of them.
        out: The folder for the drawings and the results.
        config: A config to use in place of the one stored in the checkpoint.
        annotations: A labelled set in any format. Only its pictures are run, under its ids.
        split: Its split to run. By default val.
        score_thr: The lowest score to draw. By default the model's own, or 0.5. The results keep
            all.
        tile: Work in overlapping tiles of N by N pixels.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.
        device: Such as cpu or cuda:1. By default the best one.
    """
    out, options = Path(out), image_options(exif, bit_depth)
    check_not_an_input(out / RESULTS, annotations or '')
    given = [os.fspath(path) for path in inputs]
    files = find_images(given, (*EXTENSIONS, *VIDEO_EXTENSIONS))
    videos = [path for path in files if is_video(path)]
    labelled = _labelled(annotations, split, given, options)
    labels = labelled.labels if labelled else None
    images = identify_images([path for path in files if not is_video(path)], labelled)
    if labels and (unasked := [video for video in videos if Path(video) not in map(Path, given)]):
        warn(f'Leaving out {first_few(unasked)}, as --annotations lists only pictures.')
        videos = [video for video in videos if video not in unasked]
    make_folder(out)
    model = load(checkpoint, device=device, config=config)
    if tile is not None:  # a refusal now, and not once for each picture
        model(np.zeros((32, 32, 4 if model.channels == 4 else 3), np.uint8), tile=tile)
    if labels:
        reader = reader_for(labels, **model.image_options | options)
        category_ids = category_ids_in(labels, model)
    else:
        reader, category_ids = model.reader(**options), model.category_ids
    if score_thr is None:
        score_thr = model.drawing_thr if model.tuned_score_thr is None else model.tuned_score_thr

    with StopRequest('Stopping after this picture.') as stop:
        job = _Job(model, category_ids, tile, out, stop, Outcome(score_thr))
        if images:
            job.do_pictures(images, reader)
        for video, name in zip(videos, picture_names(videos), strict=True):
            try:
                job.do_video(video, name.removesuffix('.jpg'))
            except InputError as error:
                job.outcome.failures.append(str(error))
    return job.outcome


def _labelled(
    source: FilePath | None, split: str | None, inputs: list[str], options: dict[str, Any]
) -> Split | None:
    if not source:
        if split:
            raise InputError('--split chooses among the splits of --annotations. Give that too.')
        return None
    try:
        data = read_data_set(source, need_pictures=False, **options)
    except InputError:
        if len(inputs) > 1 or not os.path.isdir(inputs[0]):
            raise
        data = read_data_set(source, inputs[0], need_pictures=False, **options)  # kept apart
    data.report()
    return data.split(split)


@dataclass
class _Job:
    """Work that is cut short stays under a name that says so: it would be taken for the whole."""

    model: Predictor
    category_ids: Sequence[Any]
    tile: int | None
    out: Path
    stop: StopRequest
    outcome: Outcome

    def do_pictures(self, images: Sequence[ImageInput], reader: ImageReader) -> None:
        results: list[Record] = []
        work = list(zip(images, picture_names([image.path for image in images]), strict=True))
        try:
            for image, name in progress(work, 'Predicting'):
                try:
                    found = self.find(self.model.read(image.path, reader, image.size), image.path)
                except InputError as error:
                    self.outcome.failures.append(str(error))
                    continue
                source = dict(image_id=image.id, file_name=image.path)
                results += coco_records(found, self.category_ids, **source)
                shown = found.above(self.outcome.score_thr)
                save_picture(self.out / name, shown.draw(legible_scale(found.picture)))
                if isinstance(found, Segmentation):
                    stem = name.removesuffix('.drawn.jpg')
                    save_label_map(self.out / f'{stem}.labels.png', found.label_map)
                self.outcome.pictures += 1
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
            closing(VideoWriter(video, frames.fps)) as writer,
            rows.open('w') as file,
        ):
            for number, rgb in enumerate(progress(frames, path, frames.stated_frames or None)):
                found = self.find(self.model.read(rgb), path)
                records = coco_records(found, self.category_ids)
                print(json.dumps({'frame': number, 'results': records}), file=file)
                writer.write(np.asarray(found.above(self.outcome.score_thr).draw()))
        rows.replace(self.out / f'{name}.jsonl')
        self.outcome.videos.append(video.replace(self.out / f'{name}.mp4'))

    def find(self, pixels: np.ndarray, source: str) -> Prediction:
        if self.stop.received:
            message = f'Stopped. What was done is in {self.out}, with "partial" in its name.'
            raise Interrupted(message, self.stop.received)
        if self.tile is None:
            (found,) = self.model.run([self.model.prepare(pixels, source)])
        else:
            found = self.model.run_in_tiles(pixels, self.tile)
        self.outcome.best_score = float(found.scores.max(initial=self.outcome.best_score))
        return found
