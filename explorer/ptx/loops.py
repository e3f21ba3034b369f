"""Skip ahead in a loop whose counters and addresses advance evenly, and count the skipped rounds as the last ones."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from explorer.ptx import dataflow
from explorer.ptx.program import BasicBlock, Program
from explorer.ptx.syntax import Register, registers_in
from explorer.ptx.threads import Threads
from explorer.ptx.values import TYPES, constant, types_of

_PERIODS = (1, 2, 3, 4, 5, 6, 7, 8)  # rounds after which a pipeline's stage comes back
_LAST_ROUNDS = 1  # are really run, since that is where a loop oversteps
_LEAST_SAVED = 300  # instructions; a shorter loop is simply run
_MOST_TRIES = 24
_AFFINE = ("add", "sub", "neg", "mov", "mul", "mad", "shl", "cvt", "cvta", "selp", "setp")
_POLLING = ("volatile", "acquire", "relaxed")


@dataclass(frozen=True)
class Loop:
    line: int
    blocks: set[BasicBlock]
    carried: tuple[str, ...]  # registers that one round hands to the next
    written: set[str]
    affine: set[str]  # of the carried and the compared: those made by sums and products of integers alone
    wrapping: set[str]  # of the carried: those that a comparison may reset, as it does a ring's index
    for_addresses: set[str]
    tests: list[
        tuple[Any, Any, str, bool]
    ]  # each integer comparison: its operands, type, and if an exit needs it
    is_countable: bool  # every way out hangs on those comparisons alone
    may_spin: bool  # it may be waiting for another thread
    uses_mbarriers: bool


class _Round(NamedTuple):
    registers: dict[str, np.ndarray]
    mark: tuple[int, int]
    instructions: float
    mask: np.ndarray


@lru_cache(maxsize=256)
def loop_of(program: Program, latch: BasicBlock) -> Loop:
    blocks = {*latch.loop, latch}
    inside = [each for block in latch.loop for each in block.everything]
    members = set(inside)
    exits = [
        block.ending
        for block in latch.loop
        if block.ending
        and (not blocks.issuperset(block.successors) or block.ending.opcode in ("ret", "exit"))
    ]
    deciding = dataflow.sources_of(program, (each.name for one in exits for each in one.read), members)
    written = dict.fromkeys(each.name for one in inside for each in one.written)
    tests, is_countable = [], bool(exits)
    for instruction in inside:
        is_deciding = any(each.name in deciding for each in instruction.written)
        if (
            instruction.opcode == "setp"
            and (kind := types_of(instruction)[-1])[0] in "sub"
            and kind != "bf16"
        ):
            tests.append((instruction.operands[1], instruction.operands[2], kind, is_deciding))
        elif is_deciding and (instruction.opcode in ("setp", "testp") or dataflow.reads_data(instruction)):
            is_countable = False
    carried = tuple(name for name in written if not members.issuperset(program.definitions[name]))
    compared = {each.name for test in tests for each in registers_in(test[:2])}
    curved = {
        each.name
        for one in inside
        if (one.opcode not in _AFFINE and one.space != "param") or one.has("hi", "f16", "f32", "f64")
        for each in one.written
    } - dataflow.invariants(program, inside)
    affine = {*carried, *compared} - dataflow.dependents_of(inside, curved)
    predicates = (name for name, bits in program.registers.items() if bits == 1)
    back = [block.ending for block in latch.loop if block.ending and latch in block.successors]
    return Loop(
        line=min(
            (each.line for each in (*exits, *back) if each.line), default=inside[0].line if inside else 0
        ),
        blocks=blocks,
        carried=carried,
        written=set(written),
        affine=affine,
        wrapping=(set(carried) - deciding) & dataflow.dependents_of(inside, predicates),
        for_addresses=dataflow.sources_of(program, dataflow.address_registers(inside), members),
        tests=tests,
        is_countable=is_countable and not (deciding & compared & set(written)) - affine,
        may_spin=any(
            each.opcode == "atom" or (each.has(*_POLLING) and not each.uses_mbarrier) for each in inside
        ),
        uses_mbarriers=any(each.uses_mbarrier for each in inside),
    )


def takes_tickets(program: Program) -> bool:
    """Whether a loop with no fixed number of rounds counts up an atomic, and uses what it finds."""
    return any(
        each.opcode == "atom"
        and each.has("add", "inc")
        and any(one.name in program.used for one in each.written)
        for latch in program.blocks
        if latch.loop and not loop_of(program, latch).is_countable
        for block in latch.loop
        for each in block.instructions
    )


class Skipper:
    """Exact skips come first. In a hurry it skips unlike rounds too, and ignores exits that hang on data."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._history: dict[BasicBlock, tuple[np.ndarray, list[_Round]]] = {}
        self.rounds = 0  # that were skipped
        self.instructions = 0.0  # that they would have run
        self.was_rough = False

    def leave(self, latch: BasicBlock) -> None:
        self._history.pop(latch, None)

    def ignore_mbarriers(self) -> None:
        """Loops that wait for each other can only be skipped one by one, and so must cease to wait."""
        self._threads.mbarriers.are_ignored = True
        self._threads.findings.muted |= {"race", "uninitialised", "endless"}
        if dataflow.is_steered_by_shared_memory(self._threads.run.program):
            self._threads.findings.muted |= {"out of bounds", "misaligned", "divergent barrier"}
        self._history.clear()

    def at_latch(self, latch: BasicBlock, mask: np.ndarray, instructions: int, is_hurried: bool) -> None:
        threads = self._threads
        loop = loop_of(threads.run.program, latch)
        if not (loop.is_countable or is_hurried) or (
            loop.uses_mbarriers and not threads.mbarriers.are_ignored
        ):
            return
        last_mask, rounds = self._history.get(latch, (mask, []))
        may_shrink = is_hurried or threads.run.is_triton
        if last_mask is not mask and (mask & ~last_mask if may_shrink else mask ^ last_mask).any():
            rounds = []
        if len(rounds) >= _MOST_TRIES and is_hurried:
            rounds = []
        self._history[latch] = mask, rounds
        if len(rounds) >= _MOST_TRIES:
            return
        rounds.append(
            _Round(dict(threads.registers), threads.counter.mark(), instructions + self.instructions, mask)
        )
        hurried_periods = (1, 2) if loop.uses_mbarriers else (1,)  # warpgroups often take turns
        for period in hurried_periods if is_hurried else _PERIODS:
            if len(rounds) > 2 * period:
                first, second, third = rounds[-1 - 2 * period :: period]
                pace = _Pace(loop, mask, first, second, third, rounds[-period:-1])
                if is_hurried and period != hurried_periods[-1] and not pace.is_steady:
                    continue
                if times := self._skip(pace, is_hurried):
                    self.rounds += max(1, round(times * period))  # even if only a few blocks skipped
                    rounds.clear()
                    return

    def _skip(self, pace: "_Pace", is_hurried: bool) -> float:
        """Returns how many periods the average warp skipped."""
        threads, loop = self._threads, pace.loop
        if not (is_hurried or (pace.is_steady and np.array_equal(pace.second.mask, pace.mask))):
            return 0
        each = np.floor(pace.periods_left(only_exits=is_hurried)) - _LAST_ROUNDS
        each, times = self._periods_to_skip(np.maximum(0, each), pace.mask, is_hurried)
        if times == np.inf or times * pace.length < _LEAST_SAVED:
            return 0
        steps = {name: pace.step_of(name) for name in loop.carried}
        if is_hurried or not pace.foresees_all:  # it may skip past a comparison that would have reset one
            steps |= {name: None for name in loop.wrapping if np.any(steps[name])}
        uneven = {name for name, step in steps.items() if step is None}
        if uneven & loop.for_addresses and not is_hurried:
            return 0
        for name, step in steps.items():
            if step is not None and step.dtype != bool:
                threads.registers[name] = threads.registers[name] + step * each.astype(np.uint64).astype(
                    step.dtype
                )
        by_block = each.reshape(len(threads.counter.block_weights), -1).max(axis=1)
        threads.counter.repeat(pace.second.mark, times, by_block, loop.blocks)
        self.instructions += times * pace.length
        self.was_rough |= is_hurried
        # What the skipped rounds would have written is missing. Anything that hangs on it could feign a fault.
        program, muted = threads.run.program, threads.findings.muted
        muted.add("uninitialised")
        if loop.for_addresses.intersection(loop.carried) - loop.affine:
            muted.add("race")
        if is_hurried or dataflow.steering(program) & (uneven | dataflow.from_data(program)):
            muted |= {"out of bounds", "misaligned", "race", "divergent barrier"}
        return times

    def _periods_to_skip(
        self, most: np.ndarray, mask: np.ndarray, is_hurried: bool
    ) -> tuple[np.ndarray, float]:
        """For each thread, and on average. Triton's programs have rounds alike but unequal in number, if causal."""
        threads = self._threads
        if threads.run.is_triton:
            is_in = threads.by_block(mask).any(axis=1)
            own = np.where(is_in, threads.by_block(np.where(mask, most, np.inf)).min(axis=1), 0)
            times = np.average(own, weights=is_in * threads.counter.block_weights)
            return np.repeat(own, threads.width) * mask, float(times)
        each = np.where(mask, most if is_hurried else most[mask].min(), 0)
        return each, float(threads.by_warp(each).max(axis=1)[threads.by_warp(mask).any(axis=1)].mean())


