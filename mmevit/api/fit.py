"""From a labelled folder to a model worth shipping."""

import ast
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..accelerate.device import choose_device
from ..config.loading import load_config
from ..config.writing import DETECTORS, child_config
from ..data.labelled_images import Split
from ..data.labels.coco import read_coco
from ..data.labels.writing import as_coco
from ..data.splits import find_splits
from ..engine.history import training_curves
from ..evaluation.scorer import MAX_DETS
from ..inference.records import records_for
from ..models.arch import positive_ints
from ..models.teacher import check_transformers
from ..models.variants import variant_named
from ..utils.console import inform
from ..utils.errors import InputError, check_choice, check_positive
from ..utils.files import FilePath, make_folder, write_text
from ..visualize.html import page, tag
from ..visualize.report import data_section, training_section
from .assessment import Assessment
from .distill import distill
from .estimate import describe_work
from .load import load
from .new_config import variant_of
from .publish import publish
from .train import train


@dataclass(frozen=True)
class Fitted:
    """What `fit` made.

    Attributes:
        checkpoint: The model, for `load`.
        report: A page on the data, the training and the mistakes.
        scores: What `evaluate` gives, for 'val' and for 'test' if the set has that split.
        score_thr: The threshold with the best F1 on the validation split, if any result is right.
    """

    checkpoint: Path
    report: Path
    scores: dict[str, dict[str, Any]]
    score_thr: float | None


def fit(
    data: FilePath,
    out: FilePath,
    *,
    images: FilePath | None = None,
    size: tuple[int, int] | None = None,
    light: bool = False,
    epochs: int | None = None,
    variant: str | None = None,
    detector: str = 'retinanet',
    pretrained: FilePath | None = None,
    from_scratch: bool = False,
    exif: str | None = None,
    bit_depth: int | None = None,
) -> Fitted:
    """Split, distil, train and assess, as `mmevit fit` does. A rerun continues.

    Args:
        data: A folder with COCO, VOC, YOLO, labelme or PNG mask labels. It is never written to.
        out: The folder for model.pth, report.html and config.py.
        images: The folder of the pictures, if it cannot be found.
        size: The longer and the shorter side to fit the pictures into. By default their own.
        light: Use a narrow head, for small machines.
        epochs: By default suited to the number of pictures.
        variant: As in `distill`. By default that of `pretrained`, or 'tiny'.
        detector: 'retinanet', or 'mask_rcnn' for masks.
        pretrained: Weights to start the backbone from, in place of distilling.
        from_scratch: Start from random weights, in place of distilling.
        exif: 'apply' or 'ignore', for turned photographs whose size does not show which.
        bit_depth: How many bits of a 16-bit image hold data.
    """
    out = Path(out).absolute()
    _check_options(data, out, detector, size, epochs, pretrained, from_scratch)
    file = os.path.abspath(pretrained) if pretrained else None
    chosen = variant_of(file, variant) if file else variant_named(variant or 'tiny')
    distilled = None if pretrained or from_scratch else out / 'pretrained.pth'
    if distilled:
        check_transformers()
    reading: dict[str, Any] = {k: v for k, v in dict(exif=exif, bit_depth=bit_depth).items() if v}
    parts, notes = find_splits(os.fspath(data), os.fspath(images) if images else None, **reading)

    splits = {name: split.saved_as(out / f'labels/{name}.json') for name, split in parts.items()}
    files = {Path(s.labels.path): json.dumps(as_coco(s.labels)) for s in splits.values()}
    text = child_config(
        splits['train'],
        splits['val'],
        detector=detector,
        variant=chosen,
        pretrained=str(distilled) if distilled else file,
        size=size,
        epochs=epochs,
        light=light,
        image_options=reading,
    )
    cfg = load_config(_write_once(out, files, text))

    must_distil = distilled is not None and not distilled.exists()
    counts = ', '.join(f'{len(split.labels.images)} {name}' for name, split in splits.items())
    inform(
        '\n'.join(
            [
                f'Pictures: {counts}. {notes[0]}',
                *describe_work(cfg, splits['train'], chosen, must_distil),
            ]
        )
    )
    if distilled and must_distil:
        source = splits['train']
        options: Any = dict(images=source.images, bit_depth=bit_depth, variant=chosen.name)
        distill(source.labels.path, distilled, **_continuing(out / 'distill'), **options)
    train(cfg, **_continuing(out / 'train'))
    return _conclude(out, cfg, splits, notes)


