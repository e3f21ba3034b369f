"""SwiGLU: two products that share their left operand, of which one gates the other before anything is stored."""

import triton
import triton.language as tl


@triton.jit
def gated_linear(x, gate, up, y, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    gates = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    values = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        inputs = tl.load(x + rows * K + depths[None, :])
        gates = tl.dot(inputs, tl.load(gate + depths[:, None] * N + columns), gates)
        values = tl.dot(inputs, tl.load(up + depths[:, None] * N + columns), values)
    tl.store(y + rows * N + columns, gates * tl.sigmoid(gates) * values)
