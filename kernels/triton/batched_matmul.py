"""A product for each matrix of a batch. PRECISION says whether float32 may go to the tensor cores as TF32."""

import triton
import triton.language as tl


@triton.jit
def batched_matmul(
    a, b, c, n,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    matrix = tl.program_id(2) * n * n
    rows = tl.program_id(1) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, n, BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + matrix + rows * n + depths[None, :])
        right = tl.load(b + matrix + depths[:, None] * n + columns)
        sums = tl.dot(left, right, sums, input_precision=PRECISION)
    tl.store(c + matrix + rows * n + columns, sums)
