"""The instructions whose values a sample can do without, since no address or branch hangs on them."""

from functools import lru_cache

from explorer.ptx import dataflow
from explorer.ptx.program import Program
from explorer.ptx.syntax import Instruction

_MOVES = ("ld", "st", "ldmatrix", "stmatrix")
_ARITHMETIC = frozenset(
    """abs add and bfe bfi copysign cos cvt div ex2 fma lg2 mad max min mma mov mul neg not or prmt rcp rsqrt selp
    setp shfl shl shr sin sqrt sub tanh xor""".split()  # noqa: SIM905
)


def is_arithmetic(instruction: Instruction) -> bool:
    """It has no effect but on its registers."""
    return instruction.opcode in _ARITHMETIC and not instruction.has("cc")


@lru_cache(maxsize=8)
def idle_instructions(program: Program) -> frozenset[Instruction]:
    """Idle arithmetic need not run. An idle access is still checked and counted, but moves nothing."""
    everything = program.instructions
    candidates = [each for each in everything if is_arithmetic(each) or _is_plain_access(each)]
    needed = set(everything).difference(candidates)
    roots = {each.name for one in needed for each in one.read} | dataflow.steering(program)
    roots |= {each.name for one in candidates if one.opcode == "cp" for each in one.read}
    while True:
        names = dataflow.sources_of(program, roots)
        needed |= {each for each in candidates if any(register.name in names for register in each.written)}
        spaces = {each.space for each in needed if dataflow.reads_data(each)}
        if not (stores := {each for each in candidates if _may_feed(each, spaces)} - needed):
            return frozenset(candidates) - needed
        needed |= stores
        roots |= {each.name for one in stores for each in one.read}


def _is_plain_access(instruction: Instruction) -> bool:
    if instruction.opcode == "wgmma":
        return instruction.is_streamed
    is_copy = instruction.opcode == "cp" and instruction.has("ca", "cg")
    is_ordered = instruction.has("volatile", "relaxed", "acquire", "release") or instruction.uses_mbarrier
    return (is_copy or instruction.opcode in _MOVES) and not is_ordered


def _may_feed(store: Instruction, spaces: set[str]) -> bool:
    """Whether a load from one of these may read what it writes."""
    if store.opcode not in ("st", "stmatrix", "cp") or not spaces:
        return False
    return store.space in spaces or "generic" in (store.space, *spaces)
