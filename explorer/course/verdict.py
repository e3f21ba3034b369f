"""What came of checking one answer."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Literal

from explorer.core.report import Timing
from explorer.core.trace import LineAccess, Trace
from explorer.course.goals import Goal
from explorer.ptx.findings import Finding

# In the order in which a check meets them. The first is for want of a compiler, or of something in the tracer.
Outcome = Literal[
    "not checked", "does not compile", "does not finish", "fault", "wrong output", "misses a goal", "passed"
]


@dataclass(frozen=True)
class WrongOutput:
    name: str
    got: Any = field(repr=False)
    wanted: Any = field(repr=False)
    is_wrong: Any = field(repr=False)
    is_untouched: Any = field(repr=False)  # wrong, and never written
    blocks: Any = field(repr=False)  # the one that wrote each element, or -1


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict:
    """The first thing that is wrong, if any is."""

    exercise: Any
    source: str  # the text, also where a file was checked
    given: Any = None  # the source as it was given
    outcome: Outcome
    message: str
    size: str = ""  # at which it failed, such as "n = 1,000"
    lines: tuple[int, ...] = ()  # to blame
    mistake: str = ""  # a usual one that this looks like
    meaning: str = ""  # of such a fault, for a beginner
    finding: Finding | None = None  # the gravest
    goal: Goal | None = None  # that it misses
    trace: Trace | None = None  # at that size
    output: WrongOutput | None = None
    access: LineAccess | None = None  # that costs a goal the most

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def heading(self) -> str:
        return {"passed": "Passed.", "not checked": "Not checked."}.get(self.outcome, "Not yet.")

    @cached_property
    def timing(self) -> Timing | None:
        """Predicted at the exercise's `timed_size`, when first asked for, so that grading does not wait for it."""
        return self.exercise.predicted_time(self.given) if self.passed else None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        place = f" At {self.size}:" if self.size else ""
        return " ".join(filter(None, (self.heading + place, self.message, self.mistake, self.meaning)))

    def _repr_html_(self) -> str:
        return import_module("explorer.figures.verdicts").verdict_html(self)
