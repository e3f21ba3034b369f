"""Lesson 1: each thread finds its own element, and does nothing if it has none."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import uniform
from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, unwritten

BLOCK, SIDE = 256, 16
# Room for a grid-stride loop or a division, but not for a thread that does everyone's work.
INSTRUCTIONS_PER_WARP = 80


def _only(is_written: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(is_written, values, np.nan)


def _places(array: np.ndarray) -> np.ndarray:
    return np.arange(array.shape[-1])


def _no_loop_over_all(threads: int) -> dict[str, int]:
    return {"instructions": INSTRUCTIONS_PER_WARP * threads // 32}


def _add_one(n: int) -> dict[str, Any]:
    return {
        "arguments": {"x": uniform(n), "y": unwritten(n)},
        "grid": 1,
        "block": n,
        "reference": lambda x: x + 1,
    }


def _add_vectors(n: int) -> dict[str, Any]:
    return {
        "arguments": {"a": uniform(n), "b": uniform(n, seed=1), "y": unwritten(n)},
        "grid": n // BLOCK,
        "block": BLOCK,
        "reference": lambda a, b: a + b,
    }


def _scale_vector(n: int) -> dict[str, Any]:
    return {
        "arguments": {"x": uniform(n), "y": unwritten(n), "factor": 2.0 + n % 7, "n": n},
        "grid": n / BLOCK,
        "block": BLOCK,
        "reference": lambda x, factor: factor * x,
    }


def _add_to_rows(rows: int, columns: int) -> dict[str, Any]:
    arrays = {"x": uniform(rows, columns), "bias": uniform(columns, seed=1), "y": unwritten(rows, columns)}
    return {
        "arguments": arrays | {"rows": rows, "columns": columns},
        "grid": (columns / SIDE, rows / SIDE),
        "block": (SIDE, SIDE),
        "reference": lambda x, bias: x + bias,
    }


EXERCISES = [
    KernelExercise(
        "add_one",
        _add_one,
        sizes=[8, 1, 100],
        mistakes={
            "That is a plain copy of x: nothing has been added.": lambda x: x,
            "Only `y[0]` was written. Each thread needs an element of its own.": lambda x: _only(
                _places(x) == 0, x + 1
            ),
        },
        hints=[
            "Every thread already has its own `i`. Only what it writes needs to change.",
            "Add 1 to `x[i]` on the line that writes `y[i]`, and keep the semicolon at its end.",
        ],
        solution=SOLUTIONS / "add_one.cu",
    ),
    KernelExercise(
        "add_vectors",
        _add_vectors,
        sizes=[1024, 256, 768],
        at_most=_no_loop_over_all(768),
        mistakes={
            "`threadIdx.x` starts again at 0 in every block.": (
                lambda a, b: _only(_places(a) < BLOCK, a + b)
            ),
            "Each block starts just one element after the last. It should start a whole block further on.": (
                lambda a, b: _only(_places(a) < BLOCK + len(a) // BLOCK - 1, a + b)
            ),
            "Each block starts `gridDim.x` elements after the last. That is the number of blocks, not their size.": (
                lambda a, b: _only(_places(a) < BLOCK + (len(a) // BLOCK - 1) * (len(a) // BLOCK), a + b)
            ),
        },
        hints=[
            "Thread 5 of block 0 and thread 5 of block 1 now take the same element. What tells them apart?",
            "Block 1 should start at element 256, and block 2 at 512. Where should block `blockIdx.x` start?",
            "It starts at `blockIdx.x * blockDim.x`. Add the thread's number within the block.",
        ],
        solution=SOLUTIONS / "add_vectors.cu",
    ),
    KernelExercise(
        "scale_vector",
        _scale_vector,
        sizes=[1000, 1, 256, 257, 700],
        at_most=_no_loop_over_all(768),
        mistakes={
            "The last element was left out. The last valid index is n - 1, so it must pass the test.": (
                lambda x, factor: _only(_places(x) < len(x) - 1, factor * x)
            ),
            "The last block did nothing. Some of its threads do have an element, so test each thread.": (
                lambda x, factor: _only(_places(x) < len(x) // BLOCK * BLOCK, factor * x)
            ),
        },
        hints=[
            "With n = 1,000 there are 1,024 threads. Which values of i have no element?",
            "The valid indices are 0 to n - 1. A thread with any other i should neither read nor write.",
            "Put `if (i < n)` before the line that reads x and writes y.",
        ],
        solution=SOLUTIONS / "scale_vector.cu",
    ),
    KernelExercise(
        "add_to_rows",
        _add_to_rows,
        sizes=[(20, 40), (1, 1), (16, 16), (35, 7), (24, 30)],
        at_most=_no_loop_over_all(32 * 32),
        mistakes={
            "Only row 0 was written. A thread's row comes from its block's and its own `.y`.": (
                lambda x, bias: _only(np.arange(len(x))[:, None] == 0, x + bias)
            ),
            "Only the first 16 rows were written: the row needs `blockIdx.y` as well.": (
                lambda x, bias: _only(np.arange(len(x))[:, None] < SIDE, x + bias)
            ),
            "The bias was chosen by the row. It has one number for each column.": (
                lambda x, bias: x + np.resize(bias, len(x))[:, None]
            ),
            "The index goes down the columns. In row-major order it is `row * columns + column`.": (
                lambda x, bias: x + np.repeat(bias, len(x)).reshape(x.shape)
            ),
            "That is a plain copy of x, with no bias.": lambda x: x,
        },
        hints=[
            "Find the row as the column is found, with `.y` in place of `.x`.",
            "The grid can overhang the bottom edge as well as the right one, so test both: `&&` means and.",
            "In x and y the element is at `row * columns + column`. In bias it is at `column`.",
        ],
        solution=SOLUTIONS / "add_to_rows.cu",
    ),
]
