"""The named sizes of both networks: stem widths, stage widths C, depths, expansion r, heads."""

from typing import Annotated, NamedTuple

from ..utils.errors import check_choice
from ..utils.parameters import Flag
from .arch import Arch

VARIANTS = {
    'EViT': {  # Table 1
        'tiny': Arch.of((24, 20, 20), (48, 96, 192, 384), (2, 2, 2, 2), 3),
        'small': Arch.of((28, 24, 24), (56, 112, 224, 448), (2, 2, 6, 2), 3.5),
        'base': Arch.of((32, 28, 28), (64, 128, 256, 512), (3, 3, 8, 3), 3.5),
        'large': Arch.of((32, 32, 32), (64, 128, 256, 512), (4, 4, 10, 4), 4),
    },
    'EViT2024': {
        'tiny': Arch.of((28, 28, 28), (56, 112, 224, 448), (2, 4, 8, 2), 3),
        'small': Arch.of((32, 32, 32), (64, 128, 256, 512), (3, 5, 15, 3), 3),
        'base': Arch.of((32, 32, 32), (64, 128, 256, 512), (4, 8, 27, 4), 3.5, (2, 4, 8, 16)),
        'large': Arch.of((36, 36, 36), (72, 144, 288, 576), (4, 8, 30, 4), 4, (2, 4, 8, 16)),
    },
}


class Variant(NamedTuple):
    network: str
    arch: str

    @property
    def widths(self) -> tuple[int, ...]:
        return VARIANTS[self.network][self.arch].widths

    @property
    def name(self) -> str:
        return f'{self.network}-{self.arch.title()}'

    @property
    def relative_cost(self) -> float:
        """Its run time relative to EViT-Tiny's, if a block costs the same in every stage."""
        own, tiny = VARIANTS[self.network][self.arch], VARIANTS['EViT']['tiny']
        return sum(own.depths) * own.widths[0] / (sum(tiny.depths) * tiny.widths[0])


# The names that commands take: 'tiny' is the paper's network, and 'evit2024-tiny' the revision.
BY_NAME = {arch: Variant('EViT', arch) for arch in VARIANTS['EViT']} | {
    f'evit2024-{arch}': Variant('EViT2024', arch) for arch in VARIANTS['EViT2024']
}
VariantName = Annotated[str, Flag(type=str.lower, choices=tuple(BY_NAME), metavar='NAME')]


def variant_named(name: str) -> Variant:
    key = str(name).lower().removeprefix('evit-')
    check_choice('variant', key, BY_NAME)
    return BY_NAME[key]
