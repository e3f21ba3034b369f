"""Dropout with no stored mask: the seed and an element's place decide its fate, at ten rounds of Philox each."""

import triton
import triton.language as tl


@triton.jit
def dropout(x, y, n, chance, seed, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    kept = tl.rand(seed, offsets) >= chance
    tl.store(y + offsets, tl.where(kept, tl.load(x + offsets, mask=inside) / (1 - chance), 0.0), mask=inside)
