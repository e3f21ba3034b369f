"""`ex.KernelExercise`: a kernel for a student to write, and what makes it right."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from explorer import checks
from explorer.algorithms.user.kernel import Kernel
from explorer.algorithms.user.source import load_source
from explorer.analysis.analyze import DeviceLike, device_or_default
from explorer.course.checking import check
from explorer.course.goals import goals_of
from explorer.course.verdict import Verdict

STEPS = 2.5e6  # of the tracer at one size, each about a microsecond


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
        self.name, self.launch = name, launch
        self.sizes = [size if isinstance(size, tuple) else (size,) for size in sizes]
        self.timed_size = timed_size if timed_size is None or isinstance(timed_size, tuple) else (timed_size,)
        self.goals = goals_of("at_most", at_most or {}) + goals_of("at_least", at_least or {})
        self.mistakes, self.hints = dict(mistakes or {}), list(hints)
        self.solution = None if solution is None else load_source(solution)[1]
        self.device, self.steps = device_or_default(device), checks.real("steps", steps, positive=True)

    def kernel(self, source: Any, *size: Any) -> Kernel:
        """That source in this exercise's launch, at any size: to analyze, explore or measure."""
        return Kernel(source, **{"entry": self.name, **self.launch(*(size or self.sizes[-1]))})

    def check(self, source: Any) -> Verdict:
        """Run it at every size, and then hold it to the goals. What is wrong with it never raises."""
        return check(self, source)

    def __repr__(self) -> str:
        return f"<KernelExercise {self.name}>"
