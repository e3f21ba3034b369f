"""What each instruction does. Each module here adds its opcodes to the table."""

from explorer.ptx.instructions import (
    atomics,
    bitwise,
    bulk,
    conversions,
    floating,
    integer,
    map_edits,
    moves,
    signals,
    tensor_cores,
    textures,
    transfers,
    warp,
    wgmma,
)
from explorer.ptx.instructions.table import BUILDERS
from explorer.ptx.syntax import UNSUITED, Instruction, Unsupported
from explorer.ptx.threads import UNGUARDED, Threads
from explorer.ptx.values import Step, reader

__all__ = [
    "atomics",
    "bitwise",
    "bulk",
    "conversions",
    "floating",
    "integer",
    "map_edits",
    "moves",
    "signals",
    "step_for",
    "tensor_cores",
    "textures",
    "transfers",
    "warp",
    "wgmma",
]


def step_for(instruction: Instruction) -> Step:
    """One that the tracer lacks raises only if some thread comes to it."""
    try:
        built = (builder(instruction) for builder in BUILDERS.get(instruction.opcode, ()))
        step = next(filter(None, built), None) or _lacking(Unsupported())
    except UNSUITED as error:
        step = _lacking(error)
    if instruction.guard is None:
        return step
    guard = reader(instruction.guard, "pred")

    def guarded(threads: Threads) -> None:
        active, keeps = threads.active, threads.keeps
        if (mask := active & guard(threads)).any():
            threads.activate(mask, UNGUARDED)
            step(threads)
            threads.activate(active, keeps)

    return guarded


def _lacking(error: Exception) -> Step:
    def step(threads: Threads) -> None:
        raise error.with_traceback(None)

    return step
