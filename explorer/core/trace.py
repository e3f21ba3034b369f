"""The Trace: what a kernel did when its PTX ran on the CPU."""

from dataclasses import asdict, dataclass, field
from importlib import import_module
from typing import Any

from explorer.core.access import Access
from explorer.core.workload import Arrays
from explorer.ptx.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Over the whole grid. A sector is 32 bytes of global memory, and a wavefront one pass through shared memory."""

    instructions: int = 0  # of PTX, for each warp
    active_lanes: float = 0  # of a warp's 32, on average
    global_load_sectors: int = 0
    global_store_sectors: int = 0
    global_atomic_sectors: int = 0
    fewest_sectors: int = 0  # if each request's bytes lay side by side
    shared_load_wavefronts: int = 0
    shared_store_wavefronts: int = 0
    shared_atomic_wavefronts: int = 0
    ideal_wavefronts: int = 0  # with no bank conflict
    atomics: int = 0  # each thread's, in any memory
    barriers: int = 0  # these three count each warp's instructions
    shuffles: int = 0
    tensor_products: int = 0

    @property
    def wasted_sectors(self) -> int:
        return max(0, self.sectors - self.fewest_sectors)

    @property
    def bank_conflicts(self) -> int:
        """The wavefronts that they cost."""
        return max(0, self.wavefronts - self.ideal_wavefronts)

    @property
    def sectors(self) -> int:
        return self.global_load_sectors + self.global_store_sectors + self.global_atomic_sectors

    @property
    def wavefronts(self) -> int:
        return self.shared_load_wavefronts + self.shared_store_wavefronts + self.shared_atomic_wavefronts


@dataclass(frozen=True, kw_only=True)
class LineAccess:
    """One line's loads, stores or atomics of one array."""

    array: str
    kind: str  # "load", "store" or "atomic"
    is_shared: bool
    cost: int  # sectors, or wavefronts
    least: int
    worst: Access  # its dearest request


@dataclass(frozen=True, kw_only=True)
class Line(Counts):
    stage: str
    line: int
    text: str
    accesses: tuple[LineAccess, ...] = ()  # the most wasteful first


class Lines(tuple[Line, ...]):
    def to_pandas(self) -> Any:
        names = ("stage", "line", "text", *asdict(Counts()))
        return import_module("pandas").DataFrame(
            [[getattr(each, name) for name in names] for each in self], columns=names
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Trace:
    """Counts cover the stages that run on each call. Where it is not `complete` they are scaled up from a sample."""

    title: str
    complete: bool  # every instruction of every block ran
    outputs: Arrays = field(default_factory=dict)  # by name; empty unless it is complete
    matches_reference: bool | None = None  # None if nothing could be compared
    mismatch: str = ""  # the first wrong element, as a sentence
    findings: tuple[Finding, ...] = ()
    totals: Counts = field(default_factory=Counts)
    lines: Lines = field(default_factory=Lines)
    blocks: int = 0  # in the grids
    traced_blocks: int = 0
    skipped_rounds: int = 0  # of long loops
    is_rough: bool = False  # some of those were not like the rounds that were counted for them
    stopped: str | None = None  # why it did not reach the end: the counts are then only of what ran

    @property
    def source(self) -> str:
        """The label that goes beside its counts."""
        return "traced" if self.complete else "traced in part" if self.stopped else "traced, from a sample"

    def to_pandas(self) -> Any:
        return self.lines.to_pandas()

    def __repr__(self) -> str:
        return import_module("explorer.explanations.traces").trace_text(self)

    def _repr_html_(self) -> str:
        return import_module("explorer.figures.lines").trace_html(self)
