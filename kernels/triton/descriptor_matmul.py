"""C = A B by tensor descriptors. On sm_90 TMA then copies whole tiles, and minds the edges, with no masks."""

import triton
import triton.language as tl


@triton.jit
def descriptor_matmul(a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    a_tiles = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BLOCK_M, BLOCK_K])
    b_tiles = tl.make_tensor_descriptor(b, [K, N], [N, 1], [BLOCK_K, BLOCK_N])
    c_tiles = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BLOCK_M, BLOCK_N])
    row, column = tl.program_id(0) * BLOCK_M, tl.program_id(1) * BLOCK_N
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for depth in range(0, K, BLOCK_K):
        sums = tl.dot(a_tiles.load([row, depth]), b_tiles.load([depth, column]), sums)
    c_tiles.store([row, column], sums.to(c.dtype.element_ty))
