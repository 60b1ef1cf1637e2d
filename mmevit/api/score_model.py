"""Score a model that describes itself on a labelled set."""

from pathlib import Path
from typing import Any

from ..data.data_set import read_data_set
from ..inference.detector import Detector
from ..utils.console import inform
from ..utils.errors import InputError
from ..utils.files import FilePath, check_not_an_input, prepare_file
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
    **choices: Any,
) -> dict[str, Any]:
    if report:
        check_not_an_input(report, checkpoint, data)
        prepare_file(report)
    model = load(checkpoint, device=device).choosing(**choices)
    if not isinstance(model, Detector):
        raise InputError(f'{checkpoint} is no detector. Run `mmevit test CONFIG CHECKPOINT`.')
    data_set = read_data_set(data, images, **model.image_options)
    data_set.report()
    chosen = data_set.split(split)
    name = data_set.name_of(chosen)
    findings = {name: Findings.of(model, chosen)}
    if report:
        page, title = Path(report), Path(data).absolute().name
        content = report_on_model(title, Path(checkpoint), model, findings, data_set.account())
        write_report(content, page, figures_beside(page))
        inform(f'Saved {page} and {figures_beside(page).name}.')
    return findings[name].results.figures()
