"""Lesson 3: a tile in shared memory lets both the reads and the writes of a transpose follow rows."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import uniform
from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, unwritten
from explorer.course.first.coalescing import SIDE, each_sector_once

_NOT_TURNED = "The tile came out as it went in. Swap its two indices when you read it, and only then."


def _transpose_squares(count: int) -> dict[str, Any]:
    return {
        "arguments": {"x": uniform(count, SIDE, SIDE), "y": unwritten(count, SIDE, SIDE)},
        "grid": count,
        "block": (SIDE, SIDE),
        "reference": lambda x: x.swapaxes(1, 2),
    }


def _transpose_matrix(rows: int, columns: int) -> dict[str, Any]:
    arrays = {"x": uniform(rows, columns), "y": unwritten(columns, rows)}
    return {
        "arguments": arrays | {"rows": rows, "columns": columns},
        "grid": (columns / SIDE, rows / SIDE),
        "block": (SIDE, SIDE),
        "reference": lambda x: x.T,
    }


def _turn_image(n: int) -> dict[str, Any]:
    return {
        "arguments": {"x": uniform(n, n), "y": unwritten(n, n), "n": n},
        "grid": (n // SIDE, n // SIDE),
        "block": (SIDE, SIDE),
        "reference": lambda x: np.rot90(x),
    }


def _each_tile_transposed(x: np.ndarray) -> np.ndarray:
    """Where it lies. A matrix that is not whole tiles is left as it is."""
    rows, columns = x.shape
    if rows % SIDE or columns % SIDE:
        return x
    return x.reshape(rows // SIDE, SIDE, columns // SIDE, SIDE).swapaxes(1, 3).reshape(x.shape)


EXERCISES = [
    KernelExercise(
        "transpose_squares",
        _transpose_squares,
        sizes=[1, 3, 4],
        at_most=each_sector_once(2 * 4 * SIDE * SIDE),
        mistakes={_NOT_TURNED: lambda x: x},
        hints=[
            "The thread writes row `threadIdx.y`, column `threadIdx.x` of y. Which element of x belongs there?",
            "The one in row `threadIdx.x`, column `threadIdx.y`. Another thread has put it in the tile.",
            "Change only the last line's indices of `tile`. `x[i]` and `y[i]` already follow rows.",
        ],
        solution=SOLUTIONS / "transpose_squares.cu",
    ),
    KernelExercise(
        "transpose_matrix",
        _transpose_matrix,
        sizes=[(64, 64), (32, 96), (40, 70), (1, 1), (33, 5), (96, 64)],
        at_most=each_sector_once(2 * 96 * 64),
        mistakes={
            "Each tile was transposed, but stayed where it was. Its corner must cross the diagonal too.": (
                lambda x: _each_tile_transposed(x).reshape(x.T.shape)
            ),
            _NOT_TURNED: lambda x: _each_tile_transposed(x).T,
            "That is a plain copy of x. The tile must move across the diagonal, and be read by columns.": (
                lambda x: x.reshape(x.T.shape)
            ),
            "Nothing was written to y.": lambda x: unwritten(*x.T.shape),
        },
        hints=[
            "The tile whose corner is at row `top`, column `left` of x goes to row `left`, column `top` of y.",
            "The lanes must go along a row of y. So this thread writes row `left + threadIdx.y`, column "
            "`top + threadIdx.x`, and reads the tile as in the last exercise.",
            "y has `columns` rows, each `rows` long. Use that in the index, and in a new test of the bounds.",
        ],
        solution=SOLUTIONS / "transpose_matrix.cu",
        timed_size=(2048, 2048),
    ),
    KernelExercise(
        "turn_image",
        _turn_image,
        sizes=[64, 32, 96],
        at_most=each_sector_once(2 * 96 * 96) | {"bank_conflicts": 0},
        mistakes={
            "The conflicts went because the tile is no longer read by columns, so it is not turned.": (
                lambda x: np.rot90(_each_tile_transposed(x))
            )
        },
        hints=[
            "The lanes differ in `tx`. On the last line they read floats 32 apart. Which banks are those in?",
            "Make each row of the tile one float longer than its data.",
            "Three things depend on a row's length: the array's size, the index that writes and the one that reads.",
        ],
        solution=SOLUTIONS / "turn_image.cu",
        timed_size=2048,
    ),
]
