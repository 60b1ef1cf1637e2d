"""Run a model on pictures and videos, and save the drawings and the results."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..data.data_set import read_data_set
from ..data.fingerprints import fingerprints_at
from ..data.image_inputs import ImageInput, find_images, identify_images
from ..data.images import EXTENSIONS, ImageReader
from ..data.labelled_images import Split, image_options, reader_for
from ..data.labels.label_set import Record
from ..data.writing import write_set
from ..engine.signals import StopRequest
from ..inference.detector import Detector
from ..inference.predictor import Predictor
from ..inference.prelabels import Prelabels, Table, open_table
from ..inference.records import category_ids_in, coco_records
from ..inference.results import Prediction, Segmentation
from ..inference.video import VIDEO_EXTENSIONS, VideoReader, VideoWriter, is_video
from ..utils.console import progress, warn
from ..utils.errors import InputError, Interrupted, check_choice, first_few
from ..utils.files import FilePath, explaining_writes, make_folder, write_text
from ..utils.outputs import ANYTHING, NOTHING, PREDICTIONS, Outputs
from ..utils.outputs import TABLE as OUR_TABLE
from ..utils.parameters import Exif, Existing, File, Folder, Fraction, Positive, Size
from ..visualize.detections import legible_scale, picture_names, save_label_map, save_picture
from .load import load

RESULTS, PARTIAL_RESULTS = 'results.json', 'results.partial.json'
TABLE, PARTIAL_TABLE = 'results.csv', 'results.partial.csv'
LABEL_FORMATS = ('coco', 'yolo', 'voc', 'labelme', 'label-studio')


@dataclass
class Outcome:
    score_thr: float
    pictures: int = 0
    videos: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # a message for each input that was left out
    best_score: float = 0.0
    objects: int = 0  # that were written as labels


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
    agnostic_nms: bool | None = None,
    iou_thr: Fraction | None = None,
    classes: Sequence[str] | None = None,
    max_dets: Positive | None = None,
    size: Size | None = None,
    tile: Positive | None = None,
    exif: Exif | None = None,
    bit_depth: Positive | None = None,
    device: str | None = None,
) -> Outcome:
    """Run a model on pictures or videos, and save the drawings and the results.

    Args:
        checkpoint: A checkpoint of a detector, a classifier or a segmenter, a detector's ONNX, or
            evit-tiny-coco.
        inputs: A picture, a video, or a folder of them.
        out: The folder for the drawings and the results.
        config: A config to use in place of the one stored in the checkpoint.
        annotations: A labelled set in any format. Only its pictures are run, under its ids.
        split: Its split to run. By default val.
        score_thr: The lowest score to draw or to write as `format`. By default the model's own, as
            in Python. results.json keeps the lower ones too.
        format: Write the pictures as a labelled set, to correct in a labelling tool. With csv,
            add results.csv to the drawings.
        agnostic_nms: Of overlapping boxes keep the best, even if their classes differ. By default
            as the model stores it.
        iou_thr: Boxes overlap if their IoU is above this. By default the model's own.
        classes: The names of the classes to report. By default all.
        max_dets: The most objects to report in a picture. By default the model's own limit.
        size: The longer and the shorter side to fit pictures into. By default as in training.
        tile: Work in overlapping tiles of N by N pixels.
        exif: Read turned photographs upright, or as they are stored.
        bit_depth: How many bits of a 16-bit image hold data.
        device: Such as cpu or cuda:1. By default the best one.
    """
    out, options = Path(out), image_options(exif, bit_depth)
    check_choice('format', format, (None, 'csv', *LABEL_FORMATS))
    as_labels = format in LABEL_FORMATS
    if as_labels and out.is_dir() and any(out.iterdir()):
        raise InputError(
            f'{out} is not empty, and may hold corrected labels. Choose another --out.'
        )
    given = [os.fspath(path) for path in inputs]
    files = find_images(given, (*EXTENSIONS, *VIDEO_EXTENSIONS))
    videos = [path for path in files if is_video(path)]
    labelled = _labelled(annotations, split, given, options)
    labels = labelled.labels if labelled else None
    images = identify_images([path for path in files if not is_video(path)], labelled)
    if labels and (unasked := [video for video in videos if Path(video) not in map(Path, given)]):
        warn(f'Leaving out {first_few(unasked)}, as --annotations lists only pictures.')
        videos = [video for video in videos if video not in unasked]
    if as_labels and videos:
        raise InputError(f'--format {format} labels pictures. Leave out {first_few(videos)}.')
    _check_outputs(Outputs(checkpoint, annotations, config), out, images, format)
    make_folder(out)
    model = load(checkpoint, device=device, config=config).choosing(
        agnostic_nms=agnostic_nms, iou_thr=iou_thr, classes=classes, max_dets=max_dets, size=size
    )
    if as_labels and not isinstance(model, Detector):
        raise InputError(f'--format {format} needs a detector, and {checkpoint} is none.')
    if tile is not None:  # a refusal now, and not once for each picture
        model(np.zeros((32, 32, 4 if model.channels == 4 else 3), np.uint8), tile=tile)
    if labels:
        reader = reader_for(labels, **model.image_options | options)
        category_ids = category_ids_in(labels, model)
    else:
        reader, category_ids = model.reader(**options), model.category_ids
    if score_thr is None:
        score_thr = model.score_thr

    with StopRequest('Stopping after this picture.') as stop, ExitStack() as opened:
        job = _Job(model, category_ids, tile, out, stop, Outcome(score_thr))
        if format == 'csv':
            job.table = opened.enter_context(open_table(out / TABLE, out / PARTIAL_TABLE))
        if as_labels:
            job.do_labels(images, reader, str(format))
        elif images:
            job.do_pictures(images, reader)
        for video, name in zip(videos, picture_names(videos), strict=True):
            try:
                job.do_video(video, name.removesuffix('.jpg'))
            except InputError as error:
                job.outcome.failures.append(str(error))
    return job.outcome


def _check_outputs(
    outputs: Outputs, out: Path, images: Sequence[ImageInput], format: str | None
) -> None:
    for name in (RESULTS, PARTIAL_RESULTS) if images else ():
        outputs.check(out / name, PREDICTIONS)
    for name in (TABLE, PARTIAL_TABLE) if format == 'csv' else ():
        outputs.check(out / name, OUR_TABLE)
    for name in picture_names([image.path for image in images]) if out.is_dir() else ():
        label_map = out / _label_map_name(name)
        outputs.check(label_map, ANYTHING if (out / name).exists() else NOTHING)


def _label_map_name(drawing: str) -> str:
    return drawing.removesuffix('.drawn.jpg') + '.labels.png'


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
    table: Table | None = None

    def each_found(
        self, images: Sequence[ImageInput], reader: ImageReader
    ) -> Iterator[tuple[ImageInput, Any]]:
        for image in progress(images, 'Predicting'):
            try:
                found = self.find(self.model.read(image.path, reader, image.size), image.path)
            except InputError as error:
                self.outcome.failures.append(str(error))
                continue
            yield image, found
            self.outcome.pictures += 1

    def do_labels(self, images: Sequence[ImageInput], reader: ImageReader, format: str) -> None:
        gathered = Prelabels(self.model.classes)
        try:
            for image, found in self.each_found(images, reader):
                gathered.add(image.path, found.above(self.outcome.score_thr))
        except Interrupted as stop:
            done = f'{self.outcome.pictures} of the {len(images)} pictures'
            message = f'Stopped. {self.out} holds {done}, with their labels.'
            raise Interrupted(message, self.stop.received) from stop
        finally:
            if gathered.labels.images:
                options = image_options(reader.exif, reader.bit_depth)
                for loss in write_set({'train': gathered.split()}, self.out, format, options):
                    warn(str(loss))
        self.outcome.objects = len(gathered.labels.annotations)

    def do_pictures(self, images: Sequence[ImageInput], reader: ImageReader) -> None:
        results: list[Record] = []
        trained = self.trained_among([image.path for image in images])
        names = dict(zip(images, picture_names([image.path for image in images]), strict=True))
        try:
            for image, found in self.each_found(images, reader):
                name = names[image]
                source: Record = dict(image_id=image.id, file_name=image.path)
                if image.path in trained:  # so that `eval` can leave it out
                    source['trained_on'] = True
                results += coco_records(found, self.category_ids, **source)
                shown = found.above(self.outcome.score_thr)
                save_picture(self.out / name, shown.draw(legible_scale(found.picture)))
                if isinstance(found, Segmentation):
                    save_label_map(self.out / _label_map_name(name), found.label_map)
        except BaseException:
            write_text(self.out / PARTIAL_RESULTS, json.dumps(results))
            raise
        write_text(self.out / RESULTS, json.dumps(results))
        (self.out / PARTIAL_RESULTS).unlink(missing_ok=True)

    def trained_among(self, paths: list[str]) -> set[str]:
        """By their very pixels: without labels, likeness cannot tell scenes apart."""
        if not self.model.trained_on:
            return set()
        learnt = {fingerprint.digest for fingerprint in self.model.trained_on}
        fingerprints = zip(paths, fingerprints_at(paths, [b''] * len(paths)), strict=True)
        return {path for path, fingerprint in fingerprints if fingerprint.digest in learnt}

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
                writer.write(np.asarray(found.above(self.outcome.score_thr).draw()), frames.time)
        rows.replace(self.out / f'{name}.jsonl')
        self.outcome.videos.append(video.replace(self.out / f'{name}.mp4'))

    def find(self, pixels: np.ndarray, source: str, frame: int | None = None) -> Prediction:
        if self.stop.received:
            message = f'Stopped. What was done is in {self.out}, with "partial" in its name.'
            raise Interrupted(message, self.stop.received)
        if self.tile is None:
            (found,) = self.model.run([self.model.prepare(pixels, source)])
        else:
            found = self.model.run_in_tiles(pixels, self.tile)
        self.outcome.best_score = float(found.scores.max(initial=self.outcome.best_score))
        if self.table:
            self.table.add(source, found.above(self.outcome.score_thr), frame)
        return found
