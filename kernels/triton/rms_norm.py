"""Each row over its root mean square. A program takes ROWS of them, and reads the weights once for all."""

import triton
import triton.language as tl


@triton.jit
def rms_norm(x, weight, y, COLUMNS: tl.constexpr, ROWS: tl.constexpr):
    columns = tl.arange(0, COLUMNS)[None, :]
    offsets = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * COLUMNS + columns
    values = tl.load(x + offsets).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, axis=1, keep_dims=True) / COLUMNS + 1e-6)
    tl.store(y + offsets, values * scale * tl.load(weight + columns))
