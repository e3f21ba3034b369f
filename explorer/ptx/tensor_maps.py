"""Tensor maps: which ones the driver would make, and where the pieces of a box lie in global and in shared memory.

TMA moves pieces of 16 bytes. A box arrives in shared memory row by row, each a run of the innermost axis.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from explorer.units import ceil_div

PIECE_BYTES = 16
MAP_BYTES = 128
_IM2COL_BITS = {3: 16, 4: 8, 5: 5}  # of a corner and of an offset, by the tensor's rank
# Both in the order in which `tensormap.replace` numbers them.
SWIZZLES = (0, 32, 64, 128)
ELEMENT_TYPES = (
    *("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"),
    *("b4x16", "b4x16_p64", "b6x16_p32"),
)
_ELEMENT_BYTES = (1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4)  # of the types that an H100 has
# A map in memory. The hardware's own layout is secret; the names are those of `tensormap.replace`.
RECORD = np.dtype(
    [
        *(
            ("global_address", "i8"),
            ("global_stride", "i8", 5),
            ("global_dim", "u4", 5),
            ("box_dim", "u4", 5),
        ),
        *(("element_stride", "u1", 5), ("rank", "u1"), ("elemtype", "u1"), ("swizzle_mode", "u1")),
        *(("interleave_layout", "u1"), ("fill_mode", "u1"), ("is_im2col", "u2"), ("corners", "i4", (2, 3))),
        ("mark", "u4"),
    ]
)
MARK = 0x7E450A9  # tells a map from other bytes


@dataclass(frozen=True, kw_only=True)
class MappedTensor:
    """A tensor map as an argument. Axes are innermost first."""

    buffer: str | None
    offset: int
    element_bytes: int
    shape: tuple[int, ...]
    stride_bytes: tuple[int, ...]  # of every axis but the first
    box: tuple[int, ...]  # for im2col, its channels and its pixels
    element_steps: tuple[int, ...]
    swizzle: int
    corners: tuple[tuple[int, ...], tuple[int, ...]] | None  # only for im2col
    element_type: str = ""  # left out, the unsigned integer of its size
    pads_with_nan: bool = False


class Box(NamedTuple):
    """For each copy, a row of pieces."""

    offsets: np.ndarray  # from the tensor's base
    lengths: np.ndarray  # the bytes of each that lie inside the tensor
    in_shared: np.ndarray  # from the box's start, before any swizzle; the same for every copy


def encoded(tensor: MappedTensor, address: int) -> bytes:
    """Only one that has no `refusals`."""
    record = np.zeros((), RECORD)
    record["global_address"], record["rank"], record["mark"] = address, len(tensor.shape) - 1, MARK
    record["elemtype"] = ELEMENT_TYPES.index(tensor.element_type or f"u{8 * tensor.element_bytes}")
    record["swizzle_mode"], record["fill_mode"] = SWIZZLES.index(tensor.swizzle), tensor.pads_with_nan
    record["global_stride"][: len(tensor.stride_bytes)] = tensor.stride_bytes
    record["global_dim"][: len(tensor.shape)] = [each % 2**32 for each in tensor.shape]
    record["box_dim"][: len(tensor.box)] = tensor.box
    record["element_stride"][: len(tensor.shape)] = tensor.element_steps
    if tensor.corners:
        record["is_im2col"], record["corners"][:, : len(tensor.shape) - 2] = True, tensor.corners
    return record.tobytes()


@lru_cache(maxsize=1024)
def decoded(content: bytes) -> MappedTensor | None:
    """Its `offset` is its address. None if it is no map, or one with a layout or a type that the tracer lacks."""
    if len(content) != MAP_BYTES:
        return None
    record = np.frombuffer(content, RECORD)[0]
    its = {name: record[name].tolist() for name in RECORD.names or ()}
    kind, swizzle, rank = its["elemtype"], its["swizzle_mode"], its["rank"] + 1
    if its["mark"] != MARK or its["interleave_layout"] or kind >= len(_ELEMENT_BYTES) or swizzle > 3:
        return None
    lower, upper = (tuple(each[: rank - 2]) for each in its["corners"])
    return MappedTensor(
        buffer="global memory",
        offset=its["global_address"],
        element_bytes=_ELEMENT_BYTES[kind],
        shape=tuple(each or 2**32 for each in its["global_dim"][:rank]),
        stride_bytes=tuple(its["global_stride"][: rank - 1]),
        box=tuple(its["box_dim"][: 2 if its["is_im2col"] else rank]),
        element_steps=tuple(its["element_stride"][:rank]),
        swizzle=SWIZZLES[swizzle],
        corners=(lower, upper) if its["is_im2col"] else None,
        element_type=ELEMENT_TYPES[kind],
        pads_with_nan=bool(its["fill_mode"]),
    )


def swizzled(addresses: np.ndarray, span: int, first_row: np.ndarray | int = 0) -> np.ndarray:
    """The pieces of each `span` bytes change places, by which row of 128 bytes they lie in."""
    return addresses ^ ((addresses >> 7) - first_row & span // PIECE_BYTES - 1) << 4 if span else addresses


def refusals(tensor: MappedTensor) -> Iterator[str]:
    """Why cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col would refuse it."""
    rank, is_im2col = len(tensor.shape), tensor.corners is not None
    if not (3 if is_im2col else 1) <= rank <= 5:
        yield f"it has {rank} axes, and may have {3 if is_im2col else 1} to 5"
    counts = {"stride_bytes": rank - 1, "box": 2 if is_im2col else rank, "element_steps": rank}
    for name, count in counts.items():
        if len(getattr(tensor, name)) != count:
            yield f"{name} is {getattr(tensor, name)}, and must have {count} numbers"
    if tensor.element_bytes not in (1, 2, 4, 8):
        yield f"its elements have {tensor.element_bytes} bytes"
    if tensor.buffer is None:
        yield "its base is a null pointer"
    if past := tensor.offset % PIECE_BYTES:
        yield f"its base is {past} bytes past a multiple of 16"
    if not all(1 <= each <= 2**32 for each in tensor.shape):
        yield f"its shape is {tensor.shape}, and each extent must be from 1 to 2³²"
    if any(each % PIECE_BYTES or not 0 <= each < 2**40 for each in tensor.stride_bytes):
        yield f"its strides are {tensor.stride_bytes} bytes, and each must be a multiple of 16 below 2⁴⁰"
    limits = (256, 1024) if is_im2col else (256,) * rank
    if not all(1 <= each <= most for each, most in zip(tensor.box, limits, strict=True)):
        yield f"its box is {tensor.box}, and must be from 1 to {limits}"
    if not all(1 <= each <= 8 for each in tensor.element_steps):
        yield f"its element steps are {tensor.element_steps}, and each must be from 1 to 8"
    if (row := tensor.box[0] * tensor.element_bytes) % PIECE_BYTES:
        yield f"a row of its box has {row} bytes, which is no multiple of 16"
    if tensor.swizzle not in SWIZZLES:
        yield f"its swizzle is {tensor.swizzle} bytes, and must be 0, 32, 64 or 128"
    if 0 < tensor.swizzle < row:
        yield f"a row of its box has {row} bytes, more than its swizzle of {tensor.swizzle}"
    if tensor.corners:
        most = 2 ** (_IM2COL_BITS[rank] - 1)
        if not all(len(its) == rank - 2 and -most <= min(its) <= max(its) < most for its in tensor.corners):
            yield f"its corners are {tensor.corners}, and each must have {rank - 2} numbers from {-most} to {most - 1}"
        if any(first > last for first, last in _bounds(tensor)):
            yield f"its corners {tensor.corners} leave no pixel between them"


def misuse(
    tensor: MappedTensor, start: np.ndarray, shifts: np.ndarray | None
) -> tuple[np.ndarray, str] | None:
    """The im2col copies that the hardware would refuse, or whose offsets it would cut short, and why."""
    if shifts is None:
        return None
    most = 2 ** _IM2COL_BITS[len(tensor.shape)] - 1
    if (is_bad := (shifts > most).any(axis=0)).any():
        return (
            is_bad,
            f"its im2col offsets {tuple(shifts[:, is_bad.argmax()].tolist())} must be at most {most}",
        )
    first, last = np.array(_bounds(tensor)).T[:, :, None]
    if (is_bad := ((start[1:-1] < first) | (start[1:-1] > last)).any(axis=0)).any():
        return is_bad, f"its first pixel must lie within the map's corners, which span {_bounds(tensor)}"
    return None


def box_at(tensor: MappedTensor, start: np.ndarray, shifts: np.ndarray | None) -> Box:
    """`start` has a row for each axis and a column for each copy, and so have the im2col offsets, `shifts`."""
    rows = _tile(tensor, start) if shifts is None else _column(tensor, start, shifts)
    offsets, is_inside = np.zeros((start.shape[1], 1), np.int64), np.ones((1, 1), bool)
    for places, extent, stride in zip(rows, tensor.shape[1:], tensor.stride_bytes, strict=True):
        offsets, is_inside = offsets + places * stride, is_inside & (places >= 0) & (places < extent)
    row_bytes = tensor.box[0] * tensor.element_bytes
    pieces = np.arange(0, row_bytes, PIECE_BYTES)
    along = start[0][:, None] * tensor.element_bytes + pieces
    lengths = np.clip(tensor.shape[0] * tensor.element_bytes - along, 0, PIECE_BYTES) * (along >= 0)
    return Box(
        (offsets[:, :, None] + along[:, None]).reshape(len(along), -1),
        (is_inside[:, :, None] * lengths[:, None]).reshape(len(along), -1),
        (np.arange(offsets.shape[1])[:, None] * max(row_bytes, tensor.swizzle) + pieces).reshape(-1),
    )


def as_loaded(tensor: MappedTensor, pieces: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A load can round to TF32, and pad with NaN in place of zero."""
    if tensor.element_type.startswith("tf32"):
        bits = pieces.view(np.uint32)
        rounded = bits + 0xFFF + (bits >> 13 & 1) >> 13 << 13
        pieces = np.where(np.isnan(bits.view(np.float32)), 0x7FFFE000, rounded).view(pieces.dtype)
    if tensor.pads_with_nan:
        pieces[:, None].view(np.uint16)[np.arange(0, PIECE_BYTES, 2) >= lengths[:, None]] = 0x7FF7
    return pieces


