"""Small Triton kernels for the dashboard and for sweeps."""

import numpy as np
import triton
import triton.language as tl

import explorer as ex
from explorer.hardware.catalog import edited, find_device

# A step of `product` loads 4 KiB, and Triton keeps num_stages - 1 steps.
CRAMPED = edited(find_device("A100"), shared_per_block=10_000)


@triton.jit
def scale(x, y, n, BLOCK: tl.constexpr, FACTOR: tl.constexpr = 2):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + places, FACTOR * tl.load(x + places, places < n), places < n)


@triton.jit
def product(a, b, c, depth):
    sides = tl.arange(0, 32)
    square = sides[:, None] * 32 + sides[None, :]
    sums = tl.zeros((32, 32), tl.float32)
    for step in range(depth):
        sums = tl.dot(tl.load(a + 1024 * step + square), tl.load(b + 1024 * step + square), sums)
    tl.store(c + square, sums)


def scaling(*configs, function=scale, **knobs):
    x = np.arange(1000, dtype=np.float32)
    return ex.Kernel(
        triton.autotune(list(configs), key=[])(function) if configs else function,
        knobs=knobs,
        arguments={"x": x, "y": np.zeros_like(x), "n": x.size},
        grid=lambda n, BLOCK: n / BLOCK,
        reference=lambda x: 2 * x,
    )


def multiplying(*stages):
    a = np.random.default_rng(0).integers(-2, 3, (16, 32, 32)).astype(np.float16)
    return ex.Kernel(
        product,
        knobs={"num_stages": stages},
        arguments={"a": a, "b": a, "c": np.zeros((32, 32), np.float32), "depth": len(a)},
        grid=1,
        reference=lambda a, b: (a.astype(np.float32) @ b).sum(0),
    )
