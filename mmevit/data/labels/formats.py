"""The older way to read labels, until distillation takes a data set."""

from ..data_set import read_data_set
from .label_set import LabelSet


def read_labels(source: str, images: str | None = None) -> tuple[LabelSet, str]:
    return read_data_set(source, images, need_pictures=False).with_pictures().training_split()
