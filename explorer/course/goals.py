"""Limits on a trace's counts, which are the same on every machine."""

from collections.abc import Mapping
from dataclasses import dataclass

from explorer import checks
from explorer.core.trace import Counts, Line, LineAccess, Trace
from explorer.explanations.traces import access_sentence

# For each count: what to call it, and the space and kind of the accesses behind it.
COUNTS: dict[str, tuple[str, str, str]] = {
    "sectors": ("sectors of global memory", "global", ""),
    "wasted_sectors": ("wasted sectors", "global", ""),
    "global_load_sectors": ("sectors loaded", "global", "load"),
    "global_store_sectors": ("sectors stored", "global", "store"),
    "global_atomic_sectors": ("sectors of global atomics", "global", "atomic"),
    "wavefronts": ("passes through shared memory", "shared", ""),
    "bank_conflicts": ("passes lost to bank conflicts", "shared", ""),
    "shared_load_wavefronts": ("passes that load from shared memory", "shared", "load"),
    "shared_store_wavefronts": ("passes that store to shared memory", "shared", "store"),
    "shared_atomic_wavefronts": ("passes of atomics in shared memory", "shared", "atomic"),
    "instructions": ("PTX instructions of warps", "", ""),
    "atomics": ("atomics", "", ""),
    "barriers": ("arrivals of a warp at a barrier", "", ""),
    "shuffles": ("shuffles", "", ""),
    "tensor_products": ("tensor-core instructions", "", ""),
}


@dataclass(frozen=True)
class Goal:
    count: str
    limit: int
    is_upper: bool

    def __str__(self) -> str:
        bound = "no" if not self.limit else f"at {'most' if self.is_upper else 'least'} {self.limit:,}"
        return f"{bound} {COUNTS[self.count][0]}"

    def of(self, counts: Counts) -> int:
        return int(getattr(counts, self.count))

    def is_met(self, trace: Trace) -> bool:
        reached = self.of(trace.totals)
        return reached <= self.limit if self.is_upper else reached >= self.limit

    def success(self, trace: Trace) -> str:
        reached = f", with {self.of(trace.totals):,}" * bool(self.limit)
        return f"It meets the goal of {self}{reached} (traced)."

    def miss(self, trace: Trace) -> tuple[str, Line | None, LineAccess | None]:
        """In words, with the line and the access that cost the most."""
        said = f"The goal is {self}, and it has {self.of(trace.totals):,} (traced)."
        if not self.is_upper:
            return said, None, None
        line, (_, space, kind) = max(trace.lines, key=self.of), COUNTS[self.count]
        its = (each for each in line.accesses if space == ("shared" if each.is_shared else "global"))
        access = next((each for each in its if kind in ("", each.kind)), None)
        share = "all" if self.of(line) == self.of(trace.totals) else f"{self.of(line):,}"
        said += f" Line {line.line} has {share} of them."
        if access and access.cost > access.least:
            said += f" {access_sentence(line, access)}"
        return said, line, access


def goals_of(field: str, given: object) -> list[Goal]:
    if not isinstance(given, Mapping):
        checks.refuse(field, given, 'a dict of counts, such as {"bank_conflicts": 0}')
    is_upper = field == "at_most"
    return [
        Goal(
            checks.name(field, name, COUNTS), checks.integer(name, limit, int(not is_upper), 2**62), is_upper
        )
        for name, limit in given.items()
    ]
