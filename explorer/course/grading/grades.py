"""Grade every hand-in on every core, and keep a row for each student and exercise."""

import queue
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from explorer import checks
from explorer.course.grading.answers import Answer, read_answers
from explorer.course.grading.hand_ins import HandIn
from explorer.course.grading.limited import LimitedProcess, Limits, OverLimitError
from explorer.course.grading.marking import Mark, Marker
from explorer.errors import ExplorerError
from explorer.files.spreadsheet import write_csv
from explorer.progress import progress_bar
from explorer.runtime.host_memory import available_bytes
from explorer.runtime.stopping import POLL_SECONDS, usable_cores

COLUMNS = ("who", "file", "exercise", "passed", "outcome", "line", "message", "note")
LONGEST_TEXT = 2000
NOT_GRADED = Mark("not graded", "Grading was interrupted.")
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class Row:
    who: str
    file: str
    exercise: str
    mark: Mark
    note: str = ""


class Grades:
    """`prepare`, then `run`, in a `with` block. The rows are whole at any moment, so an interrupt loses none."""

    def __init__(self, hand_ins: Sequence[HandIn], marker: Marker, limits: Limits) -> None:
        self.hand_ins, self._marker = hand_ins, marker
        self.exercises: dict[str, list[str]] = {}  # with their goals' counts
        self.untried: list[str] = []  # exercises with no solution
        self._answers: dict[str, dict[str, Answer]] = {}  # by file and exercise
        self._kernels: dict[str, list[str]] = {}
        self._marks: dict[tuple[str, str], Mark] = {}
        self._stopped = threading.Event()
        count = max(1, min(usable_cores(), available_bytes() // limits.memory_bytes))
        self._pool = ThreadPoolExecutor(count)
        self._idle: queue.LifoQueue[LimitedProcess] = queue.LifoQueue()
        for _ in range(count):
            self._idle.put(LimitedProcess(limits, marker.counts, self._stopped))

    def __enter__(self) -> "Grades":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._pool.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().end()

    def prepare(self, only: Sequence[str] = ()) -> None:
        """Load the exercises, and refuse any whose own solution fails."""
        known = self._call(self._marker.counts)
        self.exercises = {
            name: known[name] for name in [checks.name("--only", each, known) for each in only] or known
        }
        self._do("Trying the exercises", [partial(self._try_out, name) for name in self.exercises])

    def run(self) -> None:
        self._do(
            "Reading", [partial(self._read, each, file) for each in self.hand_ins for file in each.files]
        )
        answered = [(file, name) for file in sorted(self._answers) for name in self._answers[file]]
        self._do("Grading", [partial(self._mark, *each) for each in answered])

    def rows(self) -> Iterator[Row]:
        """Where several of a student's files answer one exercise, each has a row."""
        for hand_in in self.hand_ins:
            unread = " ".join(
                f"{file} was not read: {why.rstrip('.')}." for file, why in hand_in.unread.items()
            )
            for name in self.exercises:
                files = [file for file in hand_in.files if name in self._answers.get(file, ())]
                several = f"{len(files)} files answer this exercise." if len(files) > 1 else ""
                for file in files:
                    note = " ".join(filter(None, (several, self._answers[file][name].note, unread)))
                    yield Row(hand_in.who, file, name, self._marks.get((file, name), NOT_GRADED), note)
                if not files:
                    yield self._unanswered(hand_in, name, unread)

    def write(self, path: Path) -> None:
        counts = list(dict.fromkeys(count for each in self.exercises.values() for count in each))
        write_csv(path, [*COLUMNS, *counts], (map(_cell, _values(row, counts)) for row in self.rows()))

    def _unanswered(self, hand_in: HandIn, name: str, unread: str) -> Row:
        row = partial(Row, hand_in.who, "; ".join(dict.fromkeys([*hand_in.files, *hand_in.unread])), name)
        read = [file for file in hand_in.files if file not in hand_in.unread]
        if any(file not in self._answers for file in read):
            return row(NOT_GRADED, unread)
        if unread and (not read or len(read) < len(hand_in.files)):  # the answer may well be in there
            return row(Mark("not read", unread))
        kernels = dict.fromkeys(kernel for file in read for kernel in self._kernels[file] if kernel != name)
        others = f" The kernels are: {', '.join(kernels)}." if kernels else ""
        return row(Mark("no answer", f"No .cu file or %%kernel cell defines {name}.{others}"), unread)

    def _try_out(self, name: str) -> None:
        try:
            if not self._call(self._marker.try_out, name):
                self.untried.append(name)
        except ExplorerError as error:
            blame = "" if f"The exercise {name} " in str(error) else f", because of the exercise {name}"
            raise ExplorerError(f"Nothing was graded{blame}. {error}") from None

    def _read(self, hand_in: HandIn, file: str) -> None:
        try:
            found = self._call(read_answers, self._marker.hand_ins / file, list(self.exercises))
            self._answers[file], self._kernels[file] = found
        except ExplorerError as error:
            hand_in.unread[file] = str(error)

    def _mark(self, file: str, name: str) -> None:
        try:
            mark = self._call(self._marker.mark, name, self._answers[file][name].source)
        except OverLimitError as error:
            mark = Mark("over a limit", str(error))
        except ExplorerError as error:
            mark = Mark("crashed", str(error))
        self._marks[file, name] = mark

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        process = self._idle.get()
        try:
            return process.call(function, *arguments)
        finally:
            self._idle.put(process)

    def _do(self, title: str, jobs: Sequence[Callable[[], None]]) -> None:
        pending = set(map(self._pool.submit, jobs))
        with progress_bar(desc=title, total=len(jobs), disable=None) as bar:
            while pending:
                done, pending = wait(pending, 4 * POLL_SECONDS, "FIRST_EXCEPTION")
                for each in done:
                    each.result()
                bar.update(len(done))


def _values(row: Row, counts: Sequence[str]) -> list[object]:
    mark = row.mark
    known = [row.who, row.file, row.exercise, int(mark.outcome == "passed"), mark.outcome, mark.line]
    return [*known, mark.message, row.note, *map(mark.counts.get, counts)]


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return _UNPRINTABLE.sub(" ", value if len(value) <= LONGEST_TEXT else value[: LONGEST_TEXT - 1] + "…")
