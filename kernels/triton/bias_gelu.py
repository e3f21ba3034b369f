"""A bias and the exact GELU in one pass, so that the sum never goes to memory."""

import triton
import triton.language as tl


@triton.jit
def bias_gelu(x, bias, y, n, columns, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    values = tl.load(x + offsets, mask=inside).to(tl.float32) + tl.load(bias + offsets % columns)
    tl.store(y + offsets, values / 2 * (1 + tl.erf(values * 0.70710678)), mask=inside)
