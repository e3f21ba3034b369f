"""An exercise at one size. It is made with no answer at hand, so whatever fails here is the exercise's fault."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.algorithms.user.kernel import Kernel
from explorer.algorithms.user.rules import Rule
from explorer.analysis.analyze import outline
from explorer.analysis.trace import first_mismatch
from explorer.core.workload import Arrays, Expected
from explorer.errors import ExplorerError

if TYPE_CHECKING:
    from explorer.course.exercise import KernelExercise

_NEEDED = ("arguments", "grid", "block", "reference")


class Case:
    def __init__(self, exercise: "KernelExercise", size: tuple[Any, ...]) -> None:
        self.exercise, self.size, self.label = exercise, size, size_label(exercise, size)
        self.given = launched(exercise, size)
        self.is_solution_right = False  # known to be, at this size
        with blaming(exercise, size):
            self._kernel = self._stand_in()
            plan = outline(self._kernel, None, exercise.device).plan
            assert plan
            self.grid, self.block = plan.main_stage.grid, plan.main_stage.block
            workload = self._kernel.algorithm.workload(self._kernel)
            self.arrays: Arrays = workload.inputs()
            self.expected: dict[str, Expected] = workload.expected(self.arrays)
        asked = Rule("reference", self.given["reference"], self._kernel._launch.values).names
        self.inputs = [name for name in asked if name in self.arrays and name not in self.expected]

    def kernel(self, source: Any, **changes: Any) -> Kernel:
        return Kernel(source, **self.given | changes)

    def mistake_that_gives(self, outputs: Arrays) -> str:
        for said, function in self.exercise.mistakes.items():
            with blaming(self.exercise, self.size, f"The function for the mistake {said!r} fails: "):
                mistaken = self._kernel.changed(reference=function)
                with np.errstate(all="ignore"):  # a mistake may well overflow
                    workload = mistaken.algorithm.workload(mistaken)
                    expected = workload.expected(self.arrays)
            # One that is no mistake at this size says nothing of what else is wrong.
            is_mistake = any(
                name not in self.expected or self.expected[name].mismatches(each.values)
                for name, each in expected.items()
            )
            if is_mistake and expected.keys() <= outputs.keys() and not first_mismatch(outputs, expected):
                return said
        return ""

    def _stand_in(self) -> Kernel:
        """With no solution, a declaration that takes anything. It is never compiled."""
        if self.exercise.solution:
            return self.kernel(self.exercise.solution)
        symbols = {
            name: np.array(value) if isinstance(value, list | tuple) else value
            for name, value in (self.given.get("symbols") or {}).items()
        }
        source = f"__global__ void {self.exercise.name}(...) {{ {' '.join(symbols)} }}"
        return self.kernel(source, symbols=symbols)


def launched(exercise: "KernelExercise", size: tuple[Any, ...]) -> dict[str, Any]:
    """The arguments of `Kernel` at that size, but for the source."""
    with blaming(exercise, size):
        try:
            given = exercise.launch(*size)
        except Exception as error:
            raise ExplorerError(f"launch raised {type(error).__name__}: {error}") from error
        if not isinstance(given, Mapping):
            raise ExplorerError(f"launch must return a dict with {', '.join(_NEEDED)}.")
        if absent := [name for name in _NEEDED if given.get(name) is None]:
            raise ExplorerError(f"launch gives no {' and no '.join(absent)}.")
        _, *known = inspect.signature(Kernel).parameters
        if unknown := [name for name in given if name not in known]:
            raise ExplorerError(f"launch gives {unknown[0]!r}, which is none of: {', '.join(known)}.")
    return {"entry": exercise.name, **given}


@contextmanager
def blaming(exercise: "KernelExercise", size: tuple[Any, ...], lead: str = "") -> Iterator[None]:
    try:
        yield
    except ExplorerError as error:
        place = f"The exercise {exercise.name} is itself at fault, at {size_label(exercise, size)}"
        raise ExplorerError(f"{place}: {lead}{error}") from error.__cause__


def size_label(exercise: "KernelExercise", size: tuple[Any, ...]) -> str:
    """Such as "rows = 3, columns = 1,000"."""
    parameters = inspect.signature(exercise.launch).parameters.values()
    names = [f"{each.name} = " for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    values = (
        f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else value for value in size
    )
    return ", ".join(f"{name}{value}" for name, value in zip(names + [""] * len(size), values, strict=False))
