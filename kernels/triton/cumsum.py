"""Running sums along each row, a block at a time, with a carry from one block to the next."""

import triton
import triton.language as tl


@triton.jit
def cumsum(x, y, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0) * columns
    carry = 0.0
    for start in range(0, columns, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + offsets, mask=offsets < columns, other=0.0)
        tl.store(y + row + offsets, carry + tl.cumsum(values, axis=0), mask=offsets < columns)
        carry += tl.sum(values, axis=0)
