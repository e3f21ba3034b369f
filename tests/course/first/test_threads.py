"""Lesson 1's exercises, and what its prose says."""

import numpy as np
import pytest

import explorer as ex
from explorer.algorithms.teaching import TEACHING
from explorer.widgets.lesson import Lesson
from tests.course.first.support import assert_exercise, solution

INDEX = "blockIdx.x * blockDim.x + threadIdx.x"


def test_add_one():
    assert_exercise(
        "add_one",
        starts="nothing has been added",
        also_right=solution("add_one", "threadIdx.x", "blockDim.x - 1 - threadIdx.x"),
        mistakes={
            "Only `y[0]`": solution("add_one", "threadIdx.x", "blockIdx.x"),
            'expected a ";"': solution("add_one", "+ 1;", "+ 1"),
            "Out of bounds": solution("add_one", "x[i] + 1", "x[i + 1]"),
        },
    )


def test_add_vectors():
    write = "y[i] = a[i] + b[i];"
    assert_exercise(
        "add_vectors",
        starts="starts again at 0 in every block",
        also_right=solution("add_vectors", INDEX, "threadIdx.x * gridDim.x + blockIdx.x"),
        mistakes={
            "just one element after": solution("add_vectors", INDEX, "blockIdx.x + threadIdx.x"),
            "the number of blocks": solution("add_vectors", INDEX, "blockIdx.x * gridDim.x + threadIdx.x"),
            "instructions": solution("add_vectors", write, f"for (i = 0; i < 256 * gridDim.x; ++i) {write}"),
        },
    )


def test_scale_vector():
    guard = "if (i < n)"
    assert_exercise(
        "scale_vector",
        starts="Out of bounds",
        also_right=[
            solution("scale_vector", guard, "if (i >= n) return;"),
            solution("scale_vector", guard, "for (; i < n; i += gridDim.x * blockDim.x)"),
        ],
        mistakes={
            "Out of bounds": [
                solution("scale_vector", guard, "if (i <= n)"),
                solution("scale_vector", guard, "if (threadIdx.x < n)"),
            ],
            "last element was left out": solution("scale_vector", guard, "if (i < n - 1)"),
            "last block did nothing": solution("scale_vector", guard, "if (blockIdx.x < n / 256)"),
            "instructions": solution("scale_vector", guard, "if (i == 0) for (; i < n; ++i)"),
        },
    )


def test_add_to_rows():
    row = "blockIdx.y * blockDim.y + threadIdx.y"
    by_one_index = """__global__ void add_to_rows(const float* x, const float* bias, float* y, int rows, int columns) {
      int i = (blockIdx.y * gridDim.x + blockIdx.x) * 256 + threadIdx.y * 16 + threadIdx.x;
      if (i < rows * columns) y[i] = x[i] + bias[i % columns];
    }"""
    assert_exercise(
        "add_to_rows",
        starts="Only row 0",
        also_right=by_one_index,
        mistakes={
            "needs `blockIdx.y`": solution("add_to_rows", row, "threadIdx.y"),
            "chosen by the row": solution("add_to_rows", "bias[column]", "bias[row]"),
            "with no bias": solution("add_to_rows", " + bias[column]", ""),
            "goes down the columns": solution("add_to_rows", "row * columns + column", "column * rows + row"),
            "instructions": solution(
                "add_to_rows", "if (row < rows &&", "for (row = 0; row < rows; ++row) if ("
            ),
            "to be 20 long, but it has 40": solution("add_to_rows", "row * columns", "row * rows"),
            "Out of bounds": [
                solution("add_to_rows", "row < rows && ", ""),
                solution("add_to_rows", "&&", "||"),
                solution("add_to_rows", "bias[column]", "bias[i]"),
            ],
        },
    )


@pytest.mark.parametrize(("blocks", "n"), [(1, 6), (3, 12)])
def test_the_first_kernel_writes_four_elements_however_many_blocks_it_has(blocks, n):
    source = "__global__ void double_all(const float* x, float* y) { int i = threadIdx.x; y[i] = 2 * x[i]; }"
    arguments = {"x": np.arange(1, n + 1, dtype=np.float32), "y": np.zeros(n, np.float32)}
    trace = ex.trace(ex.Kernel(source, arguments=arguments, grid=blocks, block=4), device="H100")
    assert trace.outputs["y"].tolist() == [2, 4, 6, 8] + [0] * (n - 4)


def test_the_timed_kernel_and_the_gpu_are_as_described():
    lesson, saxpy = Lesson("H100"), TEACHING["saxpy"](True)
    assert lesson.device.threads_per_block == 1024
    assert saxpy.minimum_bytes == 12 * 2**23
