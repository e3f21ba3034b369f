"""One contender on one workload, ours or a vendor's: the same memory, the same check, the same stopwatch."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from explorer.core.report import Cache, Timing
from explorer.runtime import host_memory
from explorer.runtime.buffers import Buffers, Footprint, reference_copy_bytes
from explorer.runtime.checking import check_outputs
from explorer.runtime.references import Reference
from explorer.runtime.session import Session
from explorer.runtime.timing import time_calls
from explorer.units import format_share

if TYPE_CHECKING:
    from explorer.runtime.gpu import Call

ROUGH = "It was far slower than the best so far, and was timed only briefly."
_UNSTEADY_SHARE = 0.25


class Trial:
    def __init__(self, session: Session, reference: Reference, footprint: Footprint, cache: Cache) -> None:
        self._session, self._reference, self._footprint = session, reference, footprint
        self._doubts: tuple[str, ...] = ()
        self._is_checked = False
        self._first = 0.0
        needed = footprint.total_bytes + reference_copy_bytes(footprint.tensors)
        session.require(needed)
        if not reference.is_ready:
            host_memory.require(host_memory.reference_bytes(footprint.tensors), "Checking the output")
        masters = {
            each.name: session.resident(reference, each, "input")
            for each in footprint.tensors
            if each.is_input
        }
        self.buffers = Buffers(session, footprint, self._frame_count(cache, needed))
        self.frames = self.buffers.frames
        self.cache: Cache = (
            "warm" if cache == "warm" else footprint.cache_with(len(self.frames), session.device.l2_bytes)
        )
        for name, master in masters.items():
            session.gpu.copy(self.frames[0][name], master.memory.ptr, master.size)

    def check(self, once: Sequence["Call"], calls: Sequence["Call"]) -> None:
        """Run on the first frame, and raise unless the output is right."""
        with self._session.time_limit():
            if once:
                self._session.gpu.run(once)
            self._first = self._session.gpu.run(calls)
        self._is_checked = check_outputs(
            self._session, self._reference, self._footprint.tensors, self.buffers
        )
        self._doubts += self._session.other_load()
        self.buffers.replicate()

    def time(self, frames: Sequence[Sequence["Call"]], rough_above: float = math.inf) -> Timing:
        """The first thing timed after `check` must be the call that was checked."""
        reading = time_calls(self._session, frames, self._first, rough_above)
        self._first = 0.0
        doubts = self._doubts + (ROUGH,) * reading.is_rough
        if reading.spread > _UNSTEADY_SHARE * reading.microseconds:
            share = format_share(reading.spread / reading.microseconds)
            doubts += (f"The repeats differed by {share}, as they do when something else uses the GPU.",)
        return Timing(
            microseconds=reading.microseconds,
            source="measured",
            spread=reading.spread,
            cache=self.cache,
            gpu=self._session.device.name,
            checked=self._is_checked,
            doubts=doubts,
        )

    def _frame_count(self, cache: Cache, needed: int) -> int:
        if cache == "warm" or self._session.is_exact:
            return 1
        footprint, gpu, l2_bytes = self._footprint, self._session.gpu, self._session.device.l2_bytes
        count = footprint.frames_to_be_cold(l2_bytes)
        if needed + count * footprint.frame_bytes > gpu.unused_bytes():
            count = min(count, 1 + max(0, gpu.free_bytes() - needed) // (2 * footprint.frame_bytes))
        return count if footprint.cache_with(count, l2_bytes) == "cold" else 1
