"""C = A B. Each program owns a tile of C, and adds up products of tiles of A and B on the tensor cores."""

import triton
import triton.language as tl


@triton.jit
def matmul(
    a, b, c, M, N, K,
    a_row_stride, a_column_stride, b_row_stride, b_column_stride,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP_M: tl.constexpr,
):  # fmt: skip
    # Programs go down GROUP_M rows of tiles before they move right. Those that run together then share
    # rows of A and columns of B, which they find in L2.
    programs_per_group = GROUP_M * tl.cdiv(N, BLOCK_N)
    first_tile_row = tl.program_id(0) // programs_per_group * GROUP_M
    group_height = tl.minimum(tl.cdiv(M, BLOCK_M) - first_tile_row, GROUP_M)
    place = tl.program_id(0) % programs_per_group
    rows = (first_tile_row + place % group_height) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = place // group_height * BLOCK_N + tl.arange(0, BLOCK_N)

    # Rows and columns past the edge wrap round, which needs no mask. Their results are never stored.
    depths = tl.arange(0, BLOCK_K)
    a_tile = a + (rows % M)[:, None] * a_row_stride + depths[None, :] * a_column_stride
    b_tile = b + depths[:, None] * b_row_stride + (columns % N)[None, :] * b_column_stride

    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for step in range(tl.cdiv(K, BLOCK_K)):
        remaining = K - step * BLOCK_K
        left = tl.load(a_tile, mask=depths[None, :] < remaining, other=0.0)
        right = tl.load(b_tile, mask=depths[:, None] < remaining, other=0.0)
        sums = tl.dot(left, right, sums)
        a_tile += BLOCK_K * a_column_stride
        b_tile += BLOCK_K * b_row_stride

    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], sums.to(c.dtype.element_ty), mask=inside)
