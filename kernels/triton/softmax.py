"""The softmax of each row. A program keeps its whole row in registers, so too few warps spill a long one."""

import triton
import triton.language as tl


@triton.heuristics({"BLOCK": lambda arguments: triton.next_power_of_2(arguments["columns"])})
@triton.jit
def softmax(x, y, columns, BLOCK: tl.constexpr):
    start = tl.program_id(0) * columns
    offsets = tl.arange(0, BLOCK)
    inside = offsets < columns
    row = tl.load(x + start + offsets, mask=inside, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))  # less the largest, so that nothing overflows
    tl.store(y + start + offsets, weights / tl.sum(weights, axis=0), mask=inside)
