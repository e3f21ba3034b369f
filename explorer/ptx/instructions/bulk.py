"""TMA: cp.async.bulk, of plain bytes or of a tensor's box. The data moves at once, for all the copies together."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from explorer.ptx import streaming
from explorer.ptx.findings import Kind
from explorer.ptx.instructions.atomics import reduction
from explorer.ptx.instructions.signals import in_block
from explorer.ptx.instructions.table import builds
from explorer.ptx.mbarriers import MOST_COUNTED, Mbarrier
from explorer.ptx.syntax import Instruction, Stopped
from explorer.ptx.tensor_maps import PIECE_BYTES, MappedTensor, as_loaded, box_at, misuse, refusals, swizzled
from explorer.ptx.threads import Threads
from explorer.ptx.values import TYPES, Step, address_reader, elements, reader, types_of

_BOX_ALIGNMENT = 128  # in shared memory
_MODIFIERS = (
    "async bulk tensor 1d 2d 3d 4d 5d tile im2col global shared::cta shared::cluster bulk_group "
    "mbarrier::complete_tx::bytes multicast::cluster L2::cache_hint"
)
_REDUCTIONS = ("add", "min", "max", "and", "or", "xor", "inc", "dec")


class _Pieces(NamedTuple):
    lanes: np.ndarray  # that asked for each
    near: np.ndarray  # its address in shared memory: where a load puts it, and where a store takes it
    far: np.ndarray
    lengths: np.ndarray  # its bytes that exist at the far end
    tensor: MappedTensor | None = None


_Cutter = Callable[[Threads], Iterator[_Pieces]]


@builds("cp", taking="async bulk commit_group wait_group read")
def _commit_or_wait(instruction: Instruction) -> Step | None:
    if not instruction.has("bulk"):
        return None
    if instruction.has("commit_group"):
        return lambda threads: threads.bulk_stores.commit(threads)
    allowed = instruction.operands[0].value
    return lambda threads: threads.bulk_stores.wait(threads, allowed)


@builds("cp", taking=f"{_MODIFIERS} prefetch L2 reduce noftz {' '.join(_REDUCTIONS)}")
def _copy(instruction: Instruction) -> Step | None:
    if not instruction.has("bulk") or (instruction.has("reduce") and instruction.space != "global"):
        return None
    if instruction.has("prefetch"):
        return lambda threads: None
    target, source, *rest = instruction.operands
    is_store = instruction.space == "global"
    near, far = (source, target) if is_store else (target, source)
    size = None if instruction.has("tensor") else rest.pop(0)
    barrier = None if is_store else rest.pop(0)
    shifts = rest.pop(0) if instruction.has("im2col") else None
    cut = (
        _box_cutter(instruction, near, far, shifts)
        if size is None
        else _run_cutter(instruction, near, far, size)
    )
    if barrier is None:
        return lambda threads: _store(threads, instruction, cut)
    barriers = address_reader(barrier)
    receivers = reader(rest[0], "u16") if instruction.has("multicast::cluster") else None

    def load(threads: Threads) -> None:
        signalled = np.broadcast_to(barriers(threads), threads.count)
        for lanes, to, origin, lengths, tensor in cut(threads):
            if instruction.has("global"):
                data = streaming.load_global(threads, instruction, lanes, origin, lengths)
                data = as_loaded(tensor, data, lengths) if tensor else data
            else:
                data = streaming.load_shared(threads, instruction, lanes, origin, None)
            if receivers is None:
                _deliver(threads, instruction, lanes, to, data, signalled)
                continue
            masks = np.broadcast_to(receivers(threads), threads.count)
            why = f"it multicasts to blocks that a cluster of {threads.cluster} does not have"
            _refuse(threads, instruction, "out of bounds", lanes, masks[lanes] >> threads.cluster > 0, why)
            for rank in range(threads.cluster):
                if (its := masks[lanes] >> rank & 1 == 1).any():
                    there, its_barriers = in_block(threads, to[its], rank), in_block(threads, signalled, rank)
                    _deliver(threads, instruction, lanes[its], there, data[its], its_barriers)

    return load


def _store(threads: Threads, instruction: Instruction, cut: _Cutter) -> None:
    """As on an H100, a piece that is only partly inside the tensor is written whole."""
    for pieces in cut(threads):
        lanes, origin, to = (each[pieces.lengths > 0] for each in pieces[:3])
        data = streaming.load_shared(threads, instruction, lanes, origin, threads.bulk_stores)
        if name := next((each for each in _REDUCTIONS if instruction.has(each)), None):
            kind = pieces.tensor.element_type if pieces.tensor else types_of(instruction)[0]
            kind = "f32" if "f32" in kind else kind
            values = data[:, None].view(TYPES[kind])
            streaming.reduce_global(threads, instruction, lanes, to, values, reduction(name, kind))
        else:
            streaming.store_global(threads, instruction, lanes, to, data)


def _deliver(
    threads: Threads,
    instruction: Instruction,
    lanes: np.ndarray,
    addresses: np.ndarray,
    data: np.ndarray,
    barriers: np.ndarray,
) -> None:
    """What lands may not be read until a wait has seen its mbarrier's phase end."""
    make_readable = streaming.store_shared(threads, instruction, lanes, addresses, data)
    senders, counts = np.unique(lanes, return_counts=True)

    def change(barrier: Mbarrier, its: np.ndarray) -> None:
        barrier.landed_bytes += PIECE_BYTES * int(counts[its].sum())
        barrier.landing += [partial(make_readable, lane) for lane in senders[its].tolist()]

    threads.mbarriers.signal(threads, instruction, senders, barriers[senders], change)


