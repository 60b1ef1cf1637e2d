"""The one guard before every write: a command replaces only what it wrote itself."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .files import FilePath, make_folder

ENDS = 2**22  # bytes at each end of a file, in which it shows its kind
STAMP = 'Written by mmevit'


class Kind(NamedTuple):
    """A kind of output, known by its content, and so also on another machine."""

    noun: str
    mark: bytes  # a regular expression


ANYTHING = Kind('output', rb'')  # under a name that only we give, such as NAME.drawn.jpg
NOTHING = Kind('output', rb'(?!)')
BENCHMARK = Kind('benchmark', rb'\A\{\s*"machine": ')
CHART = Kind('chart', STAMP.encode())
COCO_LABELS = Kind('conversion', rb'\A\{"mmevit": ')
COCO_RESULTS = Kind('file of results', rb'\A\[(\]|\{"image_id": [^,]+, "bbox": )')
CONFIG = Kind('config of `new-config`', rb'\A# ' + STAMP.encode())
DISTILLED = Kind('distillation', rb'\x0c\0\0\0distillation|\\"distillation\\"')
DUMP = Kind('dump of predictions', rb'(?s)\A\x80.*pred_(instances|label|score|sem_seg)')
ONNX = Kind('export', rb'\x0a(\x0dchannel_order|\x0cagnostic_nms)\x12')
PREDICTIONS = Kind('prediction', rb'\A\[(\]|\{"image_id": .{0,99999}?"category_name": )')
PUBLISHED = Kind('published model', rb'X\x09\0\0\0score_thr')  # a key of its own in the pickle
REPORT = Kind('report', rb'<footer>Made by mmevit|\A\{\s*"mmevit_report"')
SCORES = Kind('file of scores', rb'\A\{\s*"bbox_mAP": ')
TABLE = Kind('table', rb'\A\xef\xbb\xbffile,frame,class,score,')


class Outputs:
    """Knows a command's inputs. Claim each output before the work begins."""

    def __init__(self, *inputs: FilePath | None) -> None:
        self.inputs: list[str] = []
        self.add_inputs(inputs)

    def add_inputs(self, inputs: Iterable[FilePath | None]) -> None:
        self.inputs += [os.fspath(path) for path in inputs if path]

    def claim(self, path: FilePath, kind: Kind) -> None:
        """Check it, and make sure that its folder can be written."""
        self.check(path, kind)
        make_folder(Path(path).parent)

    def check(self, path: FilePath, kind: Kind) -> None:
        if os.path.isdir(path):
            raise InputError(f'Cannot write {path}: it is a folder. Give the name of a file.')
        if not os.path.exists(path):
            return
        if any(os.path.exists(each) and os.path.samefile(each, path) for each in self.inputs):
            raise InputError(f'Writing {path} would overwrite an input. Choose another name.')
        if not is_of_kind(path, kind):
            raise InputError(
                f'{path} exists, and is no earlier {kind.noun} of this command, so it is not '
                'replaced. Choose another name, or remove it.'
            )


def is_of_kind(path: FilePath, kind: Kind) -> bool:
    """An empty file, as `mktemp` makes one, is of every kind."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, 'rb') as file:
        start = file.read(ENDS)
        file.seek(max(file.seek(0, os.SEEK_END) - ENDS, len(start)))
        return not start or bool(re.search(kind.mark, start + file.read()))
