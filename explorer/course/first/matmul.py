"""Lesson 6: a matmul that reuses its values, first through shared memory and then in registers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, unwritten

TIMED_SIZE = (1024, 1024, 1024)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(a.astype(np.float32) @ b.astype(np.float32))


def launch(m: int, n: int, k: int, *, tile: int = 16, dtype: Any = np.float32) -> dict[str, Any]:
    """A block of 16×16 threads for each tile of c."""
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape, np.float32).astype(dtype) for shape in ((m, k), (k, n)))
    return {
        "arguments": {"a": a, "b": b, "c": unwritten(m, n), "m": m, "n": n, "k": k},
        "grid": (n / tile, m / tile),
        "block": (16, 16),
        "reference": product,
        "operations": 2 * m * n * k,
    }


def with_rows_of(length: int, matrix: np.ndarray) -> np.ndarray:
    """What a kernel sees that takes the matrix's rows to be that long. Past the end, the tracer reads 0."""
    rows, columns = np.indices(matrix.shape)
    return np.append(matrix, 0).take(rows * length + columns, mode="clip")


def with_tiles_transposed(matrix: np.ndarray) -> np.ndarray:
    rows, columns = matrix.shape
    tiles = np.pad(matrix, ((0, -rows % 16), (0, -columns % 16))).reshape(-(-rows // 16), 16, -1, 16)
    return tiles.swapaxes(1, 3).reshape(16 * len(tiles), -1)[:rows, :columns]


def last_round(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    start = (len(b) - 1) // 16 * 16
    return product(a[:, start:], b[start:])


def _first_tile_again(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[np.arange(len(matrix)) % 16])


def _without_brackets(b: np.ndarray) -> np.ndarray:
    rows, columns = np.indices(b.shape)
    return b.take(rows // 16 * 16 + rows % 16 * b.shape[1] + columns)


def _last_term(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return product(a[:, -1:], b[-1:])


def _with_places(a: np.ndarray, b: np.ndarray, place: Callable[..., np.ndarray]) -> np.ndarray:
    """A thread's rows and columns are read at `place(r, y)` and `place(s, x)` of its block's 64."""
    rows, columns = (i // 64 * 64 + place(*divmod(i % 64, 16)) for i in map(np.arange, (len(a), b.shape[1])))
    return np.asarray(np.pad(product(a, b), (0, 64))[np.ix_(rows, columns)])


NOTHING_ADDED = {"Every sum is still 0: no product has been added to it.": lambda a, b: 0 * product(a, b)}
WRONG_ROWS = {
    "It steps through `a` by `m`, but its rows are `k` long.": lambda a, b, m: with_rows_of(m, a) @ b,
    "It steps through `a` by `n`, but its rows are `k` long.": lambda a, b, n: with_rows_of(n, a) @ b,
    "It steps through `b` by `m`, but its rows are `n` long.": lambda a, b, m: a @ with_rows_of(m, b),
    "It steps through `b` by `k`, but its rows are `n` long.": lambda a, b, k: a @ with_rows_of(k, b),
}
WRONG_ROUNDS = {
    "Only the last round is in the sums: they must carry on from round to round.": last_round,
    "Every round loads b's first tile again: its place must move on with `start`.": lambda a, b: product(
        a, _first_tile_again(b)
    ),
    "Every round loads a's first tile again: its place must move on with `start`.": lambda a, b: product(
        _first_tile_again(a.T).T, b
    ),
}

EXERCISES = [
    KernelExercise(
        "naive_matmul",
        launch,
        sizes=[(20, 40, 24), (1, 1, 1), (35, 3, 50), (64, 64, 64)],
        mistakes={
            **NOTHING_ADDED,
            **WRONG_ROWS,
            "That is the last product alone: add each one to the sum, with +=.": _last_term,
            "It reads along a row of b, and not down a column.": lambda a, b: a @ b.reshape(b.shape[::-1]).T,
        },
        hints=[
            "Loop while `i < k`. Each round adds element (row, i) of `a` times element (i, column) of `b`.",
            "Element (r, s) of a matrix is at `r * length + s`, where `length` is that of its rows.",
            "The rows of `a` are `k` long, so its element is `a[row * k + i]`. Those of `b` are `n` long.",
        ],
        solution=SOLUTIONS / "naive_matmul.cu",
        timed_size=TIMED_SIZE,
    ),
    KernelExercise(
        "tiled_matmul",
        launch,
        sizes=[(64, 48, 32), (20, 40, 24), (1, 1, 1), (35, 3, 50), (64, 64, 64)],
        at_most={"global_load_sectors": 8192},
        mistakes={
            **NOTHING_ADDED,
            **WRONG_ROWS,
            **WRONG_ROUNDS,
            "Only `y` is multiplied by the rows' length. The row is `(start + y)`, in brackets.": (
                lambda a, b: a @ _without_brackets(b)
            ),
            "Each tile of b is transposed: a thread needs column `x`, `of_b[i][x]`.": lambda a, b: product(
                a, with_tiles_transposed(b)
            ),
        },
        hints=[
            "b's tile begins at row `start`. So thread (x, y) loads b's element (start + y, column), "
            "or 0 if that is outside b.",
            "The sum is the naive kernel's, on the tiles: row `y` of `of_a` times column `x` of `of_b`, 16 products.",
            "It needs two barriers in each round: one before the tiles are read, and one before they are "
            "overwritten. No thread may return early, since the others need what it loads.",
        ],
        solution=SOLUTIONS / "tiled_matmul.cu",
        timed_size=TIMED_SIZE,
    ),
    KernelExercise(
        "register_matmul",
        partial(launch, tile=64),
        sizes=[(64, 64, 32), (70, 100, 24), (1, 1, 1), (64, 64, 64)],
        at_most={"shared_load_wavefronts": 8192, "global_load_sectors": 2048},
        mistakes={
            **NOTHING_ADDED,
            "Each sum has one product alone: add to it, with +=.": _last_term,
            "It reads four neighbouring rows and columns, but the stores expect `16 * r + y` and `16 * s + x`.": (
                lambda a, b: _with_places(a, b, lambda part, thread: 4 * thread + part)
            ),
            "Each index has lost its `16 *`: a thread's rows are 16 apart, and so are its columns.": (
                lambda a, b: _with_places(a, b, lambda part, thread: part + thread)
            ),
            "Only the sums with r = s are there: every r must meet every s, in two nested loops.": (
                lambda a, b: product(a, b) * np.equal(*np.indices((len(a), b.shape[1])) // 16 % 4)
            ),
        },
        hints=[
            "For one `i`, the thread needs four values of `of_a`, from its four rows, and four of `of_b`, "
            "from its four columns.",
            "Declare `float from_a[4], from_b[4];` and fill both. The first is `from_a[r] = of_a[16 * r + y][i]`.",
            "Then two nested loops, over `r` and `s`, add `from_a[r] * from_b[s]` to `sums[r][s]`.",
        ],
        solution=SOLUTIONS / "register_matmul.cu",
        timed_size=TIMED_SIZE,
    ),
]
