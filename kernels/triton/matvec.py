"""A matrix times a vector. Each element is used once, so all that counts is to keep enough loads in flight."""

import triton
import triton.language as tl


@triton.jit
def matvec(a, x, y, columns, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    sums = tl.zeros((ROWS, BLOCK), tl.float32)
    for start in range(0, columns, BLOCK):
        offsets = start + tl.arange(0, BLOCK)[None, :]
        tile = tl.load(a + rows[:, None] * columns + offsets, mask=offsets < columns, other=0.0)
        sums += tile.to(tl.float32) * tl.load(x + offsets, mask=offsets < columns, other=0.0)
    tl.store(y + rows, tl.sum(sums, axis=1))
