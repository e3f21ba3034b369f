"""Lesson 4: barriers and races."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import integers, uniform
from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, unwritten


def _subtract_first(n: int) -> dict[str, Any]:
    return {
        "arguments": {"x": uniform(n), "y": unwritten(n), "n": n},
        "grid": n / 256,
        "block": 256,
        "reference": lambda x, n: x - x[np.arange(n) // 256 * 256],
    }


def _smoothed(x: np.ndarray, rounds: int) -> np.ndarray:
    for _ in range(rounds):
        x = (np.roll(x, 1, axis=1) + x + np.roll(x, -1, axis=1)) / 3
    return x


def _smooth_ring(rings: int, rounds: int) -> dict[str, Any]:
    return {
        "arguments": {"x": uniform(rings, 128), "y": unwritten(rings, 128), "rounds": rounds},
        "grid": rings,
        "block": 128,
        "reference": _smoothed,
    }


def _counted(digits: np.ndarray) -> np.ndarray:
    return np.bincount(digits, minlength=10)


def _count_digits(n: int) -> dict[str, Any]:
    return {
        "arguments": {"digits": integers(10, n), "counts": np.zeros(10, np.int32), "n": n},
        "grid": n / 256,
        "block": 256,
        "reference": _counted,
    }


EXERCISES = [
    KernelExercise(
        "subtract_first",
        _subtract_first,
        sizes=[1000, 1, 257, 1024],
        at_most={"global_load_sectors": 1024 // 8 + 4},  # all of x, and one more for each block
        mistakes={"Every block subtracts x[0], and not its own first element.": lambda x: x - x[0]},
        hints=[
            "One thread writes `first` and all 256 read it. What makes the readers wait for the writer?",
            "A barrier belongs after the write and before the read.",
            "All 256 threads must reach it, so put `__syncthreads();` between the two `if`s, inside neither.",
        ],
        solution=SOLUTIONS / "subtract_first.cu",
    ),
    KernelExercise(
        "smooth_ring",
        _smooth_ring,
        sizes=[(2, 3), (1, 1), (1, 0), (3, 8)],
        at_most={"sectors": 3 * 2 * 128 // 8},
        mistakes={
            "The ring never changes: no mean is written back to it.": lambda x: x,
            "That is the ring after one round. Each round must start from the last one's means.": (
                lambda x: _smoothed(x, 1)
            ),
            "That is the ring one round too early.": lambda x, rounds: _smoothed(x, rounds - 1),
        },
        hints=[
            "A fast thread overwrites `ring[t]` while its slow neighbour has yet to read the old value.",
            "No barrier fits inside one statement. Split it: first read into a variable, and then write.",
            "Put a second `__syncthreads();` between `float mean = ...;` and `ring[t] = mean;`. Keep the first.",
        ],
        solution=SOLUTIONS / "smooth_ring.cu",
    ),
    KernelExercise(
        "count_digits",
        _count_digits,
        sizes=[1000, 1, 257, 2048],
        at_most={"global_atomic_sectors": 8 * 10, "global_load_sectors": 2048 // 8},
        mistakes={
            "Each block adds just 1 to a count. A plain `+=` on `own` loses updates like this, and needs "
            "`atomicAdd` rather than a barrier. Or else the block hands in 1, and not `own[t]`.": (
                lambda n: np.full(10, -(-n // 256))
            ),
            "Nothing is added to `counts`.": lambda: np.zeros(10, int),
        },
        hints=[
            "Each `+=` here is on a counter that other threads add to as well. Write `atomicAdd(&counter, amount)`.",
            "An atomic makes nobody wait. The three steps need a barrier between each and the next.",
            "Clear, barrier, `atomicAdd` to `own`, barrier, `atomicAdd` to `counts`. No barrier goes inside an `if`.",
        ],
        solution=SOLUTIONS / "count_digits.cu",
        timed_size=2**22,
    ),
]