def _continuing(work_dir: Path) -> dict[str, Any]:
    return dict(work_dir=work_dir, resume=work_dir.exists())


def _check_options(
    data: FilePath,
    out: Path,
    detector: str,
    size: tuple[int, int] | None,
    epochs: int | None,
    pretrained: FilePath | None,
    from_scratch: bool,
) -> None:
    check_choice('detector', detector, DETECTORS)
    if size is not None:
        positive_ints('size', size, 2)
    if epochs is not None:
        check_positive('epochs', epochs)
    if pretrained and from_scratch:
        raise InputError('--pretrained and --from-scratch exclude each other. Drop one.')
    if out.resolve().is_relative_to(Path(data).resolve()):
        raise InputError(f'{out} lies inside {data}, which is never written to. Choose another.')
    choose_device()


def _write_once(out: Path, files: dict[Path, str], config_text: str) -> Path:
    """Returns the config. A rerun must be the same job, but keeps what the user has edited."""
    config, original = out / 'config.py', out / 'labels/config.original'
    if config.exists() and not original.exists():
        raise InputError(f'{config} exists, and is not from `mmevit fit`. Choose another --out.')
    make_folder(out)
    for path, text in {**files, original: config_text}.items():
        essence = _without_anchors if path == original else str
        if path.exists() and essence(path.read_text(encoding='utf-8')) != essence(text):
            raise InputError(
                f'{out} holds a run with other {"options" if path == original else "labels"}. '
                'Repeat its command to continue it, edit its config.py, or choose another --out.'
            )
        write_text(path, text)
    if not config.exists():
        write_text(config, config_text)
    return config


def _without_anchors(config_text: str) -> str:
    """They follow from the labels and the size, and another release may choose them otherwise."""
    tree = ast.parse(config_text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [k for k in node.keywords if k.arg != 'anchor_generator']
    return ast.dump(tree)


def _conclude(out: Path, cfg: Config, splits: dict[str, Split], notes: list[str]) -> Fitted:
    """Publish the best checkpoint, and assess the very file that will be shipped."""
    best = max((out / 'train').glob('best_*.pth'), key=os.path.getmtime, default=None)
    if not best:
        raise InputError(f'{cfg.filename} keeps no best checkpoint. Put its `save_best` back.')
    checkpoint, report, val = out / 'model.pth', out / 'report.html', splits['val']
    score_thr = publish(best, out=checkpoint, annotations=val.labels.path, images=val.images)
    model, max_dets = load(checkpoint), cfg.val_evaluator.get('max_dets', MAX_DETS)

    sections, scores = [], {}
    for name, title in (('test', 'Test split'), ('val', 'Validation split')):
        if name in splits and splits[name].labels.annotations:
            split = Split(read_coco(splits[name].labels.path), splits[name].images)
            assessment = Assessment.of(split.labels, records_for(model, split), name, max_dets)
            scores[name] = assessment.figures()
            sections.append(
                assessment.section(title, model.score_thr, split.images, **model.image_options)
            )
    verdict = 'The test split chose nothing.' if 'test' in scores else 'The set has no test split.'
    method = (
        f'The validation split chose the checkpoint (epoch {best.stem.rpartition("_")[2]} of '
        f'{cfg.train_cfg.max_epochs}) and the score threshold ({model.score_thr:.3f}), so its '
        f'figures are on the high side. {verdict} Precision, recall and the mistakes are at that '
        'threshold and IoU 0.5.'
    )
    data = data_section({name: split.labels for name, split in splits.items()}, notes)
    training = training_section(*training_curves(out / 'train'))
    write_text(report, page(f'Detector {out.name}', tag('p', method), data, training, *sections))
    return Fitted(checkpoint, report, scores, score_thr)
