"""Barriers in shared memory that count arrivals and bytes, and turn to their next phase once both are in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from explorer.ptx.linker import SHARED_SLOT
from explorer.ptx.syntax import Instruction, Stopped

if TYPE_CHECKING:
    from explorer.ptx.threads import Threads

MBARRIER_BYTES = 8
MOST_COUNTED = 2**20 - 1  # of arrivals, and of bytes


@dataclass(eq=False)
class Mbarrier:
    name: str
    arrivals: int  # that each phase needs
    phase: int = 0
    arrived: int = 0
    expected_bytes: int = 0
    landed_bytes: int = 0
    # What those who arrived had done: a clock as in `Ordering`. A wait learns only of finished phases.
    gathered: np.ndarray | int = 0
    published: np.ndarray | int = 0
    landing: list[Callable[[], None]] = field(default_factory=list)  # each makes one copy's data readable
    landed: list[Callable[[], None]] = field(default_factory=list)

    def settle(self) -> None:
        while self.arrived >= self.arrivals > 0 and self.expected_bytes == self.landed_bytes:
            self.phase, self.arrived = self.phase + 1, self.arrived - self.arrivals
            self.expected_bytes = self.landed_bytes = 0
            self.published, self.landed, self.landing = self.gathered, self.landed + self.landing, []

    @property
    def suspicion(self) -> int:
        """Of several that hold each other up, the one that has come furthest is the likeliest cause."""
        return 2 * (self.arrived >= self.arrivals) + bool(self.arrived or self.landed_bytes)

    @property
    def lack(self) -> str:
        if self.arrived >= self.arrivals:
            return f"expects {self.expected_bytes:,} bytes, but {self.landed_bytes:,} were copied"
        return f"needs {self.arrivals:,} arrival{'s' * (self.arrivals != 1)}, but has had {self.arrived:,}"


class Mbarriers:
    """Those of a batch of blocks, by their place in its shared memory."""

    def __init__(self) -> None:
        self._by_place: dict[int, Mbarrier] = {}
        self.are_ignored = False  # by a sample that skips ahead: every wait then passes

    def create(self, threads: "Threads", places: np.ndarray, arrivals: np.ndarray) -> None:
        shared = threads.memory.regions[SHARED_SLOT]
        for place, count in zip(places.tolist(), arrivals.tolist(), strict=True):
            offset = place % shared.stride  # type: ignore[union-attr]
            is_declared = shared.element_at(offset, 16) == MBARRIER_BYTES  # as an array of them
            self._by_place[place] = Mbarrier(
                shared.place(offset, MBARRIER_BYTES if is_declared else 16), count
            )

    def at(
        self, threads: "Threads", instruction: Instruction, lanes: np.ndarray, addresses: np.ndarray
    ) -> Iterator[tuple[Mbarrier, np.ndarray]]:
        """Each one that the lanes name, and the indices of those who name it."""
        if self.are_ignored:
            return
        space = "generic" if instruction.space == "generic" else "shared"
        reached = list(
            threads.memory.reach(threads, instruction, "atomic", lanes, addresses, MBARRIER_BYTES, space)
        )
        if len(reached) != 1 or reached[0].region.space != "shared" or len(reached[0].items) < len(lanes):
            raise Stopped(f"Line {instruction.line} names an mbarrier where there can be none.")
        region, _, _, places = reached[0]
        order = np.argsort(places, kind="stable")
        starts = np.flatnonzero(np.diff(places[order], prepend=-1))
        for its in np.split(order, starts[1:]):
            if (barrier := self._by_place.get(int(places[its[0]]))) is None:
                message = (
                    f"Line {instruction.line} has {threads.describe(threads.ids[lanes[its[0]]])} use an mbarrier "
                    "that no thread has initialised."
                )
                threads.findings.add("uninitialised", instruction.line, message)
                raise Stopped(message)
            # After the first phase, its users have long since heard of it.
            if barrier.phase == 0 and (shadow := threads.memory.shadows.get(region)):
                shadow.follow_writer(threads, instruction, lanes[its], places[its])
            yield barrier, its

    def signal(
        self,
        threads: "Threads",
        instruction: Instruction,
        lanes: np.ndarray,
        addresses: np.ndarray,
        change: Callable[[Mbarrier, np.ndarray], object],
    ) -> None:
        """Whoever sees the phase end follows all that these lanes' warps have done."""
        for barrier, its in self.at(threads, instruction, lanes, addresses):
            clock = threads.ordering.clocks(threads.ids[lanes[its]] >> 5).max(axis=0)
            barrier.gathered = np.maximum(barrier.gathered, clock)
            change(barrier, its)
            barrier.settle()
