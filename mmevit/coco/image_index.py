"""Tell which of a label file's images a path is."""

from collections.abc import Mapping

from .annotations import Record
from .index import NameIndex
from .values import Id


class ImageIndex(NameIndex[Id]):
    def __init__(self, images: Mapping[Id, Record]) -> None:
        super().__init__({key: image['file_name'] for key, image in images.items()})

    def can_be(self, path: str, key: Id) -> bool:
        return key in self.closest(path)[0]
