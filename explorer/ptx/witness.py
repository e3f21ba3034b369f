"""What a run can be asked to remember besides its counts, so that a wrong output can be explained."""

from typing import TYPE_CHECKING

import numpy as np

from explorer.ptx.regions import Buffer, Region
from explorer.ptx.syntax import Instruction

if TYPE_CHECKING:
    from explorer.ptx.threads import Threads

UNDEFINED = np.float32(1e38).view(np.uint32)  # no NaN, which a maximum would pass over


class Writers:
    """For each element of an array, who wrote it last. The line and the block are -1 where none did."""

    def __init__(self, size: int) -> None:
        self.line, self.block = np.full((2, size), -1, np.int32)
        self.is_repeated = np.zeros(size, bool)  # several blocks stored it


class Witness:
    """It also spoils lucky zeros: a register that was never set, and a shuffle from an absent lane, give UNDEFINED."""

    def __init__(self, *, spoils_shuffles: bool = True, spoils_registers: bool = True) -> None:
        self.spoils_shuffles, self.spoils_registers = spoils_shuffles, spoils_registers
        self.writers: dict[str, Writers] = {}
        self.loaded: set[str] = set()
        self.undefined_shuffles: dict[int, str] = {}  # by line: the first thread, and the lane that it asks

    def note(
        self,
        threads: "Threads",
        instruction: Instruction,
        kind: str,
        region: Region,
        lanes: np.ndarray,
        places: np.ndarray,
        size: int,
    ) -> None:
        if not isinstance(region, Buffer):
            return
        if kind != "store":
            self.loaded.add(region.name)
        if kind == "load":
            return
        if region.name not in self.writers:
            self.writers[region.name] = Writers(len(region.data) // region.element_bytes)
        writers, count = self.writers[region.name], max(1, size // region.element_bytes)
        elements = (places[:, None] // region.element_bytes + np.arange(count)).reshape(-1)
        blocks, earlier = np.repeat(threads.ids[lanes] // threads.width, count), writers.block[elements]
        writers.line[elements], writers.block[elements] = instruction.line, blocks
        if kind == "store":
            is_other = (writers.block[elements] != blocks) | ((earlier >= 0) & (earlier != blocks))
            writers.is_repeated[elements[is_other]] = True

    def shuffled(
        self,
        threads: "Threads",
        instruction: Instruction,
        values: np.ndarray,
        sources: np.ndarray,
        members: np.ndarray,
    ) -> np.ndarray:
        """`values` came from the lanes `sources`, of which those in the mask `members` were to take part."""
        is_undefined = threads.active & ~(threads.active[sources] & (members >> (sources & 31) & 1 == 1))
        if not (self.spoils_shuffles and is_undefined.any()):
            return values
        lane = is_undefined.argmax()
        self.undefined_shuffles.setdefault(
            instruction.line, f"{threads.describe(threads.ids[lane])} shuffle from lane {sources[lane] & 31}"
        )
        return np.where(is_undefined, UNDEFINED, values)
