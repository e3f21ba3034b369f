"""A small C with a long K has too few tiles to fill a GPU, so SPLITS programs share each, and add atomically."""

import triton
import triton.language as tl


@triton.jit
def split_matmul(a, b, c, N, K, TILE: tl.constexpr, BLOCK_K: tl.constexpr, SPLITS: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(tl.program_id(2) * BLOCK_K, K, SPLITS * BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows * K + depths[None, :])
        right = tl.load(b + depths[:, None] * N + columns)
        sums = tl.dot(left, right, sums)
    tl.atomic_add(c + rows * N + columns, sums, sem="relaxed")
