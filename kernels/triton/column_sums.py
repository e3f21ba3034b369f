"""The sum of each column. Narrow tiles make more programs, but use less of each line that they fetch."""

import triton
import triton.language as tl


@triton.jit
def column_sums(x, sums, height, width, TILE_ROWS: tl.constexpr, TILE_COLUMNS: tl.constexpr):
    columns = tl.program_id(0) * TILE_COLUMNS + tl.arange(0, TILE_COLUMNS)
    partial = tl.zeros((TILE_ROWS, TILE_COLUMNS), tl.float32)
    for start in range(0, height, TILE_ROWS):
        rows = start + tl.arange(0, TILE_ROWS)[:, None]
        partial += tl.load(x + rows * width + columns[None, :], mask=rows < height, other=0.0)
    tl.store(sums + columns, tl.sum(partial, axis=0))
