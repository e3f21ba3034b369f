"""The sum of a vector. Every program adds to one address, so small blocks queue up there."""

import triton
import triton.language as tl


@triton.jit
def atomic_sum(x, total, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + offsets, mask=offsets < n, other=0), axis=0), sem="relaxed")
