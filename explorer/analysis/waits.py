"""How often a block waits for global memory, and what its pipelines hide of that."""

import math

import numpy as np

from explorer.analysis.array_traffic import ArrayTraffic
from explorer.ptx import dataflow
from explorer.ptx.launch import Traced
from explorer.ptx.program import BasicBlock, Program, is_mbarrier_wait
from explorer.ptx.syntax import Instruction
from explorer.runtime.machine_code import MachineCode

L1_TRIP, L2_TRIP = 0.05, 0.35  # against a trip to DRAM
LOADS_IN_FLIGHT = 16  # of one thread, where its machine code does not tell
MOST_UNROLLING = 4  # that the assembler adds to a loop
LONGEST_UNROLLED = 64  # instructions
_PRODUCTS = ("wgmma", "mma", "fma")


def rounds_of(latch: BasicBlock, traced: Traced) -> np.ndarray:
    """Of a loop: in warps, in threads, and in blocks of threads."""
    return traced.counts.visits.get(latch.loop[0], np.zeros(3))


def rings_of(program: Program, traced: Traced) -> list[tuple[float, int]]:
    """Each loop that copies asynchronously: its waits in all blocks, and how many rounds' copies are under way."""
    rings, started = [], 0
    looping = _in_loops(program.blocks)
    for block in program.blocks:
        started += 0 if block in looping else sum(map(_is_bulk_load, block.instructions))
        if not block.loop:
            continue
        inner, rounds = _in_loops(block.loop), float(rounds_of(block, traced)[2])
        body = [one for each in block.loop if each not in inner for one in each.everything]
        copies = [each for each in body if each.opcode == "cp" and not each.has("bulk")]
        if pending := [_pending(each) for each in copies if each.has("wait_group", "wait_all")]:
            groups = max(1, sum(each.has("commit_group") for each in copies))
            rings.append((rounds, 1 + min(pending) // groups))
        elif loads := sum(map(_is_bulk_load, body)):
            if started < loads and any(each.opcode in _PRODUCTS for each in body):
                rings.append((rounds * max(1, sum(map(is_mbarrier_wait, body))), 1))
            else:  # as many as were started before the loop. How far a warp that only loads runs ahead is a guess
                rings.append((rounds, started // loads or 2))
            started = 0
        elif any(each.has("mbarrier") for each in copies):  # how far ahead they run is a guess too
            rings.append((rounds, 2))
    return rings


def _in_loops(blocks: list[BasicBlock]) -> set[BasicBlock]:
    return {each for latch in blocks for each in latch.loop}


def _is_bulk_load(instruction: Instruction) -> bool:
    return instruction.opcode == "cp" and instruction.is_streamed and instruction.uses_mbarrier


def _pending(wait: Instruction) -> int:
    return int(wait.operands[0].value) if wait.operands else 0


def leaves_products_running(traced: Traced) -> bool:
    """Whether most waits for wgmma let the last ones run on, so that the tensor cores work while warps do."""
    votes = (
        visits[0] * (1 if _pending(each) else -1)
        for block, visits in traced.counts.visits.items()
        for each in block.instructions
        if each.opcode == "wgmma" and each.has("wait_group")
    )
    return bool(sum(votes) > 0)


def trips_of(
    program: Program, traced: Traced, arrays: list[ArrayTraffic], at_once: int, code: MachineCode | None
) -> float:
    """Waits for global memory, one after another, summed over the blocks of threads. Copies are left out."""
    waits: dict[Instruction, float] = {}
    for array in (each for each in arrays if each.kind != "store"):
        # Blocks that run together, as a row or a column of tiles, all wait for the first one's miss.
        miss = L2_TRIP + (1 - L2_TRIP) * min(
            1, math.sqrt(at_once) * array.dram_bytes / max(1, array.l2_bytes)
        )
        for site, each in array.traffic.items():
            if site.instruction.opcode == "cp":
                continue
            waits[site.instruction] = max(
                L1_TRIP, miss * array.unshared * each.missed_requests / each.requests
            )
    trips = loaded_times = 0.0
    looping = _in_loops(program.blocks)
    guarded = _guarded(program) if code else set()
    under_way: dict[str, float] = {}  # loaded by an earlier basic block, and not yet needed
    for block in filter(traced.counts.visits.__contains__, program.blocks):
        times = float(traced.counts.visits[block][2])
        own, _ = _longest_wait(block, waits, {})
        # The assembler makes a guard a predicate and moves the load up, so its code alone tells what overlaps.
        longest, under_way = _longest_wait(block, {} if block in guarded else waits, under_way)
        trips += max(0, longest - own) * min(times, loaded_times)
        if loads := [waits[each] for each in block.instructions if each in waits]:
            together = _loads_in_flight(code, is_in_loop=block in looping)
            if _is_unrolled(program, block):
                own /= max(1, min(MOST_UNROLLING, together // len(loads)))
            trips += max(own, sum(loads) / together) * times
            loaded_times = times
    return trips


def _guarded(program: Program) -> set[BasicBlock]:
    """The basic blocks that one branch steps over, as in `i < n ? x[i] : 0`."""
    return {
        arm
        for block in program.blocks
        for arm in block.successors
        if len(arm.successors) == 1 and arm.successors[0] in block.successors and not arm.loop
    }


def _loads_in_flight(code: MachineCode | None, *, is_in_loop: bool) -> float:
    """A thread that is short of registers has room for few."""
    if code is None:
        return LOADS_IN_FLIGHT
    stretch = max(code.loops if is_in_loop else [], key=lambda each: each.loads, default=code.outside)
    return stretch.loads / stretch.trips if stretch.trips else LOADS_IN_FLIGHT


def _longest_wait(
    block: BasicBlock, waits: dict[Instruction, float], under_way: dict[str, float]
) -> tuple[float, dict[str, float]]:
    """A basic block's loads start together, unless one needs another's value or must follow a store."""
    ready, needed, longest, stored = dict(under_way), set[str](), 0.0, 0.0
    for instruction in block.everything:
        read = {each.name for each in instruction.read}
        start = max((ready.get(name, 0) for name in read), default=0)
        wait = waits.get(instruction, 0)
        if wait and not instruction.has("nc"):
            start = max(start, stored)
        elif instruction.opcode == "st" and instruction.space in ("global", "generic"):
            stored = max(stored, start)
        if instruction.opcode != "mov":
            longest, needed = max(longest, start), needed | read
        ready |= {each.name: start + wait for each in instruction.written}
    longest = max([longest, *(ready.get(name, 0) for name in needed)])  # by a loop's next round
    return longest, {name: time - longest for name, time in ready.items() if time > longest}


def _is_unrolled(program: Program, block: BasicBlock) -> bool:
    """The assembler overlaps the rounds of a short loop that only reads, at addresses that it can foresee."""
    return (
        any(each.loop == [block] for each in block.successors)
        and len(block.instructions) <= LONGEST_UNROLLED
        and all(each.opcode == "ld" for each in block.instructions if each.address)
        and not dataflow.from_data(program) & dataflow.address_registers(block.instructions)
    )
