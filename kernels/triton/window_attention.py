"""Attention in which each query sees only the WINDOW keys up to its own, so that every tile needs a mask."""

import triton
import triton.language as tl


@triton.jit
def window_attention(
    q, k, v, output, length, scale,
    HEAD: tl.constexpr, WINDOW: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    elements = tl.program_id(1) * length * HEAD + tl.arange(0, HEAD)
    first_row = tl.program_id(0) * BLOCK_M
    rows = first_row + tl.arange(0, BLOCK_M)[:, None]
    queries = tl.load(q + rows * HEAD + elements[None, :])
    sums = tl.zeros((BLOCK_M, HEAD), tl.float32)
    total = tl.zeros((BLOCK_M, 1), tl.float32)
    largest = tl.full((BLOCK_M, 1), -1e4, tl.float32)  # finite, since a tile may hide all its keys from a row
    for start in range(tl.maximum(first_row - WINDOW, 0), first_row + BLOCK_M, BLOCK_N):
        columns = start + tl.arange(0, BLOCK_N)
        scores = tl.dot(queries, tl.load(k + columns[None, :] * HEAD + elements[:, None])) * scale
        distance = rows - columns[None, :]
        scores = tl.where((distance >= 0) & (distance < WINDOW), scores, -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, axis=1, keep_dims=True))
        weights, shrink = tl.exp(scores - new_largest), tl.exp(largest - new_largest)
        total = total * shrink + tl.sum(weights, axis=1, keep_dims=True)
        values = tl.load(v + columns[:, None] * HEAD + elements[None, :])
        sums = tl.dot(weights.to(values.dtype), values, sums * shrink)
        largest = new_largest
    tl.store(output + rows * HEAD + elements[None, :], sums / total)
