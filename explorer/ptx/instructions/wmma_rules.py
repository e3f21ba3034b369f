"""What wmma asks of a matrix in memory. A GPU may forgive a breach, stop at it, or give wrong numbers.

CUDA's guide wants the pointer at a multiple of 32 bytes and the leading dimension one of 16. PTX's manual wants both
at a multiple of a lane's fragment, which may be less. Only what both forbid is reported.
"""

import numpy as np

from explorer.ptx.syntax import Instruction
from explorer.ptx.threads import Threads

POINTER_BYTES, STRIDE_BYTES = 32, 16


def check_placement(
    threads: Threads, instruction: Instruction, bases: np.ndarray, strides: np.ndarray, bits: int, unit: int
) -> None:
    """`strides` are in elements of `bits` each. No more alignment is asked for than `unit` bytes."""
    bases, strides, active = map(threads.by_warp, (bases, strides, threads.active))
    line, pointer, stride = instruction.line, min(unit, POINTER_BYTES), min(unit, STRIDE_BYTES)

    def first(is_broken: np.ndarray) -> tuple[int, str] | None:
        place = int((is_broken := is_broken & active).argmax())
        return (place, threads.describe(threads.ids[place])) if is_broken.flat[place] else None

    if found := first(((bases != bases[:, :1]) | (strides != strides[:, :1])) & active[:, :1]):
        message = (
            f"Line {line} gives `wmma` another pointer or leading dimension in {found[1]} than in the first "
            "lane of its warp. All 32 lanes must name the same tile."
        )
        threads.findings.add("divergent barrier", line, message)
    elif found := first(strides * bits % (8 * stride) != 0):
        message = (
            f"Line {line} gives `wmma` a leading dimension of {strides.flat[found[0]]:,} in {found[1]}. "
            f"It must be a multiple of {8 * stride // bits} elements, which is {stride} bytes."
        )
        threads.findings.add("misaligned", line, message)
    elif found := first(bases % pointer != 0):
        message = (
            f"Line {line} gives `wmma` a tile that starts {bases.flat[found[0]] % pointer} bytes past a "
            f"multiple of {pointer}, in {found[1]}. It must start at one."
        )
        threads.findings.add("misaligned", line, message)
