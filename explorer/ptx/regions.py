"""The stretches of memory that a launch can reach, and their places in the user's own words."""

import math
import mmap
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from explorer.ptx.syntax import Variable

POISON = 0xA5  # what shared memory holds before it is written
_PAGE_BYTES, _PAGES_AT_A_TIME = 4096, 64


@dataclass(eq=False)
class Buffer:
    """An argument or a variable in global memory. Read-only `data` is copied when it is first written."""

    name: str
    data: np.ndarray  # flat, of uint8
    element_bytes: int = 1
    shape: tuple[int, ...] = ()
    is_output: bool = True  # races are looked for only where writes are expected
    was_written: bool = False
    space: str = "global"
    # The elements at some flat indices. With it, `data` gives only the size, and a page is made when it is touched.
    maker: Callable[[np.ndarray], np.ndarray] | None = None
    _is_made: np.ndarray | None = None  # by page

    def for_a_run(self) -> "Buffer":
        """A copy that can be written without changing this one."""
        if self.maker is None:
            data = self.data.view()
            data.flags.writeable = False
            return replace(self, data=data, was_written=False)
        pages = -(-len(self.data) // _PAGE_BYTES)
        # Not np.zeros, which asks for huge pages, so that one touch would take 2 MiB.
        data = np.frombuffer(mmap.mmap(-1, pages * _PAGE_BYTES), np.uint8, len(self.data))
        return replace(self, data=data, was_written=False, _is_made=np.zeros(pages, bool))

    def make(self, offsets: np.ndarray | None = None) -> np.ndarray:
        """`data`, with the pages that hold these bytes made, or else all."""
        if self.maker and self._is_made is not None:
            pages = np.arange(len(self._is_made)) if offsets is None else offsets // _PAGE_BYTES
            pages, elements = (
                np.unique(pages[~self._is_made[pages]]),
                self.data.view(f"u{self.element_bytes}"),
            )
            self._is_made[pages], per_page = True, _PAGE_BYTES // self.element_bytes
            for first in range(0, len(pages), _PAGES_AT_A_TIME):
                indices = pages[first : first + _PAGES_AT_A_TIME, None] * per_page + np.arange(per_page)
                indices = indices[indices < len(elements)]
                elements[indices] = self.maker(indices).view(elements.dtype)
        return self.data

    def holds(self, offsets: np.ndarray, size: int) -> np.ndarray:
        return (offsets >= 0) & (offsets <= len(self.data) - size)

    def name_at(self, offset: int) -> str:
        return self.name

    def element_at(self, offset: int, size: int) -> int:
        return self.element_bytes

    def place(self, offset: int, size: int) -> str:
        return _indexed(self.name, offset // self.element_bytes, self.shape, ", ")

    def extent(self, offset: int, size: int) -> str:
        return _extent(self.name, self.shape or (len(self.data) // self.element_bytes,))


@dataclass(eq=False)
class Private:
    """Shared memory, of which each block has a copy, or local memory, of which each thread has one."""

    space: str
    arrays: list[tuple[str, int, int]]  # name, start and size
    copies: int
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # as declared
    is_the_compilers: bool = False  # the source has no arrays in it, and no say in its barriers
    stride: int = 0
    data: np.ndarray = field(init=False)
    _is_inside: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.stride = (max((start + size for _, start, size in self.arrays), default=0) // 32 + 2) * 32
        self.data = np.full(self.copies * self.stride, POISON, np.uint8)
        self._is_inside = np.zeros(self.stride, bool)
        for _, start, size in self.arrays:
            self._is_inside[start : start + size] = True

    def holds(self, offsets: np.ndarray, size: int) -> np.ndarray:
        inside = self._is_inside
        return (
            inside.take(offsets, mode="clip")
            & inside.take(offsets + (size - 1), mode="clip")
            & (offsets >= 0)
        )

    def name_at(self, offset: int) -> str:
        return self._nearest(offset)[0]

    def element_at(self, offset: int, size: int) -> int:
        """Where the declaration is not known, an index counts in elements of the access's size."""
        shape = self._shape(offset)
        return size if shape is None else self._nearest(offset)[2] // math.prod(shape)

    def place(self, offset: int, size: int) -> str:
        (name, start, _), shape = self._nearest(offset), self._shape(offset)
        if self.space != "shared" or self.is_the_compilers:
            return f"byte {offset - start} of {name}"
        if shape is None and size > 8:  # a vector, of elements of some unknown size
            return f"(char*){name} + {offset - start}"
        index = (offset - start) // self.element_at(offset, size)
        return name if shape == () and not index else _indexed(name, index, shape or (), "][")

    def extent(self, offset: int, size: int) -> str:
        name, _, length = self._nearest(offset)
        if not length:
            return f"the launch gives it no {self.space} memory there"
        if self.space != "shared" or self.is_the_compilers:
            return f"that has {length:,} bytes"
        shape = self._shape(offset)
        return _extent(name, shape) if shape else f"`{name}` has {length:,} bytes"

    def _shape(self, offset: int) -> tuple[int, ...] | None:
        name, _, length = self._nearest(offset)
        shape = self.shapes.get(name)
        return shape if shape is not None and length and length % math.prod(shape) == 0 else None

    def _nearest(self, offset: int) -> tuple[str, int, int]:
        def distance(array: tuple[str, int, int]) -> int:
            return max(array[1] - offset, offset - array[1] - array[2] + 1, 0)

        return min(self.arrays, key=distance, default=(f"{self.space} memory", 0, 0))


Region = Buffer | Private


def _indexed(name: str, index: int, shape: tuple[int, ...], separator: str) -> str:
    """Past either end, it is the first index that oversteps."""
    inner: list[int] = []
    for extent in shape[:0:-1]:
        index, rest = divmod(index, max(1, extent))
        inner.insert(0, rest)
    return f"{name}[{separator.join(map(str, (index, *inner)))}]"


def _extent(name: str, shape: tuple[int, ...]) -> str:
    return f"`{name}` has {' × '.join(f'{each:,}' for each in shape)} element{'' if shape == (1,) else 's'}"


def source_name(variable: Variable) -> str:
    """`tile` for _ZZ9transposePKfPfiE4tile: the last of a mangled name's parts, each of which follows its length."""
    name = variable.name.partition("#")[0]
    if name.startswith("_Z"):
        for found in re.finditer(r"(?=(\d+)([A-Za-z_]\w*))", name):
            length, rest = int(found[1]), found[2]
            if length <= len(rest) and re.fullmatch(r"E?(_\d+)?", rest[length:]):
                return rest[:length]
    return name
