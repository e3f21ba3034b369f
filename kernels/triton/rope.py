"""Rotary position embedding: element i of a head's first half turns with element i of its second."""

import triton
import triton.language as tl


@triton.jit
def rope(x, angles, y, heads, HALF: tl.constexpr, HEADS: tl.constexpr):
    token = tl.program_id(0)
    pairs = tl.arange(0, HALF)[None, :]
    angle = tl.load(angles + token * HALF + pairs)
    cosine, sine = tl.cos(angle), tl.sin(angle)
    offsets = (token * heads + tl.program_id(1) * HEADS + tl.arange(0, HEADS)[:, None]) * 2 * HALF + pairs
    first, second = tl.load(x + offsets), tl.load(x + offsets + HALF)
    tl.store(y + offsets, first * cosine - second * sine)
    tl.store(y + offsets + HALF, second * cosine + first * sine)
