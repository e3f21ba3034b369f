"""What every problem offers, whichever algorithm solves it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from explorer.core.knobs import Adjustable


@dataclass(frozen=True, repr=False)
class Problem(Adjustable, ABC):
    @property
    @abstractmethod
    def operations(self) -> int:
        """Useful operations; a multiply-add counts as two."""

    @property
    @abstractmethod
    def minimum_bytes(self) -> int:
        """Every input read once and every output written once."""

    @property
    @abstractmethod
    def unit(self) -> str:
        """What throughput counts: "OP", "FLOP", or "B" where only moving bytes matters."""

    @property
    @abstractmethod
    def title(self) -> str:
        """One short line for people."""

    def for_checking(self) -> Self:
        """The same launches, with any numbers that would hide an error on random data set aside."""
        return self
