"""Loads and stores for all the threads at once, each checked, counted and recorded."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from explorer.ptx.idle import Spoilage
from explorer.ptx.linker import LOCAL_SLOT, RANK_SHIFT, SHARED_SLOT, SLOT_BITS, base_of
from explorer.ptx.races import Shadow
from explorer.ptx.regions import Buffer, Private, Region
from explorer.ptx.syntax import Instruction

if TYPE_CHECKING:
    from explorer.ptx.threads import Threads

# NumPy moves these fastest. Only their bits are used.
CARRIERS = {
    size: np.dtype(name)
    for size, name in ((1, "u1"), (2, "u2"), (4, "u4"), (8, "u8"), (16, "V16"), (32, "V32"))
}
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}
_STRONG = ("volatile", "relaxed", "acquire", "release", "mmio")


class Part(NamedTuple):
    """The lanes of one access that fall in one region."""

    region: Region
    lanes: np.ndarray
    places: np.ndarray  # bytes into `region.data`


class Reached(NamedTuple):
    region: Region
    items: np.ndarray  # indices into the addresses that were given
    offsets: np.ndarray  # bytes into one block's or thread's copy of the region
    places: np.ndarray


class Memory:
    def __init__(
        self, buffers: dict[int, Buffer], granule: int, largest_watched: int, spoilage: Spoilage | None
    ) -> None:
        self.spoilage, self.idle = spoilage, spoilage.idle if spoilage else frozenset()
        self.regions: dict[int, Region] = dict(buffers)  # by slot
        self.granule = granule
        self.shadows: dict[Region, Shadow] = {
            buffer: Shadow(buffer, granule)
            for buffer in buffers.values()
            if buffer.is_output and len(buffer.data) <= largest_watched
        }

    def begin_batch(self, shared: Private, local: Private) -> None:
        self.shadows.pop(self.regions.get(SHARED_SLOT), None)  # type: ignore[arg-type]
        self.regions |= {SHARED_SLOT: shared, LOCAL_SLOT: local}
        if not shared.is_the_compilers:
            self.shadows[shared] = Shadow(shared, self.granule)

    def load(
        self,
        threads: "Threads",
        instruction: Instruction,
        addresses: np.ndarray,
        size: int,
        lanes: np.ndarray | None = None,
        space: str | None = None,
    ) -> np.ndarray:
        """One item of `size` bytes for each thread: zero where it sits out, or faults."""
        loaded = np.zeros(threads.count, CARRIERS[size])
        for region, its, places in self.locate(threads, instruction, "load", addresses, size, lanes, space):
            loaded[its] = items(region, size).take(places // size)
            if shadow := self.shadows.get(region):
                shadow.read(threads, instruction, its, places, size)
        return loaded

    def store(
        self,
        threads: "Threads",
        instruction: Instruction,
        addresses: np.ndarray,
        values: np.ndarray,
        lanes: np.ndarray | None = None,
        space: str | None = None,
    ) -> list[Part]:
        """`values` has a row for each thread."""
        values = np.ascontiguousarray(values).reshape(threads.count, -1).view(np.uint8)
        size = values.shape[1]
        values = values.view(CARRIERS[size])[:, 0]
        parts = list(self.locate(threads, instruction, "store", addresses, size, lanes, space))
        for region, its, places in parts:
            memory, index, new = items(region, size, for_writing=True), places // size, values[its]
            changed = memory.take(index) != new
            memory[index] = new
            if (shadow := self.shadows.get(region)) and instruction.has(*_STRONG):
                shadow.initialise(threads, places, size)
                shadow.read(threads, instruction, its, places, size)
            elif shadow:
                shadow.write(threads, instruction, its, places, size, changed, memory.take(index) != new)
        return parts

    def touch(
        self,
        threads: "Threads",
        instruction: Instruction,
        kind: str,
        addresses: np.ndarray,
        size: int,
        lanes: np.ndarray | None = None,
        space: str | None = None,
    ) -> None:
        """A load or a store that moves nothing. Any two threads are taken to write different values."""
        for region, its, places in self.locate(threads, instruction, kind, addresses, size, lanes, space):
            if kind == "store" and isinstance(region, Buffer):
                region.was_written = True
            if (shadow := self.shadows.get(region)) and kind == "load":
                shadow.read(threads, instruction, its, places, size)
            elif shadow:
                shadow.write(threads, instruction, its, places, size, *np.ones((2, len(its)), bool))

    def locate(
        self,
        threads: "Threads",
        instruction: Instruction,
        kind: str,
        addresses: np.ndarray,
        size: int,
        lanes: np.ndarray | None = None,
        space: str | None = None,
    ) -> Iterator[Part]:
        """`kind` is "load", "store" or "atomic". A lane that faults becomes a finding, and is left out."""
        lanes = threads.lanes if lanes is None else lanes
        if not len(lanes):
            return
        if not len(lanes) == len(addresses) == threads.count:
            addresses = np.broadcast_to(addresses, threads.count)[lanes]
        for region, its, offsets, places in self.reach(
            threads, instruction, kind, lanes, addresses, size, space or instruction.space
        ):
            its = lanes if len(its) == len(lanes) else lanes[its]
            threads.counter.request(instruction, kind, region, its, offsets, size)
            if self.spoilage:
                self.spoilage.note(instruction, kind, region, places, size)
            if threads.run.witness:
                threads.run.witness.note(threads, instruction, kind, region, its, places, size)
            yield Part(region, its, places)
            if _is_poll(threads, instruction, kind):
                threads.ordering.polled(threads.ids[its])

    def reach(
        self,
        threads: "Threads",
        instruction: Instruction,
        kind: str,
        lanes: np.ndarray,
        addresses: np.ndarray,
        size: int,
        space: str,
    ) -> Iterator[Reached]:
        """Checks, and neither counts nor records. There is an address for each of `lanes`, which may repeat."""
        for slot, its, offsets in _by_slot(space, np.arange(len(lanes)), addresses) if len(lanes) else ():
            region, copies = self.regions.get(slot), lanes if len(its) == len(lanes) else lanes[its]
            if slot == SHARED_SLOT:
                copies, offsets = _in_cluster(copies // threads.width, offsets, threads.cluster)
            is_inside = region.holds(offsets, size) if region else np.zeros(len(its), bool)
            is_good = is_inside & (offsets & size - 1 == 0)
            if not is_good.all():
                _report(
                    threads, instruction, kind, region, slot, offsets, size, lanes[its], is_inside, is_good
                )
                its, offsets, copies = its[is_good], offsets[is_good], copies[is_good]
            if isinstance(region, Private) and len(its):
                yield Reached(region, its, offsets, offsets + region.stride * copies)
            elif isinstance(region, Buffer) and len(its):
                if instruction not in self.idle:
                    region.make(offsets)
                yield Reached(region, its, offsets, offsets)


def _in_cluster(blocks: np.ndarray, offsets: np.ndarray, cluster: int) -> tuple[np.ndarray, np.ndarray]:
    """Whose shared memory each address names, and where in it."""
    if cluster == 1:
        return blocks, offsets
    named = offsets >> RANK_SHIFT
    is_mapped = (named > 0) & (named <= cluster)
    if not is_mapped.any():
        return blocks, offsets
    return blocks + is_mapped * (named - 1 - blocks % cluster), offsets - (is_mapped * named << RANK_SHIFT)


def items(region: Region, size: int, *, for_writing: bool = False) -> np.ndarray:
    if for_writing and isinstance(region, Buffer):
        region.was_written = True
        if not region.data.flags.writeable:
            region.data = region.data.copy()
    return region.data[: len(region.data) // size * size].view(CARRIERS[size])


def _is_poll(threads: "Threads", instruction: Instruction, kind: str) -> bool:
    if kind == "atomic":
        return any(each.name in threads.run.program.used for each in instruction.written)
    return kind == "load" and instruction.has(*_STRONG)


def _by_slot(
    space: str, lanes: np.ndarray, addresses: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    if space in ("shared", "local"):
        yield SHARED_SLOT if space == "shared" else LOCAL_SLOT, lanes, addresses
        return
    slots = addresses >> SLOT_BITS
    if (slots == slots[0]).all():
        yield int(slots[0]), lanes, addresses - base_of(int(slots[0]))
        return
    for slot in np.unique(slots)[:64].tolist():  # more are wild pointers
        yield slot, lanes[slots == slot], addresses[slots == slot] - base_of(slot)


def _quoted(region: Region, offset: int, size: int) -> str:
    place = region.place(offset, size)
    return place if place.startswith("byte ") else f"`{place}`"


def _report(
    threads: "Threads",
    instruction: Instruction,
    kind: str,
    region: Region | None,
    slot: int,
    offsets: np.ndarray,
    size: int,
    lanes: np.ndarray,
    is_inside: np.ndarray,
    is_good: np.ndarray,
) -> None:
    index = int(is_good.argmin())
    line, thread, offset = instruction.line, threads.describe(threads.ids[lanes[index]]), int(offsets[index])
    start = f"Line {line} {_VERBS[kind]}"
    if region is None:
        where = "through a null pointer" if slot == 0 else "an address that is in no argument"
        threads.findings.add("out of bounds", line, f"{start} {where} in {thread}.")
        return
    touches = threads.around(
        lanes, ~is_good, line, _VERBS[kind], lambda at: region.place(int(offsets[at]), size)
    )
    if is_inside[index]:
        message = (
            f"{start} {size} bytes at {_quoted(region, offset, min(size, offset & -offset))} in {thread}, "
            f"and that address is no multiple of {size}."
        )
        threads.findings.add("misaligned", line, message, None, touches, region.space)
    else:
        wide = f"{size} bytes at " if size > region.element_at(offset, size) else ""
        message = (
            f"{start} {wide}{_quoted(region, offset, size)} in {thread}, but {region.extent(offset, size)}."
        )
        threads.findings.add("out of bounds", line, message, None, touches, region.space)
