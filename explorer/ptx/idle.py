"""The instructions whose values a sample can do without, since no address or branch hangs on them."""

from functools import lru_cache

import numpy as np

from explorer.ptx import dataflow
from explorer.ptx.program import Program
from explorer.ptx.regions import Region
from explorer.ptx.syntax import Instruction

_MOVES = ("ld", "st", "ldmatrix", "stmatrix")
_ARITHMETIC = frozenset(
    """abs add and bfe bfi copysign cos cvt div ex2 fma lg2 mad max min mma mov mul neg not or prmt rcp rsqrt selp
    setp shfl shl shr sin sqrt sub tanh xor""".split()  # noqa: SIM905
)


def is_arithmetic(instruction: Instruction) -> bool:
    """It has no effect but on its registers."""
    return instruction.opcode in _ARITHMETIC and not instruction.has("cc")


class Spoilage:
    """Notices if an access that is not idle reads, after all, what an idle one should have stored."""

    def __init__(self, program: Program) -> None:
        self.idle, self._shared_is_read = _idle_instructions(program)
        self.matters = False
        self._arrays: set[Region] = set()
        self._words: dict[Region, np.ndarray] = {}  # of shared memory

    def note(
        self, instruction: Instruction, kind: str, region: Region, places: np.ndarray, size: int
    ) -> None:
        is_idle = instruction in self.idle
        if is_idle and kind == "load":
            return
        if region.space != "shared":
            self.matters |= region in self._arrays and not is_idle and kind != "store"
            self._arrays |= {region} if is_idle else set()
        elif self._shared_is_read:
            if region not in self._words:
                self._words[region] = np.zeros(len(region.data) // 4, bool)
            words = places[:, None] // 4 + np.arange(max(1, size // 4))
            if kind == "store":
                self._words[region][words] = is_idle
            else:
                self.matters |= bool(self._words[region][words].any())


@lru_cache(maxsize=8)
def _idle_instructions(program: Program) -> tuple[frozenset[Instruction], bool]:
    """And whether another reads shared memory. Idle arithmetic does not run, and an idle access moves nothing.

    Stores to global memory and of a product's sums are idle on trust, since they seldom come back as an index.
    """
    everything = program.instructions
    candidates = [each for each in everything if is_arithmetic(each) or _is_plain_access(each)]
    needed = set(everything).difference(candidates)
    products = (each.name for one in everything if one.opcode in ("mma", "wgmma") for each in one.written)
    sums = dataflow.dependents_of(everything, products)
    roots = dataflow.steering(program) | {each.name for one in needed for each in one.read}
    roots |= {each.name for one in candidates if one.opcode == "cp" for each in one.read}
    while True:
        names = dataflow.sources_of(program, roots)
        needed |= {each for each in candidates if any(register.name in names for register in each.written)}
        spaces = {each.space for each in needed if dataflow.reads_data(each)}
        spaces |= {"shared" for each in needed if each.opcode == "tensormap"}
        spaces |= {"shared", "local"} if "generic" in spaces else set()
        stores = {
            each
            for each in set(candidates) - needed
            if each.opcode in ("st", "stmatrix", "cp")
            and each.space in {*spaces, "generic"} - {"global"}
            and sums.isdisjoint(register.name for register in each.read)
        }
        if not stores:
            return frozenset(candidates) - needed, "shared" in spaces
        needed |= stores
        roots |= {each.name for one in stores for each in one.read}


def _is_plain_access(instruction: Instruction) -> bool:
    match instruction.opcode:
        case "wgmma":
            return instruction.is_streamed
        case "cp":
            return instruction.has("ca", "cg")
        case "atom" | "red":  # it runs, but with any value
            return instruction.has("add") and instruction.has("f16", "f16x2", "bf16", "bf16x2", "f32")
    is_ordered = instruction.has("volatile", "relaxed", "acquire", "release") or instruction.uses_mbarrier
    return instruction.opcode in _MOVES and not is_ordered
