"""Run a model on files and folders, and save the pictures and a COCO results file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..data.image_inputs import ImageInput, find_images, identify_images
from ..data.labelled_images import reader_for
from ..data.labels.coco import read_coco
from ..data.labels.label_set import Record
from ..engine.signals import StopRequest
from ..inference.results import Prediction
from ..utils.console import progress
from ..utils.errors import InputError, Interrupted
from ..utils.files import FilePath, check_not_an_input, make_folder, write_text
from ..visualize.detections import legible_scale, picture_names, save_picture
from .load import load

RESULTS, PARTIAL_RESULTS = 'results.json', 'results.partial.json'


class Outcome(NamedTuple):
    saved: int
    failures: list[str]  # a message for each picture that was left out
    best_score: float


def predict(
    checkpoint: FilePath,
    inputs: Sequence[str],
    *,
    out: FilePath,
    config: str | None = None,
    annotations: str | None = None,
    score_thr: float = 0.5,
    device: str | None = None,
    **image_options: Any,
) -> Outcome:
    """`score_thr` applies to the pictures. The results file keeps all."""
    out = Path(out)
    paths = find_images(inputs)
    labels = read_coco(annotations) if annotations else None
    check_not_an_input(out / RESULTS, annotations or '')
    images = identify_images(paths, labels)
    make_folder(out)
    model = load(checkpoint, device=device, config=config)
    if labels:
        reader = reader_for(labels, **model.image_options | image_options)
        category_ids = [c and c['id'] for c in labels.match_classes(model.classes)]
    else:
        reader, category_ids = model.reader(**image_options), model.category_ids

    results: list[Record] = []
    failures: list[str] = []
    work = list(zip(images, picture_names([image.path for image in images]), strict=True))
    try:
        with StopRequest('Stopping after this picture.') as stop:
            for done, (image, name) in enumerate(progress(work, 'Predicting')):
                if stop.received:
                    message = f'Stopped after {done} of {len(work)} pictures.'
                    raise Interrupted(f'{message} See {out / PARTIAL_RESULTS}.', stop.received)
                try:
                    (found,) = model.run([model.prepare(image.path, reader, image.size)])
                except InputError as error:
                    failures.append(str(error))
                    continue
                results += _records(image, found, category_ids)
                save_picture(out / name, found.above(score_thr).draw(legible_scale(found.picture)))
    except BaseException:  # under the usual name, these would be scored as if they were all
        write_text(out / PARTIAL_RESULTS, json.dumps(results))
        raise
    write_text(out / RESULTS, json.dumps(results))
    (out / PARTIAL_RESULTS).unlink(missing_ok=True)
    best = max((result['score'] for result in results), default=0.0)
    return Outcome(len(images) - len(failures), failures, best)


def _records(image: ImageInput, found: Prediction, category_ids: Sequence[Any]) -> list[Record]:
    return [
        dict(image_id=image.id, file_name=image.path, score=float(found.scores[i]))
        | found.coco_fields(i)
        | dict(category_id=category_ids[label], category_name=str(found.names[i]))
        for i, label in enumerate(found.labels)
        if category_ids[label] is not None
    ]
