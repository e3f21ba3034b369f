"""Lesson 3's exercises, and what its prose says."""

import pytest

from explorer.algorithms.teaching import TEACHING
from explorer.course.first import exercises
from tests.course.first.support import assert_exercise, edited, solution, starting_code

BY_ROWS, BY_COLUMNS = "tile[threadIdx.y][threadIdx.x]", "tile[threadIdx.x][threadIdx.y]"
TURNED_ON_THE_WAY_IN = (f"{BY_ROWS} =", f"{BY_COLUMNS} =", f"= {BY_COLUMNS}", f"= {BY_ROWS}")


def plain_transpose(row, column):
    return f"""__global__ void transpose_matrix(const float* x, float* y, int rows, int columns) {{
      int row = blockIdx.y * 32 + threadIdx.{row}, column = blockIdx.x * 32 + threadIdx.{column};
      if (row < rows && column < columns) y[column * rows + row] = x[row * columns + column];
    }}"""


def test_transpose_squares():
    name, across = "transpose_squares", "blockIdx.x * 1024 + threadIdx.x * 32 + threadIdx.y"
    assert_exercise(
        name,
        starts="came out as it went in",
        also_right=solution(name, *TURNED_ON_THE_WAY_IN),
        mistakes={
            "and only then": solution(name, f"{BY_ROWS} =", f"{BY_COLUMNS} ="),
            "8× the sectors": edited(starting_code(name), "y[i]", f"y[{across}]"),
        },
    )


def test_transpose_matrix():
    name, guard = "transpose_matrix", "if (y_row < columns && y_column < rows)"
    assert_exercise(
        name,
        starts="plain copy",
        also_right=solution(name, *TURNED_ON_THE_WAY_IN, "[32][32]", "[32][33]"),
        mistakes={
            "stayed where it was": edited(starting_code(name), f"= {BY_ROWS}", f"= {BY_COLUMNS}"),
            "came out as it went in": solution(name, f"= {BY_COLUMNS}", f"= {BY_ROWS}"),
            "to be 96 long, but it has 32": solution(name, "y_row * rows", "y_row * columns"),
            "Uninitialised": [
                solution(name, guard, "if (row < rows && column < columns)"),
                solution(name, guard, ""),
            ],
            "writes `y` in 8× the sectors": plain_transpose(row="y", column="x"),
            "reads `x` in 8× the sectors": plain_transpose(row="x", column="y"),
        },
    )


def test_turn_image():
    name, start = "turn_image", starting_code("turn_image")
    swizzled = edited(start, "ty * 32 + tx", "ty * 32 + (tx ^ ty)", "tx * 32 + ty", "tx * 32 + (tx ^ ty)")
    with_no_tile = edited(start, "= tile[tx * 32 + ty]", "= x[(top + tx) * n + left + ty]")
    assert_exercise(
        name,
        starts="32-way bank conflicts",
        also_right=[swizzled, solution(name, "* 33", "* 35")],
        mistakes={
            "32-way": edited(start, "32 * 32", "32 * 33"),
            "with 2-way": solution(name, "* 33", "* 34"),
            "Out of bounds": solution(name, "32 * 33", "32 * 32"),
            "Uninitialised": solution(name, "ty * 33", "ty * 32"),
            "no longer read by columns": edited(start, "tx * 32 + ty", "ty * 32 + tx"),
            "8× the sectors": with_no_tile,
        },
    )


@pytest.mark.parametrize(
    ("name", "sectors"), [("transpose_squares", 1024), ("transpose_matrix", 1536), ("turn_image", 2304)]
)
def test_the_stated_goals_are_the_sectors_that_the_arrays_fill(name, sectors):
    exercise = exercises()[name]
    assert exercise.goals[0].limit == sectors == exercise.kernel(exercise.solution).minimum_bytes / 32


def test_the_timed_image_has_the_stated_size():
    assert TEACHING["rotate"](True).minimum_bytes == 2 * 4 * 3072 * 3072
