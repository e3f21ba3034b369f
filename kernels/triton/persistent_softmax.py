"""A softmax whose few programs each take many rows. With STAGES over 1, the next rows load meanwhile."""

import triton
import triton.language as tl


@triton.jit
def persistent_softmax(
    x, y, rows, columns, BLOCK: tl.constexpr, STAGES: tl.constexpr, PROGRAMS: tl.constexpr
):
    offsets = tl.arange(0, BLOCK)
    inside = offsets < columns
    for row in tl.range(tl.program_id(0), rows, PROGRAMS, num_stages=STAGES):
        values = tl.load(x + row * columns + offsets, mask=inside, other=-float("inf"))
        weights = tl.exp(values - tl.max(values, axis=0))
        tl.store(y + row * columns + offsets, weights / tl.sum(weights, axis=0), mask=inside)
