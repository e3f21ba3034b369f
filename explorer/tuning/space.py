"""The points of a sweep: which knobs and problem fields vary, and over what."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer import checks
from explorer.core.config import Config
from explorer.core.knobs import Knob
from explorer.core.problem import Problem
from explorer.errors import ExplorerError, UnsupportedProblemError
from explorer.hardware.device import Device

MOST_POINTS = 100_000

Point = dict[str, Any]


@dataclass(frozen=True)
class Grid:
    problem: Problem
    config: Config  # supplies every knob that does not vary
    values: dict[str, tuple[Any, ...]]
    listed: tuple[Point, ...] = ()  # where not every combination is wanted

    def __len__(self) -> int:
        return len(self.listed) or math.prod(map(len, self.values.values()))

    def points(self) -> Iterator[Point]:
        """The problem's fields vary slowest, since each new problem needs a new reference output."""
        if self.listed:
            yield from self.listed
            return
        knobs = self.config.as_dict()
        order = sorted(self.values, key=lambda name: name in knobs)
        for combination in itertools.product(*(self.values[name] for name in order)):
            point = dict(zip(order, combination, strict=True))
            yield {name: point[name] for name in self.values}

    def at(self, point: Point) -> tuple[Problem, Config]:
        knobs = self.config.as_dict()
        fields = {name: value for name, value in point.items() if name not in knobs}
        config = self.config.changed(**{name: value for name, value in point.items() if name in knobs})
        return self.problem.changed(**fields) if fields else self.problem, config


def make_grid(problem: Problem, config: Config, device: Device, space: object = None) -> Grid:
    """`space` maps names to values, or lists names whose usual values are wanted. None is the algorithm's own."""
    config.check_solves(problem)
    if space is None:
        if reason := config.refusal(problem, device):
            raise UnsupportedProblemError(reason)
        automatic = type(config)()
        space = {
            name: values
            for name, values in config.own_search_space(problem, device).items()
            if config.value_of(name) == automatic.value_of(name)  # a knob that the user set stays put
        }
        if rows := dict.fromkeys(
            tuple(point[name] for name in space) for point in config.listed_points(problem)
        ):
            values = {
                name: tuple(each for each in its if any(row[index] == each for row in rows))
                for index, (name, its) in enumerate(space.items())
            }
            return Grid(problem, config, values, tuple(dict(zip(space, row, strict=True)) for row in rows))
    elif isinstance(space, str):
        space = {space: None}
    elif isinstance(space, list | tuple) and all(isinstance(name, str) for name in space):
        space = dict.fromkeys(space)
    if not isinstance(space, Mapping):
        checks.refuse("space", space, 'a dict such as {"stages": [2, 3, 4]}, or a list of names')

    knobs = {knob.name: knob for knob in (*problem.knobs(), *config.knobs())}
    names = [*knobs, *(() if problem.is_users_kernel else problem.as_dict())]
    given = {
        name if name in names else checks.name("space", name, names): values for name, values in space.items()
    }
    listed = {name: _listed(name, values, knobs.get(name)) for name, values in given.items()}
    size = math.prod(map(len, listed.values()))
    if size > MOST_POINTS:
        shape = " × ".join(f"{len(values):,} {name}" for name, values in listed.items())
        raise ExplorerError(f"The space has {size:,} points ({shape}), and the limit is {MOST_POINTS:,}.")
    return Grid(
        problem,
        config,
        {
            name: tuple(dict.fromkeys(_canonical(name, value, knobs.get(name)) for value in values))
            for name, values in listed.items()
        },
    )


def _listed(name: str, values: Any, knob: Knob | None) -> Any:
    """Something with a length. A huge range is not spelled out, and an endless iterator is cut off."""
    if values is None and knob:
        return knob.choices
    if isinstance(values, np.ndarray) and values.ndim == 0:
        values = values.item()
    if isinstance(values, str) or (values is not None and not isinstance(values, Iterable)):
        return [values]
    if isinstance(values, range):
        values = values[: 2**62]
    elif values is not None and not isinstance(values, Sized):
        values = list(itertools.islice(values, MOST_POINTS + 1))
    if values is None or len(values) == 0:
        checks.refuse(f"space[{name!r}]", values, "one or more values")
    return values


def _canonical(name: str, value: Any, knob: Knob | None) -> Any:
    """A value that the knob refuses is kept, to become an illegal row with its reason."""
    value = _plain(name, value)
    try:
        return knob.canonical(value) if knob and value is not None else value
    except ExplorerError:
        spellings = (choice for choice in (knob.choices if knob else ()) if isinstance(choice, str))
        return next((choice for choice in spellings if choice.casefold() == str(value).casefold()), value)


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(_plain(name, item) for item in value)
    if not isinstance(value, int | float | str | None) or (
        isinstance(value, float) and not math.isfinite(value)
    ):
        checks.refuse(f"space[{name!r}]", value, "a finite number, a name, a flag or a tuple of those")
    return int(value) if isinstance(value, float) and value.is_integer() else value
