"""The exercises that a teacher's Python file defines. It is the only Python that grading runs."""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType

from explorer.course import first
from explorer.course.exercise import KernelExercise
from explorer.errors import ExplorerError
from explorer.files.reading import read_bytes

_MODULE = "teachers_exercises"


@cache
def load_exercises(file: Path | None, hand_ins: Path) -> dict[str, KernelExercise]:
    """By name; with no file, the first course's. It changes the working folder, so it is for a process of its own."""
    if file is None:
        return first.exercises()
    code, module = read_bytes(file), ModuleType(_MODULE)
    module.__file__, sys.modules[_MODULE] = str(file), module
    os.chdir(file.parent)
    if not file.is_relative_to(hand_ins):  # or a student's numpy.py could be imported
        sys.path.append(str(file.parent))
    try:
        exec(compile(code, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == str(file)
        ]
        place = f"{file.name}, line {lines[-1]}" if lines else file.name
        kind = "" if isinstance(error, ExplorerError) else f"{type(error).__name__}: "
        raise ExplorerError(f"{place}: {kind}{error}") from None
    found: dict[str, KernelExercise] = {}
    for each in _within((value for name, value in vars(module).items() if name != "__builtins__"), set()):
        if found.setdefault(each.name, each) is not each:
            raise ExplorerError(f"{file.name} has two exercises named {each.name}. Keep one.")
    if not found:
        raise ExplorerError(f"{file.name} keeps no ex.KernelExercise in a variable, a list or a dict.")
    return found


def _within(values: Iterable[object], seen: set[int]) -> Iterator[KernelExercise]:
    for value in values:
        if isinstance(value, KernelExercise):
            yield value
        elif isinstance(value, list | tuple | set | dict) and id(value) not in seen:
            seen.add(id(value))
            yield from _within(value.values() if isinstance(value, Mapping) else value, seen)
