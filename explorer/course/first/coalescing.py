"""Lesson 2: kernels that are right as they come, and ask for more sectors than their data fills."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import uniform
from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, unwritten
from explorer.course.first.threads import BLOCK
from explorer.hardware.banks import SECTOR_BYTES

SIDE, EACH = 32, 8
STEPS = 5e5  # a loop that steps by 1 is right but very long, and is better stopped early


def each_sector_once(floats: int) -> dict[str, int]:
    """A total, since a kernel whose lanes take turns has no wasted sector in any one request."""
    return {"sectors": 4 * floats // SECTOR_BYTES}


def _blend_images(rows: int, columns: int) -> dict[str, Any]:
    arrays = {"a": uniform(rows, columns), "b": uniform(rows, columns, seed=1), "y": unwritten(rows, columns)}
    return {
        "arguments": arrays | {"rows": rows, "columns": columns},
        "grid": (columns / SIDE, rows / SIDE),
        "block": (SIDE, SIDE),
        "reference": lambda a, b: (a + b) / 2,
    }


def _square_many(n: int) -> dict[str, Any]:
    return {
        "arguments": {"x": uniform(n), "y": unwritten(n), "n": n},
        "grid": n / (BLOCK * EACH),
        "block": BLOCK,
        "reference": lambda x: x * x,
    }


def _tint_pixels(pixels: int) -> dict[str, Any]:
    gains = {"red": 1.25, "green": 0.75, "blue": 0.5 / (1 + pixels % 3)}
    return {
        "arguments": {"x": uniform(pixels, 3), "y": unwritten(pixels, 3)} | gains | {"pixels": pixels},
        "grid": pixels / BLOCK,
        "block": BLOCK,
        "reference": _tinted,
    }


def _tinted(x: np.ndarray, red: float, green: float, blue: float) -> np.ndarray:
    return x * np.array([red, green, blue], np.float32)


def _first(count: int, values: np.ndarray) -> np.ndarray:
    """With only its first elements in memory written."""
    return np.where(np.arange(values.size).reshape(values.shape) < count, values, np.nan)


def _threads(n: int, each: int = 1) -> int:
    return -(-n // (BLOCK * each)) * BLOCK


def _tinted_by_thread(x: np.ndarray, red: float, green: float, blue: float) -> np.ndarray:
    thread = np.arange(x.size).reshape(x.shape) % _threads(len(x))
    return np.asarray(x * np.array([red, green, blue], np.float32)[thread % 3])


EXERCISES = [
    KernelExercise(
        "blend_images",
        _blend_images,
        sizes=[(40, 70), (1, 1), (70, 5), (64, 96)],
        at_most=each_sector_once(3 * 64 * 96),
        mistakes={
            "The blocks have changed places too. The grid's `.x` still goes across the columns, and its `.y` down.": (
                lambda a, b: np.where(np.arange(a.shape[1]) < -(-len(a) // SIDE) * SIDE, (a + b) / 2, np.nan)
            ),
            "Everything is 0. In C, `1 / 2` divides whole numbers, and gives 0. Write `0.5f`.": lambda a: (
                0 * a
            ),
        },
        hints=[
            "A warp's 32 lanes share `threadIdx.y`, and differ in `threadIdx.x`. Which elements do they take now?",
            "They go down a column, a whole row apart in memory. They should go along a row.",
            "Let `threadIdx.x` choose the column, and `threadIdx.y` the row. Leave `blockIdx` as it is.",
        ],
        solution=SOLUTIONS / "blend_images.cu",
        steps=STEPS,
        timed_size=(2048, 2048),
    ),
    KernelExercise(
        "square_many",
        _square_many,
        sizes=[5000, 1, 257, 2049, 8192],
        at_most=each_sector_once(2 * 8192),
        mistakes={
            "Each thread did only one element. There are fewer threads than elements, so it needs a loop.": (
                lambda x: _first(_threads(len(x), EACH), x * x)
            ),
            "The blocks overlap, and the end is left out. Step by all the grid's threads, not one block's.": (
                lambda x: _first(_threads(len(x), EACH) + (EACH - 1) * BLOCK, x * x)
            ),
        },
        hints=[
            "Look at one round of the loop. When j is 0, which elements do threads 0, 1 and 2 take?",
            "In the first round, let thread t take element t. Where should the second round begin?",
            "Start `i` at `thread`, and add `gridDim.x * blockDim.x` to it after each round, while `i < n`.",
        ],
        solution=SOLUTIONS / "square_many.cu",
        steps=STEPS,
        timed_size=2**22,
    ),
    KernelExercise(
        "tint_pixels",
        _tint_pixels,
        sizes=[1000, 1, 257, 2048],
        at_most=each_sector_once(2 * 3 * 2048),
        mistakes={
            "Only a third of the floats were written. There are `3 * pixels` of them.": (
                lambda x, red, green, blue: _first(len(x), _tinted(x, red, green, blue))
            ),
            "Each thread did only one float. There is a thread for each pixel, so it needs a loop.": (
                lambda x, red, green, blue: _first(_threads(len(x)), _tinted(x, red, green, blue))
            ),
            "The colour was chosen by the thread's number. Choose it by the float's index, in every round.": (
                _tinted_by_thread
            ),
        },
        hints=[
            "On each line the lanes are 3 floats apart. Nothing says that a pixel must belong to one thread.",
            "Treat x as `3 * pixels` floats, and go through them with a grid-stride loop.",
            "Float i is red if `i % 3` is 0, green if it is 1, and else blue. Choose the gain, then write `y[i]` once.",
        ],
        solution=SOLUTIONS / "tint_pixels.cu",
        steps=STEPS,
        timed_size=2**21,
    ),
]
