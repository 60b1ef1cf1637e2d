"""Write labels of any format as clean COCO."""

import json
from pathlib import Path
from typing import Any

from ..data.labelled_images import Split, read_split
from ..data.labels.writing import as_coco
from ..utils.errors import InputError
from ..utils.files import check_not_an_input, prepare_file, write_text


def convert(
    labels: str,
    *,
    out: str,
    images: str | None = None,
    format: str | None = None,
    force: bool = False,
    **image_options: Any,
) -> Split:
    if Path(out).suffix.lower() != '.json':
        raise InputError(f'COCO is JSON, so {out} must end in .json.')
    check_not_an_input(out, labels)
    if Path(out).exists() and not force:
        raise InputError(f'{out} exists. Choose another name, or pass --force.')
    split = read_split(labels, images, format, **image_options)
    prepare_file(out)
    write_text(out, json.dumps(as_coco(split.labels)))
    return split
