"""A layer of 8-bit numbers. Each output's weights are a row, which is how the tensor cores want 8-bit operands."""

import triton
import triton.language as tl


@triton.jit
def quantized_linear(
    x, weights, y, N, K, scale, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.int32 if x.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, K, BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        left = tl.load(x + rows * K + depths[None, :])
        right = tl.load(weights + columns * K + depths[:, None])
        sums = tl.dot(left, right, sums, out_dtype=sums.dtype)
    tl.store(y + rows * N + columns, sums * scale)
