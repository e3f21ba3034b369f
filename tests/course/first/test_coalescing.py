"""Lesson 2's exercises, and what its prose says."""

import pytest

from explorer.algorithms.teaching import TEACHING
from explorer.course.first import exercises
from tests.course.first.support import assert_exercise, edited, solution, starting_code

LOOP = "for (int i = thread; i < n; i += threads)"


def test_blend_images():
    by_one_index = """__global__ void blend_images(const float* a, const float* b, float* y, int rows, int columns) {
      int i = (blockIdx.y * gridDim.x + blockIdx.x) * 1024 + threadIdx.y * 32 + threadIdx.x;
      if (i < rows * columns) y[i] = 0.5f * a[i] + 0.5f * b[i];
    }"""
    swapped = ("row = blockIdx.y", "row = blockIdx.x", "column = blockIdx.x", "column = blockIdx.y")
    assert_exercise(
        "blend_images",
        starts="8× the sectors",
        also_right=by_one_index,
        mistakes={
            "divides whole numbers": solution("blend_images", "(a[i] + b[i]) / 2", "1 / 2 * (a[i] + b[i])"),
            "blocks have changed places": solution("blend_images", *swapped),
            "Out of bounds": solution("blend_images", "row < rows && ", ""),
        },
    )


def test_square_many():
    within_a_block = ("thread * 8 + j", "blockIdx.x * 2048 + j * 256 + threadIdx.x")
    assert_exercise(
        "square_many",
        starts="8× the sectors",
        also_right=edited(starting_code("square_many"), *within_a_block),
        mistakes={
            "needs a loop": solution("square_many", LOOP, "int i = thread; if (i < n)"),
            "blocks overlap": edited(starting_code("square_many"), "thread * 8 + j", "thread + j * 256"),
            "The goal is": [
                solution("square_many", "i += threads", "i += blockDim.x"),
                solution(
                    "square_many", LOOP, f"if (thread % 32 == 0) {LOOP}", "i = thread", "i = thread / 32"
                ).replace("i += threads", "i += threads / 32"),
            ],
            "Out of bounds": solution("square_many", "i < n", "i <= n"),
        },
    )


def test_tint_pixels():
    within_a_block = """__global__ void tint_pixels(
        const float* x, float* y, float red, float green, float blue, int pixels) {
      float gains[] = {red, green, blue};
      for (int j = 0; j < 3; ++j) {
        int i = (3 * blockIdx.x + j) * 256 + threadIdx.x;
        if (i / 3 < pixels) y[i] = gains[i % 3] * x[i];
      }
    }"""
    branches = "if (i % 3 == 0) y[i] = red * x[i]; else if (i % 3 == 1) y[i] = green * x[i]; else y[i] = blue * x[i];"
    loop = "for (int i = thread; i < 3 * pixels; i += threads)"
    assert_exercise(
        "tint_pixels",
        starts="3× the sectors",
        also_right=within_a_block,
        mistakes={
            "writes `y` in": solution("tint_pixels", "y[i] = gain * x[i];", branches),
            "Only a third": solution("tint_pixels", "3 * pixels", "pixels"),
            "needs a loop": solution("tint_pixels", loop, "int i = thread; if (i < 3 * pixels)"),
            "by the thread's number": solution("tint_pixels", "i % 3", "thread % 3"),
        },
    )


@pytest.mark.parametrize(
    ("name", "sectors"), [("blend_images", 2304), ("square_many", 2048), ("tint_pixels", 1536)]
)
def test_the_stated_goals_are_the_sectors_that_the_arrays_fill(name, sectors):
    exercise = exercises()[name]
    assert (
        [goal.limit for goal in exercise.goals]
        == [sectors]
        == [exercise.kernel(exercise.solution).minimum_bytes / 32]
    )


def test_the_timed_matrix_has_the_stated_size():
    assert TEACHING["outer_sum_12"](True).minimum_bytes == 4 * (4096 * 4096 + 2 * 4096)