class _Pace(NamedTuple):
    """Three rounds, a period apart."""

    loop: Loop
    mask: np.ndarray
    first: _Round
    second: _Round
    third: _Round
    between: list[_Round]  # the second and the third

    @property
    def length(self) -> float:
        return self.third.instructions - self.second.instructions

    @property
    def is_steady(self) -> bool:
        return self.length == self.second.instructions - self.first.instructions

    @property
    def foresees_all(self) -> bool:
        return all(self._side(each, kind) for *operands, kind, _ in self.loop.tests for each in operands)

    def step_of(self, name: str) -> np.ndarray | None:
        """What a register gains in each period, if that is sure to stay the same. A ring's index only seems to."""
        a, b, c = (each.registers[name] for each in (self.first, self.second, self.third))
        if c.dtype == bool or (name not in self.loop.affine and name in self.loop.written):
            return None if (((a != b) | (b != c)) & self.mask).any() else np.zeros(1, c.dtype)
        step, is_even = c - b, c - b == b - a
        if name in self.loop.wrapping:  # three stages seem to count down, at every second round
            signed = f"i{c.itemsize}"
            for each in self.between:
                gone, whole = (each.registers[name] - b).view(signed), step.view(signed)
                is_even = is_even & ((whole == 0) | ((gone >= 0) == (whole > 0)) | (gone == 0))
        return None if (~is_even & self.mask).any() else step

    def periods_left(self, only_exits: bool) -> np.ndarray:
        """For each thread, before one of the loop's comparisons could come out otherwise."""
        left = np.full(len(self.mask), np.inf)
        for *operands, kind, is_deciding in self.loop.tests:
            if only_exits and not is_deciding:
                continue
            a, b = (self._side(each, kind) for each in operands)
            if a and b:
                gap, closing = a[0] - b[0], a[1] - b[1]
                is_nearing = (gap * closing <= 0) & (closing != 0)
                left = np.minimum(left, np.where(is_nearing, np.abs(gap / closing) - 1, np.inf))
            elif is_deciding and not only_exits:
                return np.zeros(len(self.mask))
        return left

    def _side(self, operand: Any, kind: str) -> tuple[np.ndarray, np.ndarray] | None:
        """One side of a comparison: its value and its step, as floats."""
        read_as = kind if kind[0] == "u" else f"s{kind[1:]}"
        if not isinstance(operand, Register):
            return constant(operand, read_as).astype(float), np.zeros(1)
        if (step := self.step_of(operand.name)) is None:
            return None
        value = self.third.registers[operand.name].view(TYPES[read_as])
        return value.astype(float), step.view(TYPES[f"s{kind[1:]}"]).astype(float)
