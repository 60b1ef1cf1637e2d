"""The sizes that define a variant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..utils.errors import InputError, positive_ints

STAGES = 4


@dataclass(frozen=True)
class Arch:
    stem_widths: tuple[int, ...]
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    expansion: tuple[float, ...]
    heads: tuple[int, ...]

    @classmethod
    def of(
        cls,
        stem_widths: Sequence[int],
        widths: Sequence[int],
        depths: Sequence[int],
        expansion: float | Sequence[float],
        heads: Sequence[int] = (1, 2, 4, 8),
    ) -> 'Arch':
        """Return the checked sizes. A single `expansion` applies to all four stages."""
        ratios = (expansion,) * STAGES if not isinstance(expansion, Sequence) else tuple(expansion)
        if len(ratios) != STAGES or not all(type(r) in (int, float) and r >= 1 for r in ratios):
            raise InputError(
                f'expansion must be a number >= 1, or four of them, not {expansion!r}.'
            )
        arch = cls(
            positive_ints('stem_widths', stem_widths, 3),
            positive_ints('widths', widths, STAGES),
            positive_ints('depths', depths, STAGES),
            ratios,
            positive_ints('heads', heads, STAGES),
        )
        if any(width % count for width, count in zip(widths, heads, strict=True)):
            raise InputError(f'widths {arch.widths} must be multiples of heads {arch.heads}.')
        return arch

    def hidden_width(self, stage: int) -> int:
        return int(self.widths[stage] * self.expansion[stage])


def resolve_arch(arch: str | Mapping[str, Any], variants: Mapping[str, Arch]) -> Arch:
    required = {'stem_widths', 'widths', 'depths', 'expansion'}
    if isinstance(arch, str) and arch.lower() in variants:
        return variants[arch.lower()]
    if isinstance(arch, Mapping) and required <= set(arch) <= required | {'heads'}:
        return Arch.of(**arch)
    raise InputError(
        f'arch must be one of {", ".join(map(repr, variants))}, or a dict of stem_widths, widths, '
        f'depths, expansion and optionally heads, not {arch!r}.'
    )
