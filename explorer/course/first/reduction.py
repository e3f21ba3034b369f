"""Lesson 5: reduction and shuffles."""

from typing import Any

import numpy as np

from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, unwritten
from explorer.units import ceil_div


def _quarters(n: int) -> np.ndarray:
    """Their sums are exact in any order, so that one lost element shows. None is 0."""
    return np.random.default_rng(0).integers(1, 40, n, np.int8) / np.float32(4)


def _groups(x: np.ndarray, size: int) -> np.ndarray:
    return np.pad(x, (0, -len(x) % size)).reshape(-1, size)


def _sums_of(size: int, n: int) -> dict[str, Any]:
    return {
        "arguments": {"x": _quarters(n), "sums": unwritten(ceil_div(n, size)), "n": n},
        "grid": n / 256,
        "block": 256,
        "reference": lambda x: _groups(x, size).sum(1),
        "tolerance": 0,
    }


def _sum_all(n: int, blocks: int) -> dict[str, Any]:
    return {
        "arguments": {"x": _quarters(n), "total": np.zeros(1, np.float32), "n": n},
        "grid": blocks,
        "block": 256,
        "reference": lambda x: [x.sum(dtype=np.float64)],
        "tolerance": 0,
    }


def _wrong_trees(size: int) -> dict[str, Any]:
    return {
        "Each sum is just its first element: nothing was added to it.": lambda x: _groups(x, size)[:, 0],
        "Each sum is just its last element. A round must add what it fetches, with +=.": (
            lambda x: _groups(x, size)[:, -1]
        ),
        f"Only the first {size // 2} elements of each sum are in it. The first round must reach {size // 2} away.": (
            lambda x: _groups(x, size)[:, : size // 2].sum(1)
        ),
        "Only the elements at even places are in each sum. The last round, which reaches 1 away, is missing.": (
            lambda x: _groups(x, size)[:, ::2].sum(1)
        ),
    }


EXERCISES = [
    KernelExercise(
        "block_sums",
        lambda n: _sums_of(256, n),
        sizes=[1000, 1, 257, 1024],
        at_most={"wavefronts": 4 * 64, "sectors": 4 * 48, "atomics": 4 * 8},
        mistakes=_wrong_trees(256),
        hints=[
            "Replace thread 0's loop by one that all the threads run, with `half` = 128, 64, ... 1.",
            "In a round, each thread with `t < half` adds `part[t + half]` to `part[t]`. The sum ends in `part[0]`.",
            "A round reads what the one before wrote, so each needs a barrier: in the loop, but outside the `if`.",
        ],
        solution=SOLUTIONS / "block_sums.cu",
    ),
    KernelExercise(
        "warp_sums",
        lambda n: _sums_of(32, n),
        sizes=[1000, 1, 33, 1024],
        at_most={"wavefronts": 0, "sectors": 32 * 6, "atomics": 0},
        mistakes={
            **_wrong_trees(32),
            "Each sum is doubled. No lane is 32 away, so that round adds a lane to itself: start at 16.": (
                lambda x: 2 * _groups(x, 32).sum(1)
            ),
            "Lane 0 only ever adds itself. It needs the lanes after it, which a shuffle down fetches.": (
                lambda x: 32 * _groups(x, 32)[:, 0]
            ),
        },
        hints=[
            "It is the tree again, with 32 values: five rounds, which reach 16, 8, 4, 2 and 1 lanes away.",
            "One round is `sum += __shfl_down_sync(0xffffffff, sum, distance);`. Mind the `+`.",
            "Every lane must run every shuffle, so the loop goes before the `if`, and not inside it.",
        ],
        solution=SOLUTIONS / "warp_sums.cu",
    ),
    KernelExercise(
        "sum_all",
        _sum_all,
        sizes=[(1000, 4), (1, 1), (300, 3), (5001, 2), (4096, 4)],
        at_most={
            "global_atomic_sectors": 4,
            "wavefronts": 4 * 32,
            "global_load_sectors": 4096 // 8,
            "atomics": 4 * 9,
        },
        mistakes={
            "Only each block's first warp is in the total.": lambda x: [_groups(x, 256)[:, :32].sum()],
            "Each block's first warp is in the total twice.": (
                lambda x: [x.sum() + _groups(x, 256)[:, :32].sum()]
            ),
            "Only lane 0 of each warp is in the total. Shuffle before handing a warp's sum on.": (
                lambda x: [x[::32].sum()]
            ),
            "Only thread 0 of each block is in the total.": lambda x: [x[::256].sum()],
        },
        hints=[
            "Keep the loop. After it, add up each warp's 32 sums with the shuffles of `warp_sums`.",
            "A shuffle cannot leave its warp. Have lane 0 of each warp write to `__shared__ float of_warp[8]`.",
            "After a barrier, thread 0 adds up those eight, and it alone calls `atomicAdd`.",
        ],
        solution=SOLUTIONS / "sum_all.cu",
        timed_size=(2**23, 4096),
    ),
]
