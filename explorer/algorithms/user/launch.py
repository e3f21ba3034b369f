"""What a Kernel needs from its source, whichever language that is in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from explorer.algorithms.user.binding import Binding
from explorer.algorithms.user.rules import Rule
from explorer.core.plan import Stage, Work
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.hardware.device import Device

_BLOCK_LIMITS = (1024, 1024, 64)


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

    def refusal(self, device: Device) -> str | None:
        """Why no config suits that GPU."""
        return None

    def named_values(self, knobs: Mapping[str, Any]) -> dict[str, Any]:
        return {**self.values, **knobs}

    @abstractmethod
    def stage(self, name: str, knobs: Mapping[str, Any], work: Work) -> Stage: ...


class RuledLaunch(Launch):
    """One by the user's own rules for its grid, block and shared memory."""

    def _read_rules(self, given: Mapping[str, Any]) -> None:
        if given["block"] is None:
            raise ExplorerError(
                f"{self.name} needs a block, such as block=256 or block=lambda TILE: (TILE, TILE)."
            )
        self._grid, self._block, self._shared_bytes = (
            Rule(field, given[field], [*self.choices, *self.values])
            for field in ("grid", "block", "shared_bytes")
        )

    @property
    def shared_memory_knobs(self) -> tuple[str, ...]:
        return tuple(name for name in self._shared_bytes.names if name in self.choices)

    def _rule_codes(self, legal: Rule) -> list[str]:
        return [rule.code for rule in (self._grid, self._block, self._shared_bytes, legal)]

    def _stage(self, name: str, knobs: Mapping[str, Any], work: Work, **fields: Any) -> Stage:
        values = self.named_values(knobs)
        block = self._block.dimensions(values, round_up=False)
        if any(size > limit for size, limit in zip(block, _BLOCK_LIMITS, strict=True)):
            message = f"block{self._block.at(values)} is {block}, and CUDA allows at most {_BLOCK_LIMITS}."
            raise IllegalConfigError(message, self._block.names)
        shared_bytes = self._shared_bytes.count(values)
        return Stage(
            name=name,
            grid=self._grid.dimensions(values, round_up=True),
            block=block,
            arguments=self.binding.arguments,
            shared=(("dynamic", shared_bytes),) if shared_bytes else (),
            work=work,
            **fields,
        )
