"""The jobs that a limited process does with the teacher's exercises."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from explorer.algorithms.user.magic import CellSource
from explorer.algorithms.user.source import checked_folders, listed_options
from explorer.course.exercise import KernelExercise
from explorer.course.grading.answers import without_other_kernels
from explorer.course.grading.teachers_file import load_exercises
from explorer.course.verdict import Verdict
from explorer.errors import ExplorerError
from explorer.runtime.confinement import with_plain_headers

_OPENS_A_FILE = re.compile(r"\s*#\s*(?:include|import|embed)")
_OWN_HEADER = re.compile(r'#\s*include\s*"(?!cuda|device_)')
_HEADERS = "A hand-in can include only CUDA's headers and the exercise's: any other file is left out."


@dataclass(frozen=True)
class Mark:
    outcome: str
    message: str
    line: int | None = None
    counts: dict[str, int] = field(default_factory=dict)  # those of the goals, if the answer got that far


@dataclass(frozen=True)
class Marker:
    """It crosses to the process in place of the exercises, whose functions may not."""

    file: Path | None
    hand_ins: Path

    @property
    def _exercises(self) -> dict[str, KernelExercise]:
        return load_exercises(self.file, self.hand_ins)

    def counts(self) -> dict[str, list[str]]:
        """For each exercise, those that its goals limit."""
        return {name: [goal.count for goal in each.goals] for name, each in self._exercises.items()}

    def try_out(self, name: str) -> bool:
        """Raise if the exercise is broken. It is false if there is no solution to try it with."""
        exercise = self._exercises[name]
        for case in exercise.cases:  # making them tries each launch and reference
            case.mistake_that_gives({})
            flags = [each[2:] for each in listed_options(case.given.get("options", ())) if each[:2] == "-I"]
            for folder in (*checked_folders(case.given.get("include_dirs", ())), *map(Path, flags)):
                if self.hand_ins.is_relative_to(folder.resolve()):
                    raise ExplorerError(
                        f"Its headers' folder, {folder.resolve()}, holds the hand-ins, so that one could "
                        "include another's. Give the headers a folder of their own."
                    )
        if exercise.solution and not (verdict := exercise.check(exercise.solution)):
            raise ExplorerError(f"Its own solution fails ({verdict.outcome}). {_message(verdict)}")
        return exercise.solution is not None

    def mark(self, name: str, source: str) -> Mark:
        exercise = self._exercises[name]
        alone = without_other_kernels(source, name)
        verdict = _check(exercise, alone)
        if verdict.outcome == "does not compile" and alone != source:
            whole = _check(exercise, source)
            verdict = verdict if whole.outcome == "does not compile" else whole
        counts = {}
        if verdict.trace and verdict.outcome in ("passed", "misses a goal"):
            counts = {goal.count: goal.of(verdict.trace.totals) for goal in exercise.goals}
        return Mark(verdict.outcome, _message(verdict), next(iter(verdict.lines), None), counts)


def _check(exercise: KernelExercise, source: str) -> Verdict:
    """Python pastes in the headers of `include_dirs`, and would take text of one line for a file's name."""
    return exercise.check(CellSource(with_plain_headers(source) + "\n"))


def _message(verdict: Verdict) -> str:
    size = f"At {verdict.size}:" if verdict.size else ""
    blamed = (line for number, line in enumerate(verdict.source.split("\n"), 1) if number in verdict.lines)
    may_lack = verdict.outcome == "does not compile" and _OWN_HEADER.search(verdict.source)
    refusal = _HEADERS if may_lack or any(map(_OPENS_A_FILE.match, blamed)) else ""
    return " ".join(filter(None, (size, verdict.message, verdict.mistake, refusal)))
