"""The exercises of `notebooks/first-course`: a module for each lesson, with the solutions in `kernels/first_course`."""

import pkgutil
from functools import cache
from importlib import import_module

from explorer import checks
from explorer.course.exercise import KernelExercise


@cache
def exercises() -> dict[str, KernelExercise]:
    """By name. Each module lists its own as `EXERCISES`."""
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return {each.name: each for module in modules for each in getattr(module, "EXERCISES", ())}


def exercise_named(name: str) -> KernelExercise:
    return exercises()[checks.name("exercise", name, exercises())]
