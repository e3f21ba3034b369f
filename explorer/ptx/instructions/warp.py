"""Instructions that a warp's threads execute together: shuffles, votes, matches and reductions."""

import numpy as np

from explorer.ptx.instructions.table import builds
from explorer.ptx.syntax import Immediate, Instruction
from explorer.ptx.threads import Threads
from explorer.ptx.values import TYPES, Step, elements, reader, types_of, writer

_LANE_BITS = np.uint32(1) << np.arange(32, dtype=np.uint32)
_REDUCTIONS: dict[str, np.ufunc] = {
    **{"add": np.add, "min": np.minimum, "max": np.maximum},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
}


def lane_bits(threads: Threads, mask: np.ndarray) -> np.ndarray:
    """For each thread, its warp's part of the mask."""
    return np.repeat(threads.by_warp(mask) @ _LANE_BITS, 32)


def ballot(threads: Threads, votes: np.ndarray) -> np.ndarray:
    """For each thread, its warp's active lanes that vote true."""
    return lane_bits(threads, votes & threads.active)


@builds("shfl", taking="sync up down bfly idx")
def _shuffle(instruction: Instruction) -> Step:
    targets, *sources = instruction.operands
    value, distance, segments = reader(sources[0], "b32"), *(reader(each, "s32") for each in sources[1:3])
    writes = [writer(each, kind) for each, kind in zip(elements(targets), ("b32", "pred"), strict=False)]
    mode = next(each for each in instruction.modifiers if each != "sync")
    members = reader(sources[3] if instruction.has("sync") else Immediate(2**32 - 1), "b32")

    def step(threads: Threads) -> None:
        lane, b, c = threads.all_lanes & 31, distance(threads) & 31, segments(threads)
        segment = c >> 8 & 31
        first = lane & segment
        bound = first | c & 31 & ~segment
        source = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": first | b & ~segment}[mode]
        is_valid = source >= bound if mode == "up" else source <= bound
        places = threads.all_lanes + np.where(is_valid, source - lane, 0)
        values = np.broadcast_to(value(threads), threads.count)[places]
        if witness := threads.run.witness:
            values = witness.shuffled(threads, instruction, values, places, members(threads))
        for write, result in zip(writes, (values, is_valid), strict=False):
            write(threads, result)
        threads.sync_warps()

    return step


@builds("vote", taking="sync all any uni ballot")
def _vote(instruction: Instruction) -> Step:
    target, predicate, members = instruction.operands
    write, votes, named = (
        writer(target, instruction.modifiers[-1]),
        reader(predicate, "pred"),
        reader(members, "b32"),
    )
    mode = instruction.modifiers[1]

    def step(threads: Threads) -> None:
        ayes, noes = (ballot(threads, each) & named(threads) for each in (votes(threads), ~votes(threads)))
        write(
            threads,
            {"ballot": ayes, "any": ayes != 0, "all": noes == 0, "uni": (ayes == 0) | (noes == 0)}[mode],
        )
        threads.sync_warps()

    return step


def _members(threads: Threads, named: np.ndarray) -> np.ndarray:
    """For each thread, the lanes that it names and that take part."""
    return ballot(threads, threads.active) & named


def _of_every_lane(threads: Threads, values: np.ndarray) -> np.ndarray:
    """For each thread, a row of its warp's values."""
    return np.repeat(threads.by_warp(values), 32, axis=0)


@builds("match", taking="sync any all")
def _match(instruction: Instruction) -> Step:
    (kind,), (targets, source, members) = types_of(instruction), instruction.operands
    value, named = reader(source, kind), reader(members, "b32")
    writes = [writer(each, its) for each, its in zip(elements(targets), ("b32", "pred"), strict=False)]

    def step(threads: Threads) -> None:
        values, group = value(threads), _members(threads, named(threads))
        same = (_of_every_lane(threads, values) == values[:, None]) @ _LANE_BITS & group
        results = (same * (same == group), same == group) if instruction.has("all") else (same,)
        for write, result in zip(writes, results, strict=False):
            write(threads, result)
        threads.sync_warps()

    return step


@builds("redux", taking=" ".join(("sync", "abs", "NaN", *_REDUCTIONS)))
def _reduce(instruction: Instruction) -> Step:
    (kind,), (target, source, members) = types_of(instruction), instruction.operands
    write, value, named = writer(target, kind), reader(source, kind), reader(members, "b32")
    name = next(each for each in instruction.modifiers if each in _REDUCTIONS)
    function, neutral = _REDUCTIONS[name], np.inf if name == "min" else -np.inf
    if kind != "f32":
        limits = np.iinfo(TYPES[kind])
        neutral = {"min": limits.max, "and": limits.max, "max": limits.min}.get(name, 0)
    elif not instruction.has("NaN"):
        function, neutral = np.fmin if name == "min" else np.fmax, np.nan

    def step(threads: Threads) -> None:
        rows = _of_every_lane(threads, np.abs(value(threads)) if instruction.has("abs") else value(threads))
        counts = _members(threads, named(threads))[:, None] & _LANE_BITS != 0
        write(threads, function.reduce(rows, axis=1, where=counts, initial=neutral))
        threads.sync_warps()

    return step


@builds("elect", taking="sync")
def _elect(instruction: Instruction) -> Step:
    """The lowest lane wins."""
    (leader, is_leader), members = instruction.operands
    write_lane, write_flag, named = writer(leader, "b32"), writer(is_leader, "pred"), reader(members, "b32")

    def step(threads: Threads) -> None:
        group = _members(threads, named(threads))
        lane = np.frexp(group & -group)[1] - 1
        write_lane(threads, lane)
        write_flag(threads, lane == threads.all_lanes & 31)
        threads.sync_warps()

    return step


@builds("activemask")
def _active_mask(instruction: Instruction) -> Step:
    write = writer(instruction.operands[0], "b32")
    return lambda threads: write(threads, ballot(threads, threads.active))


@builds("bar")
def _sync_warp(instruction: Instruction) -> Step | None:
    return Threads.sync_warps if instruction.has("warp") else None
