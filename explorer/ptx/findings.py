"""The faults that a trace can show."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["out of bounds", "misaligned", "race", "uninitialised", "divergent barrier", "endless"]
MOST_FINDINGS = 50


class Touch(NamedTuple):
    """What one thread does, for a picture of a finding."""

    thread: str  # such as "thread 3 of block 1"
    block: int  # these two are numbered through the run
    warp: int
    line: int
    verb: str
    place: str  # such as "tile[3][0]"
    is_faulty: bool


@dataclass(frozen=True)
class Finding:
    kind: Kind
    line: int
    message: str
    other_line: int | None = None  # the second access of a race
    # The two threads of a race, or else the one at fault among its neighbours.
    touches: tuple[Touch, ...] = field(default=(), repr=False, compare=False)
    space: str = field(default="", repr=False, compare=False)  # of the memory that they touch


class Findings:
    """Each is kept once, however many threads show it."""

    def __init__(self) -> None:
        self._found: dict[object, Finding] = {}
        self.muted: set[str] = set()  # kinds that skipped iterations could feign

    def wants(self, kind: Kind, line: int, other_line: int | None = None) -> bool:
        is_new = (kind, frozenset((line, other_line or line))) not in self._found
        return is_new and kind not in self.muted and len(self._found) < MOST_FINDINGS

    def add(
        self,
        kind: Kind,
        line: int,
        message: str,
        other_line: int | None = None,
        touches: Iterable[Touch] = (),
        space: str = "",
    ) -> None:
        if self.wants(kind, line, other_line):
            self._found[kind, frozenset((line, other_line or line))] = Finding(
                kind, line, message, other_line, tuple(touches), space
            )

    @property
    def all(self) -> tuple[Finding, ...]:
        return tuple(self._found.values())
