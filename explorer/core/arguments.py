"""Kernel arguments as plain data. Whoever runs the Plan turns them into real ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import ml_dtypes  # noqa: F401 (it teaches NumPy the name "bfloat16")
import numpy as np

WORKSPACE = "workspace"
PERSISTENT = "persistent"


@dataclass(frozen=True)
class Scalar:
    value: float
    dtype: str = "int32"

    def to_bytes(self) -> bytes:
        return np.array(self.value, self.dtype).tobytes()


@dataclass(frozen=True)
class Struct:
    """A C struct passed by value. The fields are in the order of its declaration."""

    fields: tuple[tuple[str, "Field"], ...]

    @property
    def has_pointers(self) -> bool:
        return any(
            isinstance(each, Pointer) or (isinstance(each, Struct) and each.has_pointers)
            for _, each in self.fields
        )

    def to_bytes(self, address: Callable[["Pointer"], int] = lambda _: 0) -> bytes:
        return self._record(address).tobytes()

    def _record(self, address: Callable[["Pointer"], int]) -> np.ndarray:
        def value(field: Field) -> np.ndarray:
            if isinstance(field, Struct):
                return field._record(address)
            return (
                np.array(address(field), np.uint64)
                if isinstance(field, Pointer)
                else np.array(field.value, field.dtype)
            )

        values = {name: value(field) for name, field in self.fields}
        record = np.zeros((), np.dtype([(name, each.dtype) for name, each in values.items()], align=True))
        for name, each in values.items():
            record[name] = each
        return record


@dataclass(frozen=True)
class Pointer:
    """A place in a tensor, in WORKSPACE or in PERSISTENT. `Pointer(None)` is the null pointer."""

    buffer: str | None
    offset: int = 0  # bytes


@dataclass(frozen=True)
class Texture:
    """A pitch-2D texture of four-element texels; a fetch returns a float4 for either dtype."""

    base: Pointer
    dtype: str
    width: int  # texels
    height: int
    pitch_bytes: int


@dataclass(frozen=True)
class TensorMap:
    """A TMA map, passed by value. Axes are innermost first; what lies outside reads as zero.

    With `corners` it is in im2col mode. Its box is then (channels, pixels), and it walks the pixels between the
    two corners by its `element_steps`, on into the next row and image.
    """

    base: Pointer
    element_bytes: int
    shape: tuple[int, ...]
    stride_bytes: tuple[int, ...]  # of every axis but the first
    box: tuple[int, ...]
    element_steps: tuple[int, ...]
    swizzle: int = 0  # bytes of a row within which 16-byte chunks change places: 0, 32, 64 or 128
    # Offsets from the image's first pixel and from its last, width first.
    corners: tuple[tuple[int, ...], tuple[int, ...]] | None = None


@dataclass(frozen=True, kw_only=True)
class TypedTensorMap(TensorMap):
    """One that knows what its elements are, which reductions and padding with NaN need."""

    element_type: str  # as PTX names it
    pads_with_nan: bool = False


@dataclass(frozen=True)
class Descriptor:
    """Triton's tensor descriptor. Its compiler decides which arguments that becomes. Axes are outermost first."""

    base: Pointer
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    pads_with_nan: bool
    rounds_to_tf32: bool | None  # None in a version of Triton that has no such flag


Field = Scalar | Struct | Pointer
Argument = Field | Texture | TensorMap


_int32 = lru_cache(maxsize=4096, typed=True)(Scalar)  # the plans of a search share most of their numbers


def struct_of(**fields: float | Scalar) -> Struct:
    """A Python int becomes an `int` field and a Python float a `float` field."""

    def scalar(value: float | Scalar) -> Scalar:
        if isinstance(value, Scalar):
            return value
        return Scalar(value, "float32") if isinstance(value, float) else _int32(value)

    return Struct(tuple((name, scalar(value)) for name, value in fields.items()))
