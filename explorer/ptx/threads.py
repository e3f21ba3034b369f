"""The threads of a batch of blocks: their registers, and which of them the running instruction is for."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.ptx.counts import Counter
from explorer.ptx.findings import Findings, Touch
from explorer.ptx.groups import Groups
from explorer.ptx.mbarriers import Mbarriers
from explorer.ptx.memory import Memory
from explorer.ptx.ordering import Ordering
from explorer.ptx.program import Program
from explorer.ptx.syntax import Unsupported
from explorer.ptx.values import STORAGE, Reader
from explorer.ptx.witness import UNDEFINED, Witness
from explorer.units import round_up

Dim3 = tuple[int, int, int]
WARPGROUP = 128  # threads
_NEIGHBOURS = 4  # on each side of a thread at fault
# What a write must keep of a register, as `Threads.keeps`.
NOTHING, OTHER_PATHS, UNGUARDED = 0, 1, 2
_CLOCKS = {  # the first bit of the time that each has, and how many
    **dict.fromkeys(("%clock", "%globaltimer_lo"), (0, 32)),
    **dict.fromkeys(("%clock_hi", "%globaltimer_hi"), (32, 32)),
    **dict.fromkeys(("%clock64", "%globaltimer"), (0, 64)),
}


@dataclass(eq=False)
class Run:
    """What the batches of one launch share."""

    program: Program
    grid: Dim3
    block: Dim3
    shared_bytes: int
    # Those that run, by their place in the grid; those of a cluster stand together, by rank.
    blocks: np.ndarray
    memory: Memory
    counter: Counter
    ordering: Ordering
    textures: dict[int, Any]
    is_triton: bool
    witness: Witness | None = None
    findings: Findings = field(default_factory=Findings)


class Threads:
    def __init__(self, run: Run, first: int, blocks: int) -> None:
        self.run, self.blocks = run, slice(first, first + blocks)
        self.memory, self.counter, self.ordering, self.findings = (
            run.memory,
            run.counter,
            run.ordering,
            run.findings,
        )
        self.width = round_up(math.prod(run.block), 32)
        self.count = blocks * self.width
        self.all_lanes = np.arange(self.count)
        self.ids = self.all_lanes + first * self.width  # unique in the run
        self.alive = self.all_lanes % self.width < math.prod(run.block)
        self.temporaries = run.program.temporaries
        self.carry = np.zeros(1, bool)
        self.cluster = math.prod(run.program.linked.cluster)  # blocks in each
        self.cluster_arrivals = np.zeros(self.count, np.int64)  # of each thread, at its cluster's barrier
        self.warpgroup = self.all_lanes - self.all_lanes % self.width % WARPGROUP  # its first lane
        self.copies, self.bulk_stores, self.products = (Groups(self.count) for _ in range(3))
        self.mbarriers = Mbarriers()
        unset = {bits: np.zeros(1, storage) for bits, storage in STORAGE.items()}
        if run.witness and run.witness.spoils_registers:
            unset[32] = np.full(1, UNDEFINED, STORAGE[32])
        special = self._special_registers()
        self.registers = _Registers(
            {name: unset.get(bits, unset[64]) for name, bits in run.program.registers.items() if "#" in name}
            | {
                name: np.asarray(special[name], STORAGE[bits]).reshape(-1)
                for name, bits in run.program.registers.items()
                if name in special
            }
        )
        self.activate(self.alive, NOTHING)

    def activate(self, mask: np.ndarray, keeps: int) -> None:
        self.active, self.keeps, self._lanes = mask, keeps, None

    @property
    def lanes(self) -> np.ndarray:
        if self._lanes is None:
            self._lanes = np.flatnonzero(self.active)  # type: ignore[assignment]
        return self._lanes  # type: ignore[return-value]

    def of_lanes(self, read: Reader) -> np.ndarray:
        """An operand, for each of `lanes`."""
        return np.broadcast_to(read(self), self.count)[self.lanes]

    def warps_of(self, mask: np.ndarray) -> np.ndarray:
        """Those that have any of these threads, by their numbers in the run."""
        return self.ids[::32][self.by_warp(mask).any(axis=1)] >> 5

    def by_warp(self, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, self.count).reshape(-1, 32)

    def by_block(self, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, self.count).reshape(-1, self.width)

    def sync_warps(self) -> None:
        """An instruction that a warp's threads execute together orders their accesses."""
        self.ordering.warp_sync[self.warps_of(self.active)] = self.ordering.now

    def fence(self) -> None:
        self.ordering.fence[self.blocks][self.by_block(self.active).any(axis=1)] = self.ordering.now

    def proxy_fence(self) -> None:
        self.ordering.proxy_fence[self.ids[self.lanes] // self.width] = self.ordering.now

    def describe(self, thread: int) -> str:
        block, place = divmod(int(thread), self.width)
        of_block = (
            f" of block {_spelled(int(self.run.blocks[block]), self.run.grid)}"
            if max(self.run.grid) > 1
            else ""
        )
        return f"thread {_spelled(place, self.run.block)}{of_block}"

    def touch(self, thread: int, line: int, verb: str, place: str, is_faulty: bool = True) -> Touch:
        thread = int(thread)
        return Touch(self.describe(thread), thread // self.width, thread >> 5, line, verb, place, is_faulty)

    def around(
        self, lanes: np.ndarray, is_faulty: np.ndarray, line: int, verb: str, place: Callable[[int], str]
    ) -> Iterator[Touch]:
        """The first of `lanes` at fault, and its neighbours in its block. `place` takes an index into them."""
        _, firsts = np.unique(lanes, return_index=True)
        fault = int(is_faulty.argmax())
        middle = int(np.searchsorted(lanes[firsts], lanes[fault]))
        firsts[middle] = fault
        for index in firsts[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS].tolist():
            if lanes[index] // self.width == lanes[fault] // self.width:
                yield self.touch(self.ids[lanes[index]], line, verb, place(index), bool(is_faulty[index]))

    def _special_registers(self) -> dict[str, Any]:
        run, place = self.run, self.all_lanes % self.width
        lane, block = place % 32, np.repeat(run.blocks[self.blocks], self.width)
        found: dict[str, Any] = {
            "%laneid": lane,
            "%warpid": place // 32,
            "%dynamic_smem_size": run.shared_bytes,
            **{"%smid": 0, "%nsmid": 1, "%nwarpid": 64},  # every block runs on the tracer's one SM
        }
        for name, index, sizes in (("tid", place, run.block), ("ctaid", block, run.grid)):
            for axis, value, size in zip("xyz", _coordinates(index, sizes), sizes, strict=True):
                found |= {f"%{name}.{axis}": value if size > 1 else 0, f"%n{name}.{axis}": size}
        rank, ranks = 0, 1
        for axis, size in zip("xyz", run.program.linked.cluster, strict=True):
            found[f"%clusterid.{axis}"], within = divmod(found[f"%ctaid.{axis}"], size)
            found[f"%nclusterid.{axis}"] = found[f"%nctaid.{axis}"] // size
            found |= {f"%cluster_ctaid.{axis}": within, f"%cluster_nctaid.{axis}": size}
            rank, ranks = rank + ranks * within, ranks * size
        found |= {"%cluster_ctarank": rank, "%cluster_nctarank": ranks}
        below = (1 << lane) - 1
        masks = {"eq": below + 1, "lt": below, "le": 2 * below + 1, "gt": ~(2 * below + 1), "ge": ~below}
        return found | {f"%lanemask_{name}": mask & 2**32 - 1 for name, mask in masks.items()}


class _Registers(dict[str, np.ndarray]):
    _time = 0

    def __missing__(self, name: str) -> np.ndarray:
        """A clock measures nothing here. It only moves on, so that a loop that waits for it ends."""
        if name not in _CLOCKS:
            raise Unsupported(f"the register {name}")
        self._time += 1024
        shift, bits = _CLOCKS[name]
        return np.array([self._time >> shift], np.uint64).astype(STORAGE[bits])


def _coordinates(index: Any, sizes: Dim3) -> tuple[Any, Any, Any]:
    return index % sizes[0], index // sizes[0] % sizes[1], index // (sizes[0] * sizes[1])


def _spelled(index: int, sizes: Dim3) -> str:
    used = _coordinates(index, sizes)[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1]
    return str(used if len(used) > 1 else index)
