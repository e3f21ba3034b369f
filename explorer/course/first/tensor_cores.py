"""Lesson 8: telling wmma where a tile lies, by a pointer, a leading dimension and a layout."""

from typing import Any

import numpy as np

from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, matmul
from explorer.course.first.matmul import TIMED_SIZE, product, with_tiles_transposed


def launch(m: int, n: int, k: int) -> dict[str, Any]:
    """A warp for each 16×16 tile of c."""
    return matmul.launch(m, n, k, dtype=np.float16) | {"block": 32, "pipe": "mma"}


def launch_by_columns(m: int, n: int, k: int) -> dict[str, Any]:
    given = launch(m, n, k)
    given["arguments"]["b"] = given["arguments"]["b"].T.copy()
    return given | {"reference": lambda a, b: product(a, b.T)}


def _with_ldm(ldm: int, matrix: np.ndarray) -> np.ndarray:
    """What wmma sees of each tile, given the right corner and this leading dimension."""
    rows, columns = np.indices(matrix.shape)
    return matrix.take(rows // 16 * 16 * matrix.shape[1] + rows % 16 * ldm + columns, mode="wrap")


def _read_by_rows(b: np.ndarray) -> np.ndarray:
    """The k×n matrix that b's bytes would be, if they were stored by rows."""
    return b.reshape(b.shape[::-1])


SIZES = [(32, 48, 32), (16, 16, 16), (48, 16, 80), (64, 64, 64)]
ALL_ON_TENSOR_CORES = {"tensor_products": 4 * 4 * 4}  # the last sizes have four tiles each way

EXERCISES = [
    KernelExercise(
        "tensor_matmul",
        launch,
        sizes=SIZES,
        at_least=ALL_ON_TENSOR_CORES,
        mistakes={
            **matmul.NOTHING_ADDED,
            **matmul.WRONG_ROUNDS,
            "The leading dimensions are 16, a tile's width. Each must be the length of its matrix's rows.": (
                lambda a, b: product(_with_ldm(16, a), _with_ldm(16, b))
            ),
            "b's leading dimension is k, but its rows are n long.": lambda a, b, k: product(
                a, _with_ldm(k, b)
            ),
        },
        hints=[
            "Each round has three calls: load a tile of `a`, load a tile of `b`, and `mma_sync`.",
            "a's tile has its corner at (top, start), and b's at (start, left). Index them as in lesson 6.",
            "The first is `load_matrix_sync(of_a, &a[top * k + start], k)`. The rows of `b` are `n` long.",
        ],
        solution=SOLUTIONS / "tensor_matmul.cu",
        timed_size=TIMED_SIZE,
    ),
    KernelExercise(
        "tensor_by_columns",
        launch_by_columns,
        sizes=[(32, 32, 48), *SIZES[1:]],
        at_least=ALL_ON_TENSOR_CORES,
        mistakes={
            "It reads b as if it were stored by rows.": lambda a, b: product(a, _read_by_rows(b)),
            "The tiles of b are the right ones, but each is transposed: check the fragment's layout.": (
                lambda a, b: product(a, with_tiles_transposed(b.T))
            ),
            "The layout has changed, but the corner and the leading dimension are still those for rows.": (
                lambda a, b: product(a, with_tiles_transposed(_read_by_rows(b)))
            ),
            "b's leading dimension is still n, but its columns are k long.": lambda a, b, n: product(
                a, _with_ldm(n, b).T
            ),
        },
        hints=[
            "Three things say where a tile lies: the layout, the corner and the leading dimension. "
            "All three change for b.",
            "The layout is the last word in the type of `of_b`. The other one is `col_major`.",
            "The corner is still element (start, left), which is now `b[left * k + start]`. "
            "How far is it from one column to the next?",
        ],
        solution=SOLUTIONS / "tensor_by_columns.cu",
        timed_size=TIMED_SIZE,
    ),
    KernelExercise(
        "tensor_any_depth",
        launch,
        sizes=[(32, 48, 20), (16, 16, 1), (48, 16, 32), (64, 64, 61)],
        at_most={"bank_conflicts": 0},
        at_least=ALL_ON_TENSOR_CORES,
        mistakes={
            **matmul.NOTHING_ADDED,
            **matmul.WRONG_ROUNDS,
            "The last, partial tile is left out: load it too, with zeros beyond k.": lambda a, b, k: product(
                a[:, : k // 16 * 16], b[: k // 16 * 16]
            ),
        },
        hints=[
            "The calls are those of exercise 1, but a corner is now `&tile_a[0][0]`, and its rows are `LDM` long.",
            "A half is two bytes, so a leading dimension of halves must be a multiple of 8. "
            "A row must also hold the tile's 16.",
            "The load reads 16 bytes, four banks, from each of eight rows at once. "
            "With rows of 32 bytes, rows 0 and 4 begin in the same bank.",
            "The eight rows miss each other if a row is an odd number of times 16 bytes long.",
        ],
        solution=SOLUTIONS / "tensor_any_depth.cu",
        timed_size=TIMED_SIZE,
    ),
]
