"""Threads that wait at barriers, and their release."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from explorer.ptx.loops import loop_of
from explorer.ptx.program import BasicBlock
from explorer.ptx.syntax import Immediate, Instruction
from explorer.ptx.threads import OTHER_PATHS, Threads
from explorer.ptx.values import reader, writer

Group = tuple[BasicBlock, np.ndarray]
_CLUSTER = Immediate(16)  # the number of its barrier, after the block's own sixteen


@dataclass(eq=False)
class _Waiting:
    barrier: Instruction
    following: BasicBlock
    mask: np.ndarray
    number: int
    expected: int  # threads; 0 for the whole block
    bypassing: np.ndarray  # threads that have meanwhile worked on what lies beyond it


class Barriers:
    """A thread that has exited counts as arrived, as on a GPU. One that goes on past the barrier is a finding."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self.waiting: list[_Waiting] = []
        # Triton's blocks do not part. If they go on at once, those that leave a loop early wait for the rest.
        program = threads.run.program
        self._is_eager = threads.run.is_triton and not any(
            loop_of(program, each).may_spin for each in program.blocks if each.loop
        )
        self._arrivals: dict[int, np.ndarray] = {}  # by bar.arrive, for each barrier and block
        self._published: dict[int, np.ndarray] = {}  # for each named barrier and block: a clock

    def arrive(self, barrier: Instruction, following: BasicBlock, mask: np.ndarray) -> list[Group]:
        """Returns the threads that go on at once."""
        threads = self._threads
        if self._is_eager and len(barrier.operands) == 1:
            arrived = threads.by_block(mask)
            if ((is_whole := arrived.all(axis=1)) == arrived.any(axis=1)).all():
                threads.ordering.pass_barrier(threads.blocks.start + np.flatnonzero(is_whole))
                return [(following, mask)]
        operands = barrier.operands[1:-1] if barrier.has("red") else barrier.operands or (_CLUSTER,)
        if barrier.has("red"):  # tried now, so that a malformed one stops the run at its own line
            reader(barrier.operands[-1], "pred")(threads) & mask
            writer(barrier.operands[0], barrier.modifiers[-1])
        number, *counts = (reader(each, "u32")(threads) for each in operands)
        expected = int(np.broadcast_to(counts[0], threads.count)[mask.argmax()]) if counts else 0
        for each in np.unique(number[mask] if len(number) > 1 else number).tolist():
            its = mask & (number == each) if len(number) > 1 else mask
            if expected:
                self._publish(each, its)
            if barrier.has("arrive"):
                self._arrivals[each] = self._arrivals.get(each, 0) + self._whole_warps(its)
            else:
                self.waiting.append(_Waiting(barrier, following, its, each, expected, np.zeros_like(mask)))
        return [(following, mask)] if barrier.has("arrive") else []

    def note(self, block: BasicBlock, mask: np.ndarray) -> None:
        """These threads are about to run the block."""
        for each in self.waiting:
            if not (each.expected or each.barrier.has("cluster")) and _lies_beyond(block, each.following):
                each.bypassing |= mask
        if together := for_whole_warps(block):
            by_warp = self._threads.by_warp(mask)
            if (is_split := by_warp.any(axis=1) & ~by_warp.all(axis=1)).any():
                warp = is_split.argmax()
                thread = self._threads.describe(self._threads.ids[32 * warp + by_warp[warp].argmax()])
                message = (
                    f"Line {together.line} has {thread} run `{together.opcode}`, which needs its whole warp, "
                    f"with only {by_warp[warp].sum()} of the 32 lanes."
                )
                self._threads.findings.add("divergent barrier", together.line, message)

    def release(self) -> list[Group]:
        threads, released = self._threads, []
        for number in {each.number for each in self.waiting}:
            here = [each for each in self.waiting if each.number == number]
            arrived = np.logical_or.reduce([each.mask for each in here])
            if here[0].barrier.has("cluster"):
                passing = self._pass_in_cluster(arrived)
            elif expected := here[0].expected:
                count = self._whole_warps(arrived) + self._arrivals.get(number, 0)
                is_open = count >= np.minimum(
                    expected, self._whole_warps(threads.alive) + self._arrivals.get(number, 0)
                )
                is_open &= threads.by_block(arrived).any(axis=1)
                self._arrivals[number] = np.where(
                    is_open, np.maximum(0, count - expected), self._arrivals.get(number, 0)
                )
                passing = np.repeat(is_open, threads.width)
                warps = threads.warps_of(arrived & passing)
                threads.ordering.follow(warps, self._published[number][self._block_of(warps)])
            else:
                is_open = threads.by_block(arrived | ~threads.alive).all(axis=1)
                self._check_divergence(here)
                threads.ordering.pass_barrier(threads.blocks.start + np.flatnonzero(is_open))
                passing = np.repeat(is_open, threads.width)
            for each in here:
                going = each.mask if passing.all() else each.mask & passing
                if going.any():
                    self._reduce(each.barrier, going, arrived)
                    released.append((each.following, going))
                each.mask = each.mask & ~passing
        self.waiting = [each for each in self.waiting if each.mask.any()]
        return released

    def report_deadlock(self) -> None:
        first = self.waiting[0]
        whose = "cluster" if first.barrier.has("cluster") else "block"
        self._report(first, first.mask, f"which too few of its {whose}'s threads can ever reach")

    def _pass_in_cluster(self, waiting: np.ndarray) -> np.ndarray:
        """Those whose whole cluster has arrived as often as they have."""
        threads = self._threads
        span, arrivals = threads.cluster * threads.width, threads.cluster_arrivals
        fewest = np.where(threads.alive, arrivals, arrivals.max()).reshape(-1, span).min(axis=1)
        passing = waiting & (arrivals <= np.repeat(fewest, span))
        threads.ordering.pass_cluster_barrier(threads.warps_of(passing))
        return passing

    def _check_divergence(self, here: list[_Waiting]) -> None:
        threads = self._threads
        for each in here:
            others = [(each.bypassing & ~threads.alive, "goes on without ever reaching it")] + [
                (other.mask, f"waits at another, on line {other.barrier.line}")
                for other in here[here.index(each) + 1 :]
                if other.barrier is not each.barrier
                and (each.barrier.opcode == "bar" or each.barrier.has("aligned"))
            ]
            for mask, how in others:
                both = threads.by_block(mask).any(axis=1) & threads.by_block(each.mask).any(axis=1)
                if both.any():
                    in_block = threads.all_lanes // threads.width == both.argmax()
                    other = threads.describe(threads.ids[(mask & in_block).argmax()])
                    self._report(each, each.mask & in_block, f"but {other} {how}", mask & in_block)

    def _report(
        self, waiting: _Waiting, mask: np.ndarray, rest: str, absent: np.ndarray | None = None
    ) -> None:
        threads, line = self._threads, waiting.barrier.line
        message = f"Line {line} has {threads.describe(threads.ids[mask.argmax()])} wait at a barrier, {rest}."
        lanes = np.flatnonzero(mask if absent is None else mask | absent)
        touches = threads.around(lanes, ~mask[lanes], line, "", lambda _: "") if absent is not None else ()
        threads.findings.add("divergent barrier", line, message, None, touches)

    def _reduce(self, barrier: Instruction, going: np.ndarray, arrived: np.ndarray) -> None:
        """__syncthreads_count, _and and _or."""
        if not barrier.has("red"):
            return
        threads = self._threads
        votes = threads.by_block(reader(barrier.operands[-1], "pred")(threads) & arrived).sum(axis=1)
        everyone = threads.by_block(arrived).sum(axis=1)
        result = votes if barrier.has("popc") else votes == everyone if barrier.has("and") else votes > 0
        threads.activate(going, OTHER_PATHS)
        writer(barrier.operands[0], barrier.modifiers[-1])(threads, np.repeat(result, threads.width))

    def _publish(self, number: int, mask: np.ndarray) -> None:
        """Whoever passes this barrier will follow all that these warps have done, and have followed."""
        threads = self._threads
        warps, shape = threads.warps_of(mask), (threads.count // threads.width, threads.ordering.warps)
        published = self._published.setdefault(number, np.zeros(shape, np.int64))
        np.maximum.at(published, self._block_of(warps), threads.ordering.clocks(warps))

    def _block_of(self, warps: np.ndarray) -> np.ndarray:
        """In the batch."""
        return 32 * warps // self._threads.width - self._threads.blocks.start

    def _whole_warps(self, mask: np.ndarray) -> np.ndarray:
        return 32 * np.asarray(mask.reshape(-1, self._threads.width // 32, 32).any(axis=2)).sum(axis=1)


@lru_cache(maxsize=4096)
def for_whole_warps(block: BasicBlock) -> Instruction | None:
    return next((each for each in block.instructions if each.has("aligned") and not each.guard), None)


@lru_cache(maxsize=4096)
def _lies_beyond(block: BasicBlock, start: BasicBlock) -> bool:
    """Whether it does anything, and every way from `start` to the kernel's end leads through it.

    A thread that returns early, even after some last work of its own, runs no such block.
    """
    has_work = not all(each.is_merged for each in block.instructions) or (block.ending and block.ending.guard)
    if not has_work or block not in start.reachable:
        return False
    seen, stack = {block, start}, [start] * (start is not block)
    while stack:
        each = stack.pop()
        if not each.successors or (each.ending and each.ending.opcode in ("ret", "exit")):
            return False
        stack += set(each.successors) - seen
        seen.update(each.successors)
    return True
