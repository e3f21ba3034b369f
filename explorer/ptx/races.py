"""Races and uninitialised reads, found from a record of who last touched each place, and when.

Lockstep would hide them from the outputs.
"""

from typing import TYPE_CHECKING

import numpy as np

from explorer.ptx import intent
from explorer.ptx.ordering import THREAD
from explorer.ptx.regions import Region
from explorer.ptx.syntax import Instruction

if TYPE_CHECKING:
    from explorer.ptx.threads import Threads

_STRONGLY = 1  # as a writer's stamp: only by atomics and volatile writes
_MOST_PUT_OFF = 2**22  # lanes
CP_ASYNC, BULK = 1, 2  # what has yet to deliver a granule
_UNDELIVERED = {
    CP_ASYNC: "whose cp.async has not been waited for",
    BULK: "whose bulk copy has not been waited for at its mbarrier",
}


class Shadow:
    """For each granule of a region: its last plain write, and its last two readers. An atomic counts as a reader."""

    def __init__(self, region: Region, granule: int) -> None:
        self.region, self.granule = region, granule
        self.writer, self.reader, self.other_reader = (
            np.zeros(len(region.data) // granule + 1, np.int64) for _ in range(3)
        )
        self.is_agreed = np.zeros(len(self.writer), bool)  # several threads wrote it, all with one value
        self.updater: np.ndarray | None = None  # the last atomic, in shared memory
        self.in_flight: np.ndarray | None = None  # keys of _UNDELIVERED
        self.borrower: np.ndarray | None = None  # a wgmma or a bulk store that is still reading
        # Most arrays are only read. Their reads' places, stamps and sizes are entered when a write comes.
        self._put_off: list[tuple[np.ndarray, np.ndarray, int]] | None = (
            [] if region.space == "global" else None
        )
        self._put_off_lanes = 0

    def spread(self, places: np.ndarray, lanes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Each granule that the accesses cover, and the lane that covers it."""
        first, count = places // self.granule, max(1, size // self.granule)
        if count == 1:
            return first, lanes
        return (first[:, None] + np.arange(count)).reshape(-1), np.repeat(lanes, count)

    def read(
        self, threads: "Threads", instruction: Instruction, lanes: np.ndarray, places: np.ndarray, size: int
    ) -> None:
        program = threads.run.program
        if intent.is_speculative(program, instruction):
            return
        is_atomic, extent = instruction.opcode in ("atom", "red"), 1 if instruction.is_streamed else size
        if self._put_off is not None and self._put_off_lanes < _MOST_PUT_OFF and not is_atomic:
            self._put_off.append((places, threads.ordering.stamps(instruction, threads.ids[lanes]), extent))
            self._put_off_lanes += len(lanes)
            return
        self._catch_up(threads)
        if threads.run.is_triton and not is_atomic:
            originals = _without_replicas(places, lanes // threads.width)
            places, lanes = places[originals], lanes[originals]
        granules, lanes = self.spread(places, lanes, extent)
        who, written = threads.ids[lanes], self.writer[granules]
        if self.region.space == "shared" and not instruction.has("exch"):
            self._check_initialised(threads, instruction, lanes, granules, written, size)
        if is_atomic:
            self.initialise(threads, places, size)
        elif (is_flag := written == _STRONGLY).any():
            threads.ordering.polled(who[is_flag])
        matters = None if is_atomic else ~self.is_agreed[granules]
        self._check(threads, instruction, "reads", "writes", written, who, granules, size, matters)
        if instruction.is_streamed and self.region.space == "shared":
            self._check_proxy(threads, instruction, written, who, granules, size)
        stamps = threads.ordering.stamps(instruction, who)
        if is_atomic and self.region.space == "shared":
            self.updater = np.zeros_like(self.writer) if self.updater is None else self.updater
            self.updater[granules] = stamps
        elif self.updater is not None and not (
            instruction.has("volatile", "relaxed", "acquire")
            or intent.may_precede_atomic(program, instruction)
        ):
            self._check(threads, instruction, "reads", "updates", self.updater[granules], who, granules, size)
        self.note_readers(granules, stamps)

    def _catch_up(self, threads: "Threads") -> None:
        for places, stamps, size in self._put_off or ():
            is_triton, blocks = threads.run.is_triton, (stamps & THREAD) // threads.width
            originals = _without_replicas(places, blocks) if is_triton else slice(None)
            self.note_readers(*self.spread(places[originals], stamps[originals], size))
        self._put_off = None

    def note_readers(self, granules: np.ndarray, stamps: np.ndarray) -> None:
        last = self.reader[granules]
        self.reader[granules] = stamps
        is_other = (last ^ stamps) & THREAD != 0
        self.other_reader[granules[is_other]] = last[is_other]
        is_overwritten = self.reader[granules] != stamps
        self.other_reader[granules[is_overwritten]] = stamps[is_overwritten]

    def write(
        self,
        threads: "Threads",
        instruction: Instruction,
        lanes: np.ndarray,
        places: np.ndarray,
        size: int,
        changed: np.ndarray,
        lost: np.ndarray,
    ) -> None:
        """`changed` marks the lanes that alter memory, and `lost` those whose value another lane replaced."""
        self._catch_up(threads)
        granules, lanes = self.spread(places, lanes, 1 if instruction.is_streamed else size)
        who, count = threads.ids[lanes], len(granules) // len(places)
        stamps = threads.ordering.stamps(instruction, who)
        differs, written = np.repeat(changed, count), self.writer[granules]
        self._check(threads, instruction, "writes", "writes", written, who, granules, size, differs)
        if self.borrower is not None and (borrowers := self.borrower[granules]).any():
            index = (borrowers > 0).argmax()
            self._report(
                threads, instruction, "writes", None, borrowers[index], who[index], granules[index], size
            )
        if self.in_flight is not None and (is_early := differs & (self.in_flight[granules] == BULK)).any():
            index = is_early.argmax()
            self._report(
                threads, instruction, "writes", "writes", written[index], who[index], granules[index], size
            )
        matters = differs | ~self.is_agreed[granules]
        for readers in (self.reader, self.other_reader):
            self._check(
                threads, instruction, "writes", "reads", readers[granules], who, granules, size, matters
            )
        self.writer[granules], self.is_agreed[granules] = stamps, False
        self.is_agreed[granules[threads.ordering.unordered(written, who, ~differs, are_writes=True)]] = True
        winners = self.writer[granules]
        if (is_shared := winners != stamps).any():
            lost = np.repeat(lost, count)
            self._check(threads, instruction, "writes", "writes", winners, who, granules, size, lost)
            self.is_agreed[granules[is_shared]] = True

    def initialise(self, threads: "Threads", places: np.ndarray, size: int) -> None:
        """For an atomic or a volatile write, which races only with a plain write."""
        self._catch_up(threads)
        granules, _ = self.spread(places, places, size)
        self.writer[granules] = np.maximum(self.writer[granules], _STRONGLY)

    def follow_writer(
        self, threads: "Threads", instruction: Instruction, lanes: np.ndarray, places: np.ndarray
    ) -> None:
        """For the users of an mbarrier, who must come after whoever initialised it."""
        granules = places // self.granule
        self._check(
            threads, instruction, "uses", "writes", self.writer[granules], threads.ids[lanes], granules, 8
        )

    def _check(
        self,
        threads: "Threads",
        instruction: Instruction,
        verb: str,
        other_verb: str,
        earlier: np.ndarray,
        who: np.ndarray,
        granules: np.ndarray,
        size: int,
        among: np.ndarray | None = None,
    ) -> None:
        found = threads.ordering.unordered(earlier, who, among, are_writes=other_verb == "writes")
        # One for each instruction, so that a race which is known does not hide another.
        for index in found[np.unique(earlier[found] >> 32, return_index=True)[1][:8]] if len(found) else ():
            self._report(
                threads, instruction, verb, other_verb, earlier[index], who[index], granules[index], size
            )

    def _report(
        self,
        threads: "Threads",
        instruction: Instruction,
        verb: str,
        other_verb: str | None,
        stamp: int,
        thread: int,
        granule: int,
        size: int,
    ) -> None:
        """With no `other_verb`, the other access is a read that has not ended."""
        other, theirs = threads.ordering.instructions[stamp >> 32], int(stamp & THREAD)
        assert other
        if not threads.findings.wants("race", instruction.line, other.line):
            return
        span = threads.cluster * threads.width
        start = (
            f"Line {instruction.line} {_verb(instruction, verb)} {self._place(granule, size)} in "
            f"{threads.describe(thread)}"
        )
        if other_verb is None:
            what = "wgmma" if other.opcode == "wgmma" else "bulk store"
            rest = (
                f"while the {what} of line {other.line} in {threads.describe(theirs)} may still be reading it"
            )
        else:
            rest = f"and line {other.line} {_verb(other, other_verb)} it in {threads.describe(theirs)}, "
            if theirs // span != thread // span:
                rest += "and blocks run in any order"
            elif other.is_streamed:
                rest += "with no wait for that to end between them"
            else:
                rest += "with no barrier between them"
        touches = (
            threads.touch(who, each.line, _verb(each, does), self.region.place(self._offset(granule), size))
            for who, each, does in ((theirs, other, other_verb or "reads"), (thread, instruction, verb))
        )
        threads.findings.add(
            "race", instruction.line, f"{start}, {rest}.", other.line, touches, self.region.space
        )

    def _check_proxy(
        self,
        threads: "Threads",
        instruction: Instruction,
        written: np.ndarray,
        who: np.ndarray,
        granules: np.ndarray,
        size: int,
    ) -> None:
        """TMA and wgmma see ordinary writes only after a proxy fence. Any in either block will do here."""
        ordering = threads.ordering
        times = written >> 32
        fences = ordering.proxy_fence[np.array([written & THREAD, who]) // threads.width]
        unfenced = np.flatnonzero(times >= fences.max(axis=0))
        for time in np.flatnonzero(np.bincount(times[unfenced] - (first := times.min()))) + first:
            if (
                (store := ordering.instructions[time])
                and store.opcode in ("st", "stmatrix")
                and not store.has("async")
            ):
                index = unfenced[(times[unfenced] == time).argmax()]
                message = (
                    f"Line {instruction.line} reads {self._place(granules[index], size)} in "
                    f"{threads.describe(who[index])}, with no `fence.proxy.async` since line {store.line} wrote it."
                )
                threads.findings.add("race", instruction.line, message, store.line)

    def _check_initialised(
        self,
        threads: "Threads",
        instruction: Instruction,
        lanes: np.ndarray,
        granules: np.ndarray,
        written: np.ndarray,
        size: int,
    ) -> None:
        if (is_blank := written == 0).any() and instruction.opcode == "wgmma":
            is_blank &= is_blank.all()  # it may well multiply rows whose sums nobody wants
        elif is_blank.any() and not instruction.is_streamed:
            is_blank = self._without_padding(
                threads, instruction, is_blank, int(granules[is_blank.argmax()]), size
            )
        cases = [(is_blank, "which no thread has written")]
        if self.in_flight is not None and (flights := self.in_flight[granules]).any():
            cases.insert(0, (flights == flights.max(), _UNDELIVERED[flights.max()]))
        for is_bad, why in cases:
            if is_bad.any() and not (instruction.has("volatile") and why not in _UNDELIVERED.values()):
                index = is_bad.argmax()
                place, thread = (
                    self._place(granules[index], size),
                    threads.describe(threads.ids[lanes[index]]),
                )
                message = f"Line {instruction.line} {_verb(instruction, 'reads')} {place} in {thread}, {why}."
                touches = threads.around(
                    lanes,
                    is_bad,
                    instruction.line,
                    _verb(instruction, "reads"),
                    lambda at: self.region.place(self._offset(granules[at]), size),
                )
                threads.findings.add("uninitialised", instruction.line, message, None, touches, "shared")

    def _without_padding(
        self, threads: "Threads", load: Instruction, is_blank: np.ndarray, granule: int, size: int
    ) -> np.ndarray:
        """A vector or a struct is read whole, even where only a part of it means anything."""
        needed = intent.needed_elements(threads.run.program, load)
        if not any(needed) and self.region.element_at(self._offset(granule), size) > size:
            return np.zeros_like(is_blank)
        per_element = size // len(needed) // self.granule
        if not per_element:
            return is_blank
        by_element = np.asarray(is_blank.reshape(-1, len(needed), per_element).all(axis=2))
        return np.repeat(
            by_element & (np.asarray(by_element.all(axis=1, keepdims=True)) | needed), per_element
        )

    def _offset(self, granule: int) -> int:
        """In one block's copy."""
        offset = int(granule) * self.granule
        return offset % getattr(self.region, "stride", offset + 1)

    def _place(self, granule: int, size: int) -> str:
        return f"`{self.region.place(self._offset(granule), size)}`"


def _without_replicas(places: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Where a tile is smaller than its block, Triton has several threads load an element, and the first store it."""
    return np.sort(np.unique((blocks << 40) + places, return_index=True)[1])


def _verb(instruction: Instruction, verb: str) -> str:
    return {"atom": "updates", "red": "updates", "st": "writes"}.get(instruction.opcode, verb)
