"""MegEngine's workspace bundle: several scratch buffers in one allocation that may start at any address."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from explorer import checks
from explorer.units import round_up

_LARGEST = 2**256  # sizes are exact at any scale; whether they fit is for whoever allocates


@dataclass(frozen=True)
class Bundle:
    sizes: Sequence[int]  # bytes, before rounding; an empty part keeps its index
    alignment: int = 512

    def __post_init__(self) -> None:
        sizes = tuple(checks.integer("sizes", size, 0, _LARGEST) for size in self.sizes)
        object.__setattr__(self, "sizes", sizes)
        object.__setattr__(self, "alignment", checks.integer("alignment", self.alignment))

    @property
    def total_bytes(self) -> int:
        """One more `alignment` than the parts need, to leave room for aligning the base."""
        parts = sum(self._rounded_sizes())
        return parts + self.alignment if parts else 0

    def offsets(self, base: int = 0) -> tuple[int, ...]:
        """Where each part starts, counted from the address `base`."""
        first = round_up(base, self.alignment) - base
        return tuple(accumulate(self._rounded_sizes(), initial=first))[:-1]

    def _rounded_sizes(self) -> list[int]:
        return [round_up(size, self.alignment) for size in self.sizes]
