"""What came of checking one answer."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

from explorer.core.trace import LineAccess, Trace

# In the order in which a check meets them.
Outcome = Literal["does not compile", "does not finish", "fault", "wrong output", "misses a goal", "passed"]


@dataclass(frozen=True)
class WrongOutput:
    name: str
    got: Any = field(repr=False)
    wanted: Any = field(repr=False)
    is_wrong: Any = field(repr=False)
    is_untouched: Any = field(repr=False)  # wrong, and still what it was before the launch


@dataclass(frozen=True, kw_only=True, repr=False)
class Verdict:
    """The first thing that is wrong, if any is."""

    exercise: Any
    source: str
    outcome: Outcome
    message: str
    size: str = ""  # at which it failed, such as "n = 1,000"
    lines: tuple[int, ...] = ()  # to blame
    mistake: str = ""  # a usual one that this looks like
    trace: Trace | None = None  # at that size
    output: WrongOutput | None = None
    access: LineAccess | None = None  # that costs a goal the most

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        place = f" At {self.size}:" if self.size else ""
        return f"{'Passed.' if self.passed else 'Not yet.'}{place} {self.message} {self.mistake}".rstrip()

    def _repr_html_(self) -> str:
        return import_module("explorer.figures.verdicts").verdict_html(self)
