"""The Config subclass that is made for each user's kernel, with one field per knob."""

import dataclasses
import itertools
import keyword
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from explorer import checks
from explorer.core.config import Config, Space
from explorer.core.knobs import knob
from explorer.core.plan import Plan
from explorer.core.workload import Workload
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.hardware.device import Device

if TYPE_CHECKING:
    from explorer.algorithms.user.kernel import Kernel

MOST_VALUES = 4096  # of one knob
_MOST_TRIES = 20_000  # in the search for a legal default


@dataclasses.dataclass(frozen=True, repr=False)
class KernelConfig(Config):
    owner: ClassVar["Kernel"]

    @classmethod
    def refusal(cls, problem: Any, device: Device) -> str | None:
        if problem is not cls.owner:
            return "This config belongs to another Kernel, or to an earlier run of its cell. Use kernel.config()."
        if not device.capability:
            return f"{device.name} does not run CUDA kernels."
        return problem._launch.refusal(device)

    def resolve(self, problem: "Kernel", device: Device) -> Self:
        """The first legal combination: of an autotuner's configs, then in the order in which values were listed."""
        free = {knob.name: knob.choices for knob in self.knobs() if self.value_of(knob.name) is None}
        listed = (tuple(point[name] for name in free) for point in self.listed_points(problem))
        combinations = itertools.chain(listed, itertools.product(*free.values()))
        for values in itertools.islice(combinations, _MOST_TRIES if free else 0):
            candidate = self.changed(**dict(zip(free, values, strict=True)))
            try:
                stage = candidate.plan(problem, device).main_stage
            except IllegalConfigError:
                continue
            if stage.threads <= device.threads_per_block and stage.shared_bytes <= device.shared_per_block:
                return candidate
        return self.changed(**{name: choices[0] for name, choices in free.items()})

    def plan(self, problem: "Kernel", device: Device) -> Plan:
        return problem._plan(self.as_dict())

    @classmethod
    def workload(cls, problem: "Kernel") -> Workload:
        return problem._workload

    @classmethod
    def search_space(cls, problem: Any, device: Device) -> Space:
        return {knob.name: knob.choices for knob in cls().knobs()}

    def listed_points(self, problem: "Kernel") -> list[dict[str, Any]]:
        given = {name: value for name, value in self.as_dict().items() if value is not None}
        listed = list(self.owner._launch.listed)
        return [point for point in listed if given.items() <= point.items()] or listed

    def shared_memory_knobs(self) -> tuple[str, ...]:
        return self.owner._launch.shared_memory_knobs

    def __reduce__(self) -> tuple[Any, ...]:
        """By way of its Kernel. A class pickled by value is overwritten when it is unpickled where it came from."""
        return _config_of, (self.owner, self.as_dict())

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy must still belong to the same Kernel

    def __repr__(self) -> str:
        given = [f"{name}={value!r}" for name, value in self.as_dict().items() if value is not None]
        return f"kernel.config({', '.join(given)})"


def _config_of(kernel: "Kernel", values: dict[str, Any]) -> KernelConfig:
    return kernel.algorithm(**values)


def checked_knobs(given: Any) -> dict[str, tuple[Any, ...]]:
    check_knob_names(given)
    return {name: _choices(name, values) for name, values in given.items()}


def check_knob_names(given: object) -> None:
    if not isinstance(given, Mapping):
        checks.refuse("knobs", given, 'a dict of values to try, such as {"TILE": [16, 32]}')
    for name in given:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
            checks.refuse("knobs", name, "a name that is valid in both C++ and Python")
        if hasattr(KernelConfig, name) or name in ("owner", "title", "problem_type", "self"):
            raise ExplorerError(f"A knob cannot be called {name!r}, which configs use. Try {name.upper()!r}.")


def config_class(
    kernel: "Kernel", knobs: dict[str, tuple[Any, ...]], helps: dict[str, str]
) -> type[KernelConfig]:
    fields = [
        (name, Any, knob(choices, helps[name], group="padding" if "pad" in name.lower() else "tiles"))
        for name, choices in knobs.items()
    ]
    shared = {"owner": kernel, "title": "Your kernel", "problem_type": type(kernel), "__module__": __name__}
    return dataclasses.make_dataclass(
        "Kernel", fields, bases=(KernelConfig,), namespace=shared, frozen=True, kw_only=True, repr=False
    )


def _choices(name: str, given: Any) -> tuple[Any, ...]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = [_plain(value) for value in itertools.islice(listed, MOST_VALUES + 1)]
    are_words = all(isinstance(value, str) and value.strip() and value.isprintable() for value in values)
    are_numbers = all(isinstance(value, int | float) and -(2**64) < value < 2**64 for value in values)
    if not 1 <= len(values) <= MOST_VALUES or not (are_words or are_numbers):
        checks.refuse(f"knobs[{name!r}]", given, f"1 to {MOST_VALUES:,} numbers, or as many pieces of C++")
    return tuple(dict.fromkeys(values))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
