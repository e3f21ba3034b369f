"""`ex.KernelExercise`: a kernel for a student to write, and what makes it right."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from explorer import checks
from explorer.algorithms.user.kernel import Kernel
from explorer.algorithms.user.source import load_source
from explorer.analysis.analyze import DeviceLike, analyze, device_or_default
from explorer.core.report import Timing
from explorer.course.cases import Case, launched
from explorer.course.checking import check
from explorer.course.goals import goals_of
from explorer.course.verdict import Verdict
from explorer.errors import ExplorerError

STEPS = 7.5e5  # of the tracer at one size: a short wait if endless, and thrice what the first course needs
_HINTS = 'a list of sentences, such as ["Which threads lie past the end?"]'


class KernelExercise:
    """A CUDA kernel to write or mend, which is checked on the CPU.

        twice = ex.KernelExercise("twice", launch, sizes=[1, 100, 1024], at_most={"wasted_sectors": 0})
        twice.check(source)

    name: the `__global__` function's.
    launch: from a size to the arguments of `ex.Kernel`: `arguments`, `grid`, `block`, `reference` and any others.
    sizes: each is a value for `launch`, or a tuple of them. The kernel must be right, with no finding, at all.
    at_most, at_least: goals in traced counts at the last size, by the names in the manual.
    mistakes: for each sentence, a function like `reference` that gives what that mistake would.
    hints: shown one at a time. solution: CUDA text or a file's name, shown folded.
    timed_size: a size at which an answer that passes gets a predicted time, which is never a goal.
    steps: the tracer's budget at each size, after which a kernel counts as endless.
    """

    def __init__(
        self,
        name: str,
        launch: Callable[..., Mapping[str, Any]],
        *,
        sizes: Iterable[Any],
        at_most: Mapping[str, int] | None = None,
        at_least: Mapping[str, int] | None = None,
        mistakes: Mapping[str, Callable[..., Any]] | None = None,
        hints: Iterable[str] = (),
        solution: Any = None,
        timed_size: Any = None,
        device: DeviceLike = "H100",
        steps: float = STEPS,
    ) -> None:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            checks.refuse("name", name, 'the name of a __global__ function, such as "twice"')
        if not callable(launch):
            checks.refuse("launch", launch, "a function from a size to a dict of ex.Kernel's arguments")
        self.name, self.launch = name, launch
        self.sizes = list(map(_as_tuple, _listed("sizes", sizes, "a list of sizes, such as [1, 100, 1024]")))
        if not self.sizes:
            checks.refuse("sizes", self.sizes, "a list of at least one size")
        self.timed_size = None if timed_size is None else _as_tuple(timed_size)
        self.goals = goals_of("at_most", at_most or {}) + goals_of("at_least", at_least or {})
        mistakes = {} if mistakes is None else mistakes
        if not isinstance(mistakes, Mapping) or not all(
            isinstance(said, str) and callable(function) for said, function in mistakes.items()
        ):
            checks.refuse("mistakes", mistakes, "a dict from a sentence to a function like the reference")
        self.mistakes, self.hints = dict(mistakes), _listed("hints", hints, _HINTS)
        if not all(isinstance(hint, str) for hint in self.hints):
            checks.refuse("hints", self.hints, _HINTS)
        self.solution = None if solution is None else load_source(solution)[1]
        self.device, self.steps = device_or_default(device), checks.real("steps", steps, positive=True)

    def kernel(self, source: Any, *size: Any) -> Kernel:
        """That source in this exercise's launch, at any size: to analyze, explore or measure."""
        return Kernel(source, **launched(self, size or self.sizes[-1]))

    def check(self, source: Any) -> Verdict:
        """Run it at every size, and then hold it to the goals.

        What is wrong with the source never raises. What is wrong with the exercise does.
        """
        return check(self, source)

    def predicted_time(self, source: Any) -> Timing | None:
        """At `timed_size`. None if there is none, or if a sample of that launch shows a fault."""
        if self.timed_size is None:
            return None
        given = launched(self, self.timed_size)
        del given["reference"]  # which a sample has no use for
        with suppress(ExplorerError):
            report = analyze(Kernel(source, **given), None, self.device)
            if report.trace and not (report.trace.findings or report.trace.stopped):
                return report.timing
        return None

    @cached_property
    def cases(self) -> list[Case]:
        return [Case(self, size) for size in self.sizes]

    def __repr__(self) -> str:
        return f"<KernelExercise {self.name}>"


def _listed(field: str, given: Any, allowed: str) -> list[Any]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        checks.refuse(field, given, allowed)
    return list(given)


def _as_tuple(size: Any) -> tuple[Any, ...]:
    return size if isinstance(size, tuple) else (size,)
