"""Limits that keep a wrong file from using up the memory. Environment variables set them."""

import os
from typing import NamedTuple

from ..utils.errors import InputError


class Limit(NamedTuple):
    variable: str
    default: float
    unit: str

    def check(self, name: object, millions: float) -> None:
        text = os.environ.get(self.variable)
        try:
            limit = self.default if text is None else float(text)
        except ValueError:
            raise InputError(f'{self.variable} must be a number, not {text!r}.') from None
        if millions > limit:
            raise InputError(
                f'{name} has {millions:.4g} {self.unit}, over the limit of {limit:g}. '
                f'If that size is right, raise the environment variable {self.variable}.'
            )


JSON_SIZE = Limit('MMEVIT_MAX_JSON_MB', 4000, 'MB')
IMAGE_SIZE = Limit('MMEVIT_MAX_MEGAPIXELS', 500, 'megapixels')
TEXT_SIZE = Limit('MMEVIT_MAX_TEXT_MB', 50, 'MB')  # of one XML, YAML or text file
