"""The exercises of `notebooks/first-course`: a module for each lesson, with the solutions in `kernels/first_course`."""

from functools import cache
from importlib import import_module

import numpy as np

from explorer import checks
from explorer.course.exercise import KernelExercise
from explorer.locations import KERNELS

SOLUTIONS = KERNELS / "first_course"
_LESSONS = (
    "threads",
    "coalescing",
    "shared_memory",
    "races",
    "reduction",
    "matmul",
    "softmax",
    "tensor_cores",
)


def unwritten(*shape: int) -> np.ndarray:
    """An output in which an element that no thread wrote shows."""
    return np.full(shape, np.nan, np.float32)


@cache
def exercises() -> dict[str, KernelExercise]:
    """By name, in the lessons' order. Each module lists its own as `EXERCISES`."""
    modules = (import_module(f"{__name__}.{each}") for each in _LESSONS)
    return {each.name: each for module in modules for each in module.EXERCISES}


def exercise_named(name: str) -> KernelExercise:
    return exercises()[checks.name("exercise", name, exercises())]
