"""Three small exercises, each with a function that puts a body into its kernel. A body starts on line 3."""

import numpy as np

import explorer as ex


def twice_launch(n):
    x = np.random.default_rng(0).random(n, np.float32) + 1
    arguments = {"x": x, "y": np.full_like(x, np.nan), "n": n}
    return {"arguments": arguments, "grid": n / 64, "block": 64, "reference": lambda x: 2 * x}


def twice(body, head="__global__ void twice(const float* x, float* y, int n)"):
    return f"{head} {{\nint t = threadIdx.x, i = blockIdx.x * 64 + t;\n{body}\n}}"


def total_launch(n):
    x = np.random.default_rng(0).random(n, np.float32)
    arguments = {"x": x, "y": np.zeros(1, np.float32), "n": n}
    return {
        "arguments": arguments,
        "grid": n / 64,
        "block": 64,
        "shared_bytes": 256,
        "reference": lambda x: x.sum(),
    }


def total(body, before=""):
    return before + twice(body, "__global__ void total(const float* x, float* y, int n)")


def double_launch(rows, columns):
    x = np.random.default_rng(0).random((rows, columns), np.float32)
    arguments = {"x": x, "y": np.zeros_like(x), "rows": rows, "columns": columns}
    grid = columns / 32, rows / 8
    return {"arguments": arguments, "grid": grid, "block": (32, 8), "reference": lambda x: 2 * x}


def table(body):
    head = "__global__ void table(const float* x, float* y, int rows, int columns)"
    return f"{head} {{\nint c = blockIdx.x * 32 + threadIdx.x, r = blockIdx.y * 8 + threadIdx.y;\n{body}\n}}"


RIGHT = "if (i < n) y[i] = 2 * x[i];"
TWICE = ex.KernelExercise(
    "twice",
    twice_launch,
    sizes=[150, 1, 256],
    at_most={"wasted_sectors": 0, "bank_conflicts": 0},
    mistakes={"That is the square.": lambda x: x * x},
    hints=["Who lies past `n`?", "Compare <i> with n."],
    solution=twice(RIGHT),
    timed_size=2**16,
    steps=1e5,
)
TOTAL = ex.KernelExercise("total", total_launch, sizes=[150, 128])
TABLE = ex.KernelExercise("table", double_launch, sizes=[(20, 70)])
