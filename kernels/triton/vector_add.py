"""The sum of two vectors. Each program adds one block, and the mask keeps the last one inside the arrays."""

import triton
import triton.language as tl


@triton.jit
def vector_add(x, y, total, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    left = tl.load(x + offsets, mask=inside)
    right = tl.load(y + offsets, mask=inside)
    tl.store(total + offsets, left + right, mask=inside)
