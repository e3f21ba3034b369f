"""The Plan: plain data that drives the plots, the predictor, the GPU worker, the tracer and the export."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from explorer.core.arguments import Argument, Descriptor, Field
from explorer.core.kernel_source import KernelSource
from explorer.core.workspace import Workspace
from explorer.hardware.device import Pipe
from explorer.hardware.peaks import TENSOR_PIPES
from explorer.tensors.storage import RowMajor, Shape, Storage
from explorer.units import ceil_div

Dim3 = tuple[int, int, int]
Level = Literal["block", "warp", "thread"]


@dataclass(frozen=True)
class Tensor:
    """An input or output of the problem, and how it lies in GPU memory."""

    name: str
    dtype: str
    shape: Shape  # logical, as a user would pass it
    storage: Storage = field(default_factory=RowMajor)
    is_input: bool = True
    is_output: bool = False
    is_constant: bool = False  # weights: cold timing does not rotate them

    @property
    def size_bytes(self) -> int:
        return self.storage.elements(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one launch asks of each part of the GPU, summed over its grid. The predictor's input."""

    pipe: Pipe | None = None  # None if it only moves data
    dtype: str = "int8"  # of the operands, where the pipe is a tensor core's
    useful_operations: int = 0
    issued_operations: int = 0  # with the padding of tiles and channels
    skipped_operations: int = 0  # issued ones that fall on an image's padding and never run
    exponentials: float = 0  # a lane's each, on the special-function units
    dram_bytes: float  # each distinct byte once
    scratch_bytes: float = 0  # of those, what one stage leaves for the next, which L2 may keep
    # Bytes that later blocks ask for again, each with the distinct bytes that pass through L2 in between.
    rereads: tuple[tuple[float, float], ...] = ()
    l2_bytes: float = 0  # requested of L2, in whole 32-byte sectors
    shared_wavefronts: float = 0  # 128-byte passes through shared memory or L1, replays included
    bank_conflicts: int = 1  # the n of the main loop's worst n-way conflict
    instructions: float = 0  # warp instructions, roughly
    steps: float = 1  # trips to global memory that one tile makes in sequence
    steps_in_flight: int = 1  # how many of those trips overlap
    trips_per_step: float = 1  # more, where a step's own loads wait for each other
    tiles: int | None = None  # units of work, where a persistent grid loops over them
    busiest_share: float = 0  # of the work, on the SM that gets most, where tiles differ in length
    barriers: float = 0  # that one block passes
    tma_clocks: float = 0  # that the SMs' copy engines spend
    epilogue_clocks: float = 0  # in which a tile's warps store it, and so multiply nothing
    teams: int = 1  # of warps in a block, each on a tile of its own
    working_warps: float = 1  # the share of the warps that work on a tile: not those that return at once
    scattered_loads: float = 0  # lines of 128 bytes asked of L2, beyond the fewest that would hold the data
    scattered_stores: float = 0
    # Only a trace counts the rest.
    busiest_pipe: str = ""  # such as "the special-function units"
    pipe_clocks: float = 0  # that one SM would need on it; they stand in for the operations
    atomic_sectors: float = 0
    contended_atomics: float = 0  # that must be done one after another
    spilled_words: float | None = None  # that warps store and load, where the machine code tells
    main_rounds: float = 0  # or else spills are taken to be in the busiest basic block, which runs this often
    ring_steps: float = 0  # of the steps, the asynchronous copies, which alone are in flight together
    longest_block: float = 1  # its instructions, over the average block's
    tensor_clocks: float = 0  # that one SM would need on its tensor cores
    products_run_on: bool = False  # while the warps that started them do other things

    @property
    def is_traced(self) -> bool:
        return bool(self.busiest_pipe)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One kernel launch."""

    name: str
    kernel: KernelSource
    grid: Dim3
    block: Dim3
    arguments: tuple[Argument, ...]
    work: Work
    shared: tuple[tuple[str, int], ...] = ()  # dynamic shared memory, as named parts
    cluster: int = 1  # blocks that run together, so that it is known where nothing compiles
    symbols: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)  # what its variables start with
    doubt: str = ""  # why the arguments do not suit the declaration, unless the compiler finds a typo in that
    once: bool = False  # runs beforehand, not on every call
    # Programmatic dependent launch (sm_90): it may start before the kernel ahead of it ends, and waits for that itself.
    starts_early: bool = False
    is_cooperative: bool = False  # all its blocks run at once, so that they may wait for each other
    call: tuple[
        Field | Descriptor, ...
    ] = ()  # Triton's arguments, which give `arguments` once it has compiled
    # These three guide the estimate of registers and spills where nothing compiles.
    live_registers: int = 0  # values that a thread must hold all through the main loop
    operand_registers: int = 0  # more that it loads ahead, as far as there is room
    min_blocks: int = 1  # that its launch bounds promise an SM, which caps the registers

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def shared_bytes(self) -> int:
        return sum(size for _, size in self.shared)


@dataclass(frozen=True)
class TileAxis:
    """One axis of the problem, and the nested tiles laid along it."""

    name: str  # plural, so that it reads after a number
    extent: int
    block: int = 1
    warp: int = 1
    thread: int = 1
    tiles: int = 0  # left out, as many as cover the extent
    computed: int = 0  # places that work is issued for; left out, all those of its tiles

    def __post_init__(self) -> None:
        object.__setattr__(self, "tiles", self.tiles or ceil_div(self.extent, self.block))
        object.__setattr__(self, "computed", self.computed or self.tiles * self.block)

    @property
    def filled(self) -> float:
        return self.extent / self.computed


@dataclass(frozen=True, kw_only=True)
class Plan:
    stages: tuple[Stage, ...]
    main: int  # index of the stage that does the problem's arithmetic
    tensors: tuple[Tensor, ...]
    workspace: Workspace = field(default_factory=Workspace)
    # Every axis of the output: a tile's rows, then all that makes up its columns. Their tiles multiply to the
    # main stage's, and their `filled`, with that of `depth` and what the mask leaves, to `useful_share`.
    tiling: tuple[TileAxis, ...] = ()
    depth: TileAxis | None = None  # the axis that is summed over; its tiles are a block's steps
    masked_share: float = 0  # of the work that their padding leaves, what a mask then throws away
    notes: tuple[str, ...] = ()  # whole sentences on choices and cliffs that the figures do not show
    upstream_shared_bytes: int | None = None  # what the system that we follow would use
    not_runnable: str | None = None  # why it is sizes only, if it is

    @property
    def main_stage(self) -> Stage:
        return self.stages[self.main]

    @property
    def memory_bytes(self) -> int:
        """All that must be in the GPU's memory at once."""
        tensors = sum(tensor.size_bytes for tensor in self.tensors)
        return tensors + self.workspace.total_bytes + self.workspace.persistent_bytes

    @property
    def output_tiles(self) -> int:
        return math.prod(axis.tiles for axis in self.tiling)

    def tile(self, level: Level) -> tuple[int, int]:
        """Rows and columns, in elements. Only for a plan with a tiling."""
        rows, *columns = (getattr(axis, level) for axis in self.tiling)
        return rows, math.prod(columns)

    def computes(self, index: int) -> bool:
        """Whether a stage is the main one or another product on the tensor cores. The rest move data."""
        return index == self.main or self.stages[index].work.pipe in TENSOR_PIPES

    @property
    def useful_share(self) -> float:
        work = self.main_stage.work
        return work.useful_operations / work.issued_operations if work.issued_operations else 1.0
