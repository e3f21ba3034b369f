"""The accesses of TMA and wgmma, which move many pieces of 16 bytes for one thread, and go on after it.

`lanes` has the thread of each piece, in order. Races are looked for on a piece's first bytes alone.
"""

from collections.abc import Callable, Iterator

import numpy as np

from explorer.ptx import transit
from explorer.ptx.groups import Groups
from explorer.ptx.linker import SLOT_BITS, base_of
from explorer.ptx.memory import CARRIERS, items
from explorer.ptx.regions import Region
from explorer.ptx.syntax import Instruction, Stopped
from explorer.ptx.tensor_maps import MAP_BYTES, PIECE_BYTES, MappedTensor, decoded
from explorer.ptx.threads import Threads

_PIECE = CARRIERS[PIECE_BYTES]


def tensor_maps_at(
    threads: Threads, instruction: Instruction, addresses: np.ndarray
) -> Iterator[tuple[MappedTensor, np.ndarray]]:
    """Each with the copies that use it. Blocks that make their own maps mostly make equal ones."""
    places: dict[bytes, list[int]] = {}
    for address in np.unique(addresses).tolist():
        slot = address >> SLOT_BITS
        region, start = threads.memory.regions.get(slot), address - base_of(slot)
        content = region.data[start : start + MAP_BYTES].tobytes() if region and start % 64 == 0 else b""
        places.setdefault(content, []).append(address)
    for content, its in places.items():
        if (tensor := decoded(content)) is None:
            raise Stopped(
                f"Line {instruction.line} needs a tensor map that was passed as a `const __grid_constant__` "
                "argument or made by `tensormap.replace`, aligned to 64 bytes, not interleaved and of a type that "
                "an H100 has, and there is none at the address that it gives."
            )
        yield tensor, np.ones(len(addresses), bool) if len(places) == 1 else np.isin(addresses, its)


def load_global(
    threads: Threads, instruction: Instruction, lanes: np.ndarray, addresses: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Each piece is zero past its length."""
    data = np.zeros(len(lanes), _PIECE)
    for region, its, places in _in_global(threads, instruction, "load", lanes, addresses, lengths):
        is_whole = lengths[its] == PIECE_BYTES
        data[its[is_whole]] = items(region, PIECE_BYTES).take(places[is_whole] // PIECE_BYTES)
        short = np.flatnonzero(~is_whole)
        which, byte = np.nonzero(np.arange(PIECE_BYTES) < lengths[its[short], None])
        data.view(np.uint8)[its[short[which]] * PIECE_BYTES + byte] = region.data[places[short[which]] + byte]
        if shadow := threads.memory.shadows.get(region):
            shadow.read(threads, instruction, lanes[its], places, PIECE_BYTES)
    return data


def store_global(
    threads: Threads, instruction: Instruction, lanes: np.ndarray, addresses: np.ndarray, data: np.ndarray
) -> None:
    lengths = np.full(len(lanes), PIECE_BYTES)
    for region, its, places in _in_global(threads, instruction, "store", lanes, addresses, lengths):
        _write(threads, instruction, region, lanes[its], places, data[its])


def reduce_global(
    threads: Threads,
    instruction: Instruction,
    lanes: np.ndarray,
    addresses: np.ndarray,
    values: np.ndarray,
    update: Callable[[np.ndarray, np.ndarray, np.ndarray], object],
) -> None:
    """`values` has a row of elements for each piece. `update` takes the memory, indices into it, and values."""
    lengths = np.full(len(lanes), PIECE_BYTES)
    for region, its, places in _in_global(threads, instruction, "atomic", lanes, addresses, lengths):
        if shadow := threads.memory.shadows.get(region):
            shadow.read(threads, instruction, lanes[its], places, PIECE_BYTES)
        index = places[:, None] // values.itemsize + np.arange(values.shape[1])
        memory = items(region, PIECE_BYTES, for_writing=True).view(values.dtype)
        update(memory, index.reshape(-1), values[its].reshape(-1))


def load_shared(
    threads: Threads,
    instruction: Instruction,
    lanes: np.ndarray,
    addresses: np.ndarray,
    groups: Groups | None,
) -> np.ndarray:
    """The pieces count as being read until `groups` has been waited for."""
    data = np.zeros(len(lanes), _PIECE)
    for region, its, offsets, places in threads.memory.reach(
        threads, instruction, "load", lanes, addresses, PIECE_BYTES, "shared"
    ):
        data[its] = items(region, PIECE_BYTES).take(places // PIECE_BYTES)
        threads.counter.stream(instruction, "load", region, lanes[its], offsets)
        if (shadow := threads.memory.shadows.get(region)) and "race" not in threads.findings.muted:
            shadow.read(threads, instruction, lanes[its], places, PIECE_BYTES)
            if groups:
                groups.begin(lanes[its], transit.lend(shadow, threads, instruction, lanes[its], places))
    return data


def store_shared(
    threads: Threads, instruction: Instruction, lanes: np.ndarray, addresses: np.ndarray, data: np.ndarray
) -> Callable[[int], None]:
    """The pieces are in flight. Returns what ends that, for those of one lane."""
    reached = next(
        threads.memory.reach(threads, instruction, "store", lanes, addresses, PIECE_BYTES, "shared"), None
    )
    if reached is None:
        return lambda lane: None
    region, its, offsets, places = reached
    lanes, shadow = lanes[its], threads.memory.shadows.get(region)
    threads.counter.stream(instruction, "store", region, lanes, offsets)
    _write(threads, instruction, region, lanes, places, data[its])
    if shadow is None:
        return lambda lane: None
    transit.send_bulk(shadow, places, PIECE_BYTES)
    return lambda lane: transit.land(
        shadow, places[slice(*np.searchsorted(lanes, (lane, lane + 1)))], PIECE_BYTES
    )


def _write(
    threads: Threads,
    instruction: Instruction,
    region: Region,
    lanes: np.ndarray,
    places: np.ndarray,
    data: np.ndarray,
) -> None:
    memory, index = items(region, PIECE_BYTES, for_writing=True), places // PIECE_BYTES
    old = memory.take(index)
    memory[index] = data
    if (shadow := threads.memory.shadows.get(region)) and "race" not in threads.findings.muted:
        changed, lost = _differ(old, data), _differ(memory.take(index), data)
        shadow.write(threads, instruction, lanes, places, PIECE_BYTES, changed, lost)


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    halves = first.view(np.uint64) != second.view(np.uint64)
    return halves[::2] | halves[1::2]


def _in_global(
    threads: Threads,
    instruction: Instruction,
    kind: str,
    lanes: np.ndarray,
    addresses: np.ndarray,
    lengths: np.ndarray,
) -> list[tuple[Region, np.ndarray, np.ndarray]]:
    """A piece is in bounds if its last byte is, since it is aligned."""
    wanted, found = np.flatnonzero(lengths), []
    last = addresses[wanted] + lengths[wanted] - 1
    for region, its, _, places in threads.memory.reach(
        threads, instruction, kind, lanes[wanted], last, 1, "global"
    ):
        found.append((region, wanted[its], places & -PIECE_BYTES))
        threads.counter.stream(instruction, kind, region, lanes[wanted[its]], found[-1][2])
    return found
