"""Run a batch of blocks. The threads that are furthest behind go first, under a mask, so that they meet again."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from explorer.ptx.barriers import Barriers
from explorer.ptx.idle import is_arithmetic
from explorer.ptx.instructions import step_for
from explorer.ptx.instructions.warp import lane_bits
from explorer.ptx.loops import Loop, Skipper, loop_of
from explorer.ptx.program import BasicBlock, is_barrier, is_mbarrier_wait, is_warp_sync
from explorer.ptx.syntax import UNSUITED, Instruction, Stopped, Unsupported
from explorer.ptx.threads import NOTHING, OTHER_PATHS, Threads
from explorer.ptx.values import Step, reader
from explorer.ptx.waits import Waits

_SPINS = 16  # rounds of a loop that may be waiting, before other threads get a turn
_HURRY_STEPS = 1.5e6  # after which a sample skips roughly
_WAITING_STEPS = 5e5  # after which it ignores mbarriers, so that it can skip at all
_BLOCKS_PER_TICK = 64


class OutOfSteps(Exception):
    def __init__(self, loop: Loop, rounds: int) -> None:
        self.loop, self.rounds = loop, rounds


class Stuck(Exception):
    """Every thread that could run is polling for something that none of them will change."""

    def __init__(self, line: int) -> None:
        self.line = line


@dataclass
class Meter:
    """Steps are a measure of effort that is the same on every machine: about a microsecond of NumPy each."""

    limit: float
    tick: Callable[[], object]  # called now and then, and may raise
    steps: float = 0
    instructions: int = 0
    accesses: int = 0

    def charge(self, block: BasicBlock, threads: Threads, left_out: int) -> None:
        """Steps are for what runs. The other two are for what would, if nothing were idle."""
        count = len(block.instructions) + 4  # choosing and ending a block take time too
        accesses = block.accesses + block.products * threads.run.is_triton  # which unrolls them by hundreds
        self.instructions, self.accesses = self.instructions + count, self.accesses + accesses
        self.steps += steps_for(
            count - left_out, block.idle_accesses if threads.memory.idle else accesses, threads.count
        )


def steps_for(instructions: float, accesses: float, threads: int) -> float:
    return instructions * (3 + threads / 500) + accesses * (60 + threads / 10)


class Machine:
    def __init__(self, threads: Threads, meter: Meter, *, may_skip: bool) -> None:
        self.threads, self.meter = threads, meter
        self.skipper = Skipper(threads) if may_skip else None
        self._barriers = Barriers(threads)
        self._waits = Waits(threads)
        self._is_deadlocked = False
        self._ready: dict[BasicBlock, np.ndarray] = {threads.run.program.blocks[0]: threads.alive}
        self._spinning: list[tuple[BasicBlock, np.ndarray]] = []
        self._meeting: list[tuple[BasicBlock, np.ndarray]] = []  # at a __syncwarp, for lanes on other paths
        self._last_spin: dict[object, np.ndarray] = {}
        self._all_spin = False  # at that last spin
        self._rounds: Counter[BasicBlock] = Counter()  # of each loop that is running

    def run(self) -> None:
        visits = 0
        while self._ready or self._wake():
            block = min(self._ready, key=lambda each: each.rank)
            asking = self._ready.pop(block)
            if (mask := asking if self._is_deadlocked else self._waits.admit(block, asking)) is None:
                continue
            for latch in [each for each in self._rounds if not each.loop[0].rank <= block.rank <= each.rank]:
                self._leave(latch)
            self.meter.charge(block, self.threads, len(block.instructions) - len(self._steps_of(block)))
            if (visits := visits + 1) % _BLOCKS_PER_TICK == 0 or len(block.instructions) > 100:
                self.meter.tick()
            if block.loop:
                self._go_round(block, mask)
            else:
                self._execute(block, mask)

    def _wake(self) -> bool:
        if self._meeting:
            while self._meeting:
                block, mask = self._meeting.pop()
                self.threads.activate(mask, OTHER_PATHS)
                self.threads.sync_warps()
                self._send(block, mask)
            return True
        released = [*self._barriers.release(), *self._waits.release()] or self._waits.release_lanes()
        if released or self._spinning:
            self._waits.made_progress()
        if self._spinning and not released:
            self._check_progress()
            self._all_spin = not (self._barriers.waiting or self._waits.blocks)
        elif not self._all_spin:  # else these barriers are the polling loops' own, as in Triton's
            self._last_spin = {}
        released = released or self._waits.time_out()
        self._is_deadlocked = not (released or self._spinning)
        if self._is_deadlocked:
            released = self._waits.release_warps()
        for block, mask in (*released, *self._spinning):
            self._send(block, mask)
        self._spinning = []
        if self._barriers.waiting and not self._ready:
            self._barriers.report_deadlock()
            raise Stopped(
                f"The threads wait for ever at the barrier on line {self._barriers.waiting[0].barrier.line}."
            )
        return bool(self._ready)

    def _check_progress(self) -> None:
        state: dict[object, np.ndarray] = dict([*self.threads.registers.items(), *self._spinning])
        last, self._last_spin = self._last_spin, state
        if last.keys() == state.keys() and all(
            last[key] is now or np.array_equal(last[key], now) for key, now in state.items()
        ):
            program, header = self.threads.run.program, self._spinning[0][0]
            latch = next(each for each in program.blocks if each.loop and each.following is header)
            raise Stuck(loop_of(program, latch).line)

    def _leave(self, latch: BasicBlock) -> None:
        paused = {*self._waits.blocks, *(each.following for each in self._barriers.waiting)}
        if not (
            self._spinning
            or self._meeting
            or any(latch.loop[0].rank <= each.rank <= latch.rank for each in paused)
        ):
            del self._rounds[latch]
            if self.skipper:
                self.skipper.leave(latch)

    def _go_round(self, latch: BasicBlock, mask: np.ndarray) -> None:
        assert latch.following
        program = self.threads.run.program
        self._rounds[latch] += 1
        if self.meter.steps > self.meter.limit:
            longest, rounds = self._rounds.most_common(1)[0]
            raise OutOfSteps(loop_of(program, longest), rounds)
        if self.skipper:
            is_due = self.meter.steps > _WAITING_STEPS and not self.threads.mbarriers.are_ignored
            if is_due and loop_of(program, latch).uses_mbarriers:
                self.skipper.ignore_mbarriers()
            self.skipper.at_latch(latch, mask, self.meter.instructions, self.meter.steps > _HURRY_STEPS)
        if self._rounds[latch] % _SPINS == 0 and loop_of(program, latch).may_spin:
            self._spinning.append((latch.following, mask))
        else:
            self._send(latch.following, mask)

    def _steps_of(self, block: BasicBlock) -> list[tuple[Instruction, Step]]:
        idle = self.threads.memory.idle
        if (steps := block.steps.get(bool(idle))) is None:
            kept = (each for each in block.instructions if each not in idle or not is_arithmetic(each))
            steps = block.steps[bool(idle)] = [(each, step_for(each)) for each in kept]
        return steps

    def _execute(self, block: BasicBlock, mask: np.ndarray) -> None:
        threads = self.threads
        is_everyone = not (
            self._ready or self._meeting or self._barriers.waiting or self._spinning or self._waits.blocks
        )
        threads.activate(mask, NOTHING if is_everyone else OTHER_PATHS)
        threads.counter.visit(block, mask)
        self._barriers.note(block, mask)
        instruction: Instruction | None = None
        try:
            for instruction, step in self._steps_of(block):  # noqa: B007
                step(threads)
            instruction = block.ending
            self._end(block, mask)
        except UNSUITED as error:
            assert instruction
            # PTX that the assembler would refuse ends here too, as operands that do not suit the instruction.
            what = f"{error} in " if isinstance(error, Unsupported) and str(error) else ""
            message = (
                f"The tracer lacks {what}the instruction `{instruction.name}`, on line {instruction.line}."
            )
            raise Stopped(message) from error

    def _end(self, block: BasicBlock, mask: np.ndarray) -> None:
        threads, ending = self.threads, block.ending
        if ending is None:
            self._send(block.following, mask)
            return
        if ending.guard:
            holds = reader(ending.guard, "pred")(threads)
            taken = mask if len(holds) == 1 and holds[0] else mask & holds
            if not taken.any():
                self._send(block.following, mask)
                return
            if taken is not mask and (others := mask & ~holds).any():
                self._send(block.following, others)
                mask = taken
        if is_barrier(ending):
            assert block.following
            for group in self._barriers.arrive(ending, block.following, mask):
                self._send(*group)
        elif is_mbarrier_wait(ending):
            assert block.following
            for group in self._waits.test(ending, block.following, mask):
                self._send(*group)
        elif is_warp_sync(ending):
            assert block.following
            threads.activate(mask, OTHER_PATHS)
            absent = lane_bits(threads, threads.alive & ~mask)
            is_early = mask & (reader(ending.operands[0], "b32")(threads) & absent != 0)
            threads.sync_warps()
            if is_early.any():
                self._meeting.append((block.following, is_early))
            if (others := mask & ~is_early).any():
                self._send(block.following, others)
        elif ending.opcode == "brx":
            index = reader(ending.operands[0], "u32")(threads)
            for number, target in enumerate(block.targets):
                if (its := mask & (index == number)).any():
                    self._send(target, its)
        else:
            self._send(block.targets[0] if block.targets else None, mask)

    def _send(self, block: BasicBlock | None, mask: np.ndarray) -> None:
        """To a block, or else out of the kernel."""
        if block is None:
            self.threads.alive = self.threads.alive & ~mask
        else:
            self._ready[block] = self._ready[block] | mask if block in self._ready else mask