def _tile(tensor: MappedTensor, start: np.ndarray) -> list[np.ndarray]:
    """Each row's coordinate on every axis but the first."""
    steps = tensor.element_steps[1:]
    counts = [ceil_div(extent, step) for extent, step in zip(tensor.box[1:], steps, strict=True)]
    within = np.indices(counts[::-1]).reshape(len(counts), math.prod(counts))[::-1]
    return [
        first[:, None] + step * index for first, step, index in zip(start[1:], steps, within, strict=True)
    ]


def _column(tensor: MappedTensor, start: np.ndarray, shifts: np.ndarray) -> list[np.ndarray]:
    """The filter's corner walks between the map's corners, on into the next row and image. The offsets pick a tap."""
    moves, found = np.arange(tensor.box[1])[None], []
    for axis, (first, last) in enumerate(_bounds(tensor), 1):
        begin, step = start[axis][:, None], tensor.element_steps[axis]
        beyond = moves - ((last - begin) // step + 1)
        wraps, index = np.divmod(beyond, (last - first) // step + 1)
        found.append(
            np.where(beyond < 0, begin + moves * step, first + index * step) + shifts[axis - 1][:, None]
        )
        moves = np.where(beyond < 0, 0, wraps + 1)
    return [*found, start[-1][:, None] + moves * tensor.element_steps[-1]]


def _bounds(tensor: MappedTensor) -> list[tuple[int, int]]:
    """The first and the last place of the filter's corner, on each axis of the image."""
    assert tensor.corners
    return [
        (lower, extent - 1 + upper)
        for extent, lower, upper in zip(tensor.shape[1:-1], *tensor.corners, strict=True)
    ]
