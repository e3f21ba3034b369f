"""Views with any shape and signed strides. Strides count elements here, where NumPy's count bytes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from explorer.tensors.storage import Array, Shape

NAMED_STRIDES = ("contiguous", "transposed", "sliced", "broadcast", "padded rows", "reversed")
ROW_PADDING = 3  # elements; odd, so that the rows also lose their alignment


@dataclass(frozen=True)
class Strided:
    shape: Shape
    strides: tuple[int, ...]

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> list[tuple[int, int]]:
        """(length, stride) of each axis that is ever stepped along."""
        return [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] != 1]

    @property
    def span(self) -> int:
        """Elements from the lowest address touched to the highest."""
        return 1 + sum((length - 1) * abs(stride) for length, stride in self.axes) if self.count else 0

    @property
    def distinct(self) -> int:
        """Elements with an address of their own. Where axes overlap, this is an upper bound."""
        return min(self.span, math.prod(length for length, stride in self.axes if stride))

    @property
    def origin(self) -> int:
        """Where element (0, 0, ...) lies within the span. Reversed axes run downwards from it."""
        return sum((length - 1) * -stride for length, stride in self.axes if stride < 0)

    @property
    def is_contiguous(self) -> bool:
        return self.count > 0 and self.same_as(dense(self.shape))

    def same_as(self, other: "Strided") -> bool:
        return self.shape == other.shape and self.axes == other.axes

    def offset(self, index: int) -> int:
        """From the origin to the element that comes `index`-th in row-major order."""
        offset = 0
        for length, stride in reversed(self.axes):
            index, position = divmod(index, length)
            offset += position * stride
        return offset

    def broadcast_to(self, shape: Shape) -> "Strided":
        own = [0 if length == 1 else stride for length, stride in zip(self.shape, self.strides, strict=True)]
        return Strided(shape, (0,) * (len(shape) - len(own)) + tuple(own))


def dense(shape: Shape) -> Strided:
    return Strided(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))


def named_view(name: str, shape: Shape) -> Strided:
    strides = dense(shape).strides
    if name == "transposed" and len(shape) > 1:  # the last two axes
        strides = (*strides[:-2], 1, shape[-2])
    elif name == "sliced":  # every second element of each row
        strides = tuple(2 * stride for stride in strides)
    elif name == "broadcast":  # one slice, repeated along the first axis
        strides = (0, *strides[1:])
    elif name == "padded rows":
        strides = dense((*shape[:-1], shape[-1] + ROW_PADDING)).strides
    elif name == "reversed":  # the first axis
        strides = (-strides[0], *strides[1:])
    return Strided(shape, strides)


def broadcast_shape(shapes: Sequence[Shape]) -> Shape | None:
    """As in NumPy, but for any size; None if they do not broadcast."""
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    lengths = [set(column) - {1} or {1} for column in columns]
    return None if any(len(found) > 1 for found in lengths) else tuple(min(found) for found in lengths)


def merge_axes(views: Sequence[Strided]) -> list[Strided]:
    """Views of one shape, with the fewest axes that visit the same addresses in the same order."""
    merged: list[tuple[int, tuple[int, ...]]] = []
    for axis, length in enumerate(views[0].shape):
        strides = tuple(view.strides[axis] for view in views)
        if length == 1:
            continue
        if merged and merged[-1][1] == tuple(length * stride for stride in strides):
            length *= merged.pop()[0]
        merged.append((length, strides))
    merged = merged or [(1, (1,) * len(views))]
    shape = tuple(length for length, _ in merged)
    return [Strided(shape, tuple(strides[index] for _, strides in merged)) for index in range(len(views))]


@dataclass(frozen=True)
class StridedStorage:
    """The buffer is the view's span. Elements that share an address must be equal."""

    strides: tuple[int, ...]

    def elements(self, shape: Shape) -> int:
        return Strided(shape, self.strides).span

    def store(self, array: Array) -> Array:
        flat = _library(array).zeros(self.elements(array.shape), array.dtype)
        once = tuple(slice(None) if stride else slice(1) for stride in self.strides)
        self.load(flat, array[once].shape)[...] = array[once]
        return flat

    def load(self, flat: Array, shape: Shape) -> Array:
        steps = tuple(abs(stride) * flat.itemsize for stride in self.strides)
        upwards = _library(flat).lib.stride_tricks.as_strided(flat, shape, steps)
        return upwards[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in self.strides)]


def _library(array: Array) -> Array:
    return import_module("cupy" if hasattr(array, "__cuda_array_interface__") else "numpy")
