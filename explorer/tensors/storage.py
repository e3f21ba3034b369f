"""How a logical array lies in a flat buffer."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

Shape = tuple[int, ...]
Array = Any  # a NumPy or a CuPy array


class Storage(Protocol):
    """Hashable. `store` and `load` take NumPy or CuPy arrays and return the same kind."""

    def elements(self, shape: Shape) -> int: ...

    def store(self, array: Array) -> Array:
        """The flat buffer that holds `array`, with zeros wherever no element lies."""

    def load(self, flat: Array, shape: Shape) -> Array: ...


@dataclass(frozen=True)
class RowMajor:
    def elements(self, shape: Shape) -> int:
        return math.prod(shape)

    def store(self, array: Array) -> Array:
        return array.ravel()

    def load(self, flat: Array, shape: Shape) -> Array:
        return flat.reshape(shape)
