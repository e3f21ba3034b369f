"""What every problem offers, whichever algorithm solves it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from explorer.core.knobs import Adjustable


@dataclass(frozen=True, repr=False)
class Problem(Adjustable, ABC):
    """It declares what is particular to it, so that nothing above the algorithms asks for its type."""

    noun: ClassVar[str] = "problem"
    vendor: ClassVar[str | None] = (
        None  # whose library it is held against: a key of `runtime.vendors.registry`
    )
    layouts: ClassVar[tuple[str, ...]] = ()  # what its `layout` field may ask of the input and the output
    comparisons: ClassVar[tuple[str, ...]] = ()  # the dashboard's comparing tabs, beyond "Compare GPUs"
    is_users_kernel: ClassVar[bool] = False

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

    def for_vendors(self) -> Self:
        """Without what makes no difference to the vendor's time: a library works in its own layout."""
        return self.for_checking()

    @property
    def brief(self) -> str:
        """For a row of a network's table."""
        return self.title

    @property
    def tied_sizes(self) -> tuple[str, ...]:
        """Fields that are equal and must stay so, for it to remain the same kind of problem."""
        return ()

    @property
    def weight_elements(self) -> int:
        """Of the operand that a network may hold as weights."""
        return 0

    @property
    def kept_bytes(self) -> int:
        """Of the inputs that a network keeps from call to call, as a KV cache."""
        return 0

    def network_forms(self, dtype: str, has_weights: bool) -> tuple["Problem", ...]:
        """What it runs as in a network of that type. A GPU gets the first that one of its algorithms takes."""
        return (self,)

    def batch_field(self, has_weights: bool) -> str:
        """The field that grows with a network's batch."""
        return "batch"
