"""Score a model that describes itself on a labelled set."""

from pathlib import Path
from typing import Any

from ..data.data_set import read_data_set
from ..inference.detector import Detector
from ..models.pretrained import file_of
from ..utils.console import inform
from ..utils.errors import InputError
from ..utils.files import FilePath
from ..utils.outputs import REPORT, Outputs
from .load import load
from .report import Findings, figures_beside, report_on_model, write_report


def score_model(
    checkpoint: FilePath,
    data: FilePath,
    *,
    split: str | None,
    images: FilePath | None,
    report: FilePath | None,
    device: str | None,
    reading: dict[str, Any],
    **choices: Any,
) -> dict[str, Any]:
    if report:
        Outputs(checkpoint, data).claim(report, REPORT)
    model = load(checkpoint, device=device).choosing(**choices)
    if not isinstance(model, Detector):
        raise InputError(f'{checkpoint} is no detector. Run `mmevit test CONFIG CHECKPOINT`.')
    model.image_options |= reading
    data_set = read_data_set(data, images, **model.image_options)
    data_set.report()
    part = data_set.for_scoring(split, model.trained_on)
    findings = {part.name: Findings.of(model, part.split)}
    inform(str(part))
    if report:
        page, title = Path(report), Path(data).absolute().name
        content = report_on_model(
            title, Path(file_of(checkpoint)), model, findings, data_set.account()
        )
        write_report(content, page, figures_beside(page))
        inform(f'Saved {page} and {figures_beside(page).name}.')
    return findings[part.name].results.figures()
