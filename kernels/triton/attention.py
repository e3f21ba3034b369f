"""Flash attention. A program owns BLOCK_M queries of one head, and its scores never leave the registers."""

import triton
import triton.language as tl


@triton.jit
def attend(
    sums, total, largest, queries, k, v, rows, first, last, length, scale,
    HEAD: tl.constexpr, BLOCK_N: tl.constexpr, CAUSAL: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    """Takes in the keys from `first` to `last`. What was summed so far shrinks when a larger score turns up."""
    for start in range(first, last, BLOCK_N):
        columns = start + tl.arange(0, BLOCK_N)
        offsets = columns[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
        if MASKED:
            keys = tl.load(k + offsets, mask=columns[:, None] < length, other=0.0)
            values = tl.load(v + offsets, mask=columns[:, None] < length, other=0.0)
        else:
            keys = tl.load(k + offsets)
            values = tl.load(v + offsets)
        scores = tl.dot(queries, tl.trans(keys)) * scale
        if MASKED:
            seen = columns[None, :] <= rows[:, None] if CAUSAL else columns[None, :] < length
            scores = tl.where(seen, scores, -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, axis=1))
        weights = tl.exp2(scores - new_largest[:, None])
        shrink = tl.exp2(largest - new_largest)
        total = total * shrink + tl.sum(weights, axis=1)
        sums = tl.dot(weights.to(values.dtype), values, sums * shrink[:, None])
        largest = new_largest
    return sums, total, largest


@triton.jit
def attention(
    q, k, v, output, length, scale,
    HEAD: tl.constexpr, CAUSAL: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    head = tl.program_id(1) * length * HEAD
    first_row = tl.program_id(0) * BLOCK_M
    rows = first_row + tl.arange(0, BLOCK_M)
    offsets = head + rows[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    queries = tl.load(q + offsets, mask=rows[:, None] < length, other=0.0)
    scale *= 1.44269504  # log2(e), since the hardware's exponential is to the base 2

    sums = tl.zeros((BLOCK_M, HEAD), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    largest = tl.full((BLOCK_M,), -float("inf"), tl.float32)

    # Most tiles of keys are seen whole. Only those on the diagonal, or at the end, pay for a mask.
    whole = (first_row if CAUSAL else length) // BLOCK_N * BLOCK_N
    last = tl.minimum(first_row + BLOCK_M, length) if CAUSAL else length
    sums, total, largest = attend(
        sums, total, largest, queries, k + head, v + head, rows, 0, whole, length, scale,
        HEAD, BLOCK_N, CAUSAL, MASKED=False,
    )  # fmt: skip
    sums, total, largest = attend(
        sums, total, largest, queries, k + head, v + head, rows, whole, last, length, scale,
        HEAD, BLOCK_N, CAUSAL, MASKED=True,
    )  # fmt: skip
    result = sums / total[:, None]
    tl.store(output + offsets, result.to(output.dtype.element_ty), mask=rows[:, None] < length)
