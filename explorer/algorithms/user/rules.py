"""The user's callables. Each is given, by name, the knobs and arguments that it asks for."""

import inspect
import math
import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from explorer.algorithms.user.torch_tensors import is_torch_tensor
from explorer.core.array import Array
from explorer.core.plan import Dim3
from explorer.errors import ExplorerError, IllegalConfigError


class Rule:
    """A fixed value, or a function of some of the names in `known`."""

    def __init__(self, field: str, given: Any, known: Collection[str]) -> None:
        self.field = field
        self.given = given
        self.names = _asked_for(field, given, known) if callable(given) else ()

    def __call__(self, values: Mapping[str, Any]) -> Any:
        if not callable(self.given):
            return self.given
        try:
            return self.given(**{name: values[name] for name in self.names})
        except Exception as error:
            message = f"{self.field}{self.at(values)} raised {type(error).__name__}: {error}"
            raise IllegalConfigError(message, self.names) from error

    @property
    def code(self) -> str:
        """Changes when the rule is edited, and is the same in every process."""
        code = getattr(self.given, "__code__", None)
        if code is None:
            return type(self.given).__name__ if callable(self.given) else repr(self.given)
        literals = [value for value in code.co_consts if isinstance(value, numbers.Real | str | tuple)]
        return repr((code.co_code, literals, code.co_names, self.names))

    def at(self, values: Mapping[str, Any]) -> str:
        """The call as text, with arrays by name alone."""
        shown = (name if _is_bulky(values[name]) else f"{name}={values[name]!r}" for name in self.names)
        return f"({', '.join(shown)})" if self.names else ""

    def dimensions(self, values: Mapping[str, Any], *, round_up: bool) -> Dim3:
        result = self(values)
        sizes = list(result) if isinstance(result, tuple | list) or np.ndim(result) == 1 else [result]
        sizes = [size.item() if getattr(size, "shape", None) in ((), (1,)) else size for size in sizes]
        is_sound = all(_is_size(size, 1e-9) and (round_up or size == int(size)) for size in sizes)
        if not is_sound or not 1 <= len(sizes) <= 3:
            wanted = "numbers" if round_up else "whole numbers"
            raise self._refusal(values, result, f"one to three {wanted} above 0")
        x, y, z = (*map(math.ceil, sizes), 1, 1)[:3]
        return x, y, z

    def count(self, values: Mapping[str, Any]) -> int:
        result = self(values)
        if not _is_size(result, 0):
            raise self._refusal(values, result, "a number, 0 or more")
        return math.ceil(result)

    def _refusal(self, values: Mapping[str, Any], result: object, wanted: str) -> IllegalConfigError:
        message = f"{self.field}{self.at(values)} is {result!r:.80}, but it must be {wanted}."
        return IllegalConfigError(message, self.names)


def _is_bulky(value: Any) -> bool:
    return isinstance(value, np.ndarray | Array | dict) or is_torch_tensor(value)


def _is_size(value: Any, least: float) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and least <= float(value) < 2**63


def _asked_for(field: str, function: Any, known: Collection[str]) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise ExplorerError(f"{field} must name what it needs, as in `lambda x: ...`.") from None
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return tuple(known)
    for parameter in parameters:
        is_passable = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if parameter.default is parameter.empty and not (is_passable and parameter.name in known):
            raise ExplorerError(
                f"{field} asks for {parameter.name!r}. It can ask by name for: {', '.join(known)}."
            )
    return tuple(parameter.name for parameter in parameters if parameter.name in known)
