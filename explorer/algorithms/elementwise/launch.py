"""What the direct and the tiled launch share: the host's half of kernels/elementwise_operands.cuh."""

from collections.abc import Iterable, Sequence

from explorer.algorithms.divider import divider_fields
from explorer.algorithms.elementwise.passes import Pass, Place
from explorer.core.access import Access
from explorer.core.arguments import Argument, Pointer, Struct, struct_of
from explorer.core.elementwise import OPERAND_NAMES
from explorer.core.elementwise_operands import MAX_AXES
from explorer.tensors.strides import Strided

_C_TYPES = {"float32": "float", "float16": "Half", "int32": "int", "bool": "uint8"}
LANES = range(32)


def loads_whole(place: Place, view: Strided, axis: int, vector: int, element_bytes: int) -> bool:
    """Whether every pack along the axis is adjacent, complete and aligned."""
    others = [stride for other, stride in enumerate(view.strides) if other != axis % len(view.shape)]
    starts = (place.pointer.offset // element_bytes, view.shape[axis], *others)
    return vector == 1 or (view.strides[axis] == 1 and all(start % vector == 0 for start in starts))


def operand_constants(one: Pass, vector: int, paths: Sequence[str]) -> dict[str, int | str]:
    return {
        "mode": one.mode.upper(),
        "element": _C_TYPES[one.dtype],
        "operands": len(one.reads),
        "rank": len(one.merged[0].shape),
        "vector": vector,
        **{f"{name}_path": path for name, path in zip(OPERAND_NAMES, (*paths, "FLAT", "FLAT"), strict=False)},
    }


def pointers(one: Pass) -> tuple[Argument, ...]:
    reads = [place.pointer for place in one.reads]
    return (one.writes.pointer, *reads, *[Pointer(None)] * (len(OPERAND_NAMES) - len(reads)))


def axes_and_strides(views: Sequence[Strided]) -> tuple[Struct, Struct]:
    """`views` are those of the operands, and last that of the output."""

    def by_axis(name: str, values: tuple[int, ...], fill: int) -> dict[str, int]:
        innermost_first = (*reversed(values), *[fill] * MAX_AXES)
        return {f"{name}_{axis}": innermost_first[axis] for axis in range(MAX_AXES)}

    strides: dict[str, int] = {}
    for index, name in enumerate(OPERAND_NAMES):
        strides |= by_axis(name, views[index].strides if index < len(views) - 1 else (), 0)
    strides |= by_axis("output", views[-1].strides, 0)
    return struct_of(**divider_fields(**by_axis("length", views[0].shape, 1))), struct_of(**strides)


def global_access(one: Pass, place: Place, offsets: Iterable[int | None], elements: int) -> Access:
    start, size, is_write = place.pointer.offset, one.element_bytes, place is one.writes
    addresses = tuple(None if offset is None else start + offset * size for offset in offsets)
    name = f"{'write' if is_write else 'read'} {place.name}"
    return Access(name, str(place.pointer.buffer), addresses, elements * size, is_write)


def requested_bytes(one: Pass, strides: Iterable[int]) -> float:
    """Asked of L2 in whole sectors, given each tensor's stride from one lane's element to the next."""
    bytes_per_element = (min(32, abs(stride) * one.element_bytes) or 1 for stride in strides)
    return one.count * sum(bytes_per_element)
