"""A transpose by tiles. The compiler turns each in shared memory, so that both sides are coalesced."""

import triton
import triton.language as tl


@triton.jit
def transpose(x, y, height, width, TILE_ROWS: tl.constexpr, TILE_COLUMNS: tl.constexpr):
    rows = tl.program_id(1) * TILE_ROWS + tl.arange(0, TILE_ROWS)[:, None]
    columns = tl.program_id(0) * TILE_COLUMNS + tl.arange(0, TILE_COLUMNS)[None, :]
    inside = (rows < height) & (columns < width)
    tl.store(y + columns * height + rows, tl.load(x + rows * width + columns, mask=inside), mask=inside)