def _run_cutter(instruction: Instruction, near: object, far: object, size: object) -> _Cutter:
    reads = address_reader(near), address_reader(far), reader(size, "u32")  # type: ignore[arg-type]

    def cut(threads: Threads) -> Iterator[_Pieces]:
        lanes, (here, there, sizes) = (
            threads.lanes,
            (threads.of_lanes(read).astype(np.int64) for read in reads),
        )
        for what, values in (
            ("size", sizes),
            ("address in shared memory", here),
            ("address at the far end", there),
        ):
            why = f"its {what} is no multiple of {PIECE_BYTES} bytes"
            _refuse(threads, instruction, "misaligned", lanes, values % PIECE_BYTES > 0, why)
        _refuse(threads, instruction, "out of bounds", lanes, sizes > MOST_COUNTED, "it is of 1 MiB or more")
        copies, along = np.nonzero(np.arange(0, sizes.max(), PIECE_BYTES) < sizes[:, None])
        along *= PIECE_BYTES
        yield _Pieces(
            lanes[copies], here[copies] + along, there[copies] + along, np.full(len(along), PIECE_BYTES)
        )

    return cut


def _box_cutter(instruction: Instruction, near: object, far: object, offsets: object) -> _Cutter:
    places, maps = address_reader(near), address_reader(far)  # type: ignore[arg-type]
    coordinates = [reader(each, "s32") for each in elements(far.coordinates)]  # type: ignore[attr-defined]
    taps = [reader(each, "u16") for each in elements(offsets)] if offsets else []

    def cut(threads: Threads) -> Iterator[_Pieces]:
        named, starts = threads.of_lanes(maps), threads.of_lanes(places)
        numbers = np.array([threads.of_lanes(read) for read in (*coordinates, *taps)], np.int64)
        for tensor, its in streaming.tensor_maps_at(threads, instruction, named):
            lanes, start, here = threads.lanes[its], numbers[: len(coordinates), its], starts[its]
            shifts = numbers[len(coordinates) :, its] if taps else None
            if flaw := next(refusals(tensor), None):
                message = f"Line {instruction.line} uses a tensor map that TMA cannot take: {flaw}."
                threads.findings.add(
                    "misaligned" if "multiple of 16" in flaw else "out of bounds", instruction.line, message
                )
                raise Stopped(message)
            if (len(tensor.shape), tensor.corners is None) != (len(start), shifts is None):
                raise Stopped(
                    f"Line {instruction.line} has `{instruction.name}` use a map of {len(tensor.shape)} axes "
                    f"that is {'not ' * (tensor.corners is None)}for im2col."
                )
            why = f"its address in shared memory is no multiple of {_BOX_ALIGNMENT} bytes"
            _refuse(threads, instruction, "misaligned", lanes, here % _BOX_ALIGNMENT > 0, why, start)
            why = f"its first coordinate, in elements of {tensor.element_bytes}, is no multiple of 16 bytes"
            is_odd = start[0] * tensor.element_bytes % PIECE_BYTES > 0
            _refuse(threads, instruction, "misaligned", lanes, is_odd, why, start)
            if instruction.space == "global":
                why = "a store's coordinates may not be negative"
                _refuse(threads, instruction, "out of bounds", lanes, start.min(axis=0) < 0, why, start)
            if refused := misuse(tensor, start, shifts):
                _refuse(threads, instruction, "out of bounds", lanes, *refused, start)
            box = box_at(tensor, start, shifts)
            yield _Pieces(
                np.repeat(lanes, len(box.in_shared)),
                swizzled(here[:, None] + box.in_shared, tensor.swizzle).reshape(-1),
                tensor.offset + box.offsets.reshape(-1),
                box.lengths.reshape(-1),
                tensor,
            )

    return cut


def _refuse(
    threads: Threads,
    instruction: Instruction,
    kind: Kind,
    lanes: np.ndarray,
    is_bad: np.ndarray,
    why: str,
    start: np.ndarray | None = None,
) -> None:
    """A GPU would end the kernel here. After skipped rounds the fault may be feigned, and the copy goes ahead."""
    if is_bad.any() and kind not in threads.findings.muted:
        index = is_bad.argmax()
        what = "bytes" if start is None else f"the box at {tuple(start[:, index].tolist())}"
        message = f"Line {instruction.line} has {threads.describe(threads.ids[lanes[index]])} copy {what}, but {why}."
        threads.findings.add(kind, instruction.line, message)
        raise Stopped(message)
