"""What a Kernel needs from its source, whichever language that is in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from explorer.algorithms.user.binding import Binding
from explorer.algorithms.user.rules import Rule
from explorer.core.plan import Stage, Work


class Launch(ABC):
    """Made from the Kernel's own arguments, by name."""

    name: str
    choices: dict[str, tuple[Any, ...]]  # of each knob
    listed: tuple[dict[str, Any], ...] = ()  # the configs to try, where that is not every combination
    binding: Binding
    values: dict[str, Any]  # what the user's functions may ask for, besides the knobs
    derived: tuple[str, ...] = ()  # and more that may follow from those
    kept: dict[str, Any]  # private copies of some of the Kernel's arguments, for `changed`
    notes: tuple[str, ...] = ()

    @abstractmethod
    def role(self, knob: str) -> str:
        """A sentence for its control."""

    @property
    @abstractmethod
    def shared_memory_knobs(self) -> tuple[str, ...]: ...

    @abstractmethod
    def facts(self, legal: Rule, has_reference: bool) -> object:
        """Whose `repr` tells two kernels apart. Stored sweeps hold a digest of it."""

    def named_values(self, knobs: Mapping[str, Any]) -> dict[str, Any]:
        return {**self.values, **knobs}

    @abstractmethod
    def stage(self, name: str, knobs: Mapping[str, Any], work: Work) -> Stage: ...
