"""How a user's images are to be read."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..utils.errors import check_choice
from ..utils.parameters import Exif, Positive

EXIF_CHOICES = ('auto', 'apply', 'ignore')
BIT_DEPTHS = (None, *range(8, 17))


@dataclass(frozen=True)
class ImageOptions:
    """The `exif` and `bit_depth` that a user gave. None leaves one to the labels or the model.

    Attributes:
        exif: Apply or ignore the EXIF orientation of the images.
        bit_depth: How many bits of a 16-bit image hold data.
    """

    exif: Exif | None = None
    bit_depth: Positive | None = None

    def __post_init__(self) -> None:
        check_choice('exif', self.exif or 'auto', EXIF_CHOICES)
        check_choice('bit_depth', self.bit_depth, BIT_DEPTHS)

    @classmethod
    def of(cls, dataset: Mapping[str, Any]) -> 'ImageOptions':
        """Return those that a dataset's config sets."""
        return cls(dataset.get('exif'), dataset.get('bit_depth'))

    def given(self) -> dict[str, Any]:
        """Return those that are set, as keywords of a dataset."""
        return {name: value for name, value in asdict(self).items() if value}

    def updated(self, other: 'ImageOptions') -> 'ImageOptions':
        return replace(self, **other.given())


AS_LABELLED = ImageOptions()
