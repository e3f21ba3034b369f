"""A Triton kernel's knobs: those that the user lists, and those of its autotuner's configs."""

import inspect
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

from explorer import checks
from explorer.algorithms.triton_kernels import internals
from explorer.algorithms.triton_kernels.arguments import for_rules, kept, plain
from explorer.algorithms.triton_kernels.function import TritonFunction
from explorer.algorithms.user.config import MOST_VALUES, check_knob_names
from explorer.errors import ExplorerError

OPTIONS = {
    "num_warps": "Warps in a block. They share one program's tile, so more of them need fewer registers each.",
    "num_stages": "Steps of a loop whose loads are in flight at once. Each needs its own shared memory.",
    "num_ctas": "Blocks in a cluster, which share one program's tile. It needs sm_90.",
    "maxnreg": "The most registers that a thread may have. What does not fit is spilled.",
}
_ALWAYS_SHOWN = ("num_warps", "num_stages")


@dataclass(frozen=True)
class TritonKnobs:
    """A config holds numbers and words. Any other value, such as `tl.float16` or None, goes by a label."""

    values: dict[str, dict[Any, Any]]  # for each knob, by label
    listed: tuple[dict[str, Any], ...]  # the labels of the autotuner's configs

    @classmethod
    def of(cls, given: object, function: TritonFunction, configs: list[Any]) -> Self:
        """A knob that the user lists takes those values instead, in each of the autotuner's configs."""
        check_knob_names(given)
        assert isinstance(given, Mapping)
        own = {name: _listed(name, values) for name, values in given.items()}
        rows = _completed([config.all_kwargs() for config in configs], function)
        values = {name: _in_order([row[name] for row in rows]) for name in (rows[0] if rows else ())} | own
        check_knob_names(values)
        for name in values:
            if name not in function.parameters and name not in internals.option_defaults():
                known = dict.fromkeys([*internals.constexpr_names(function.jitted), *OPTIONS])
                raise ExplorerError(f"{function.name} has no knob {name!r}. It has: {', '.join(known)}.")
        points = (
            {name: label_of(value) for name, value in (row | dict(zip(own, chosen, strict=True))).items()}
            for row in rows
            for chosen in itertools.product(*own.values())
        )
        listed = {tuple(point.items()): point for point in itertools.islice(points, MOST_VALUES + 1)}
        if len(listed) > MOST_VALUES:
            raise ExplorerError(f"The autotuner's configs and the knobs make over {MOST_VALUES:,} configs.")
        labelled = {
            name: {label_of(value): kept(name, value) for value in its} for name, its in values.items()
        }
        return cls(labelled, tuple(listed.values()))

    @property
    def choices(self) -> dict[str, tuple[Any, ...]]:
        return {name: tuple(labels) for name, labels in self.values.items()}

    def meaning(self, labels: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.values[name][label] for name, label in labels.items()}


def label_of(value: Any) -> Any:
    """As Python source would spell it."""
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, int | float | str):
        return value
    if definition := internals.definition_of(for_rules(value)):
        return definition.function.__name__
    return repr(value).replace("triton.language.", "tl.")


def _listed(name: str, given: Any) -> list[Any]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    values = list(itertools.islice(given if is_several else [given], MOST_VALUES + 1))
    if not 1 <= len(values) <= MOST_VALUES:
        checks.refuse(f"knobs[{name!r}]", given, f"1 to {MOST_VALUES:,} values")
    return [plain(value) for value in values]


def _completed(rows: list[dict[str, Any]], function: TritonFunction) -> list[dict[str, Any]]:
    """Each with every name that any has, but for options that all leave at their defaults."""
    defaults = internals.option_defaults() | {
        name: each.default for name, each in function.parameters.items()
    }
    names = sorted(dict.fromkeys(name for row in rows for name in row), key=OPTIONS.__contains__)
    rows = [{name: plain(row.get(name, defaults.get(name))) for name in names} for row in rows]
    for name in names:
        if any(row[name] is inspect.Parameter.empty for row in rows):
            raise ExplorerError(f"Some of the autotuner's configs lack {name}, which has no default.")
        is_option = name not in function.parameters and name not in _ALWAYS_SHOWN
        if is_option and name in defaults and all(row[name] == defaults[name] for row in rows):
            for row in rows:
                del row[name]
    return rows


def _in_order(values: list[Any]) -> list[Any]:
    return sorted(values) if all(isinstance(value, int | float) for value in values) else values
