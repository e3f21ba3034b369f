"""Tune: try the likeliest configs first, draw each as it arrives, and end on the fastest."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from explorer.analysis.analyze import outline
from explorer.analysis.measure import is_live
from explorer.analysis.scan import estimate
from explorer.core.planning import neighbours
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.explanations.traces import faults
from explorer.tuning.search import search
from explorer.units import format_time
from explorer.widgets.session.scheduler import Job, Priority
from explorer.widgets.session.session import Session
from explorer.widgets.session.work import describe, unhurried_items


class Tuning:
    """One search. It starts when it is made, and the session drops it if the problem or GPU changes."""

    def __init__(self, session: Session) -> None:
        self.session, self.request = session, session.state.request
        self.best: Report | None = None
        self.count = 0
        self._stop = threading.Event()
        with session.lock:
            session.scheduler.submit(session, "tune", self._search(), Priority.COMPARE)
            session.change(
                lambda state: replace(
                    state, is_tuning=True, shows_history=True, notice="Tuning…", notice_is_warning=False
                )
            )

    def stop(self, verb: str = "Stopped after", failure: str = "") -> None:
        """End on the best so far, unless the user has moved on or already has a faster one."""
        session = self.session
        with session.lock:
            if not self._is_wanted():
                return
            self._stop.set()
            session.change(lambda state: replace(state, is_tuning=False))
            outcome = "None of them ran." if self.count else ""
            if self.best and self.best.config:
                outcome = "None beats this one."
                # While a config is refused, the report is an earlier one's, perhaps on another GPU.
                present = None if session.state.phase == "refused" else session.state.report
                if not _beats(present, self.best) and session.state.request != self.request:
                    outcome = "Under Tried, click the highest point to load the fastest."
                elif not _beats(present, self.best):
                    session.ask(self.request.with_config(self.best.config))
                    outcome = "This is the fastest of them; Undo goes back."
            session.tell(
                failure or f"{verb} {self.count} configs. {outcome}".strip(), is_warning=bool(failure)
            )
            session.scheduler.cancel(session, "tune")  # last, since it releases whoever waits for the result

    def _is_wanted(self) -> bool:
        return self.session.state.is_tuning and not self._stop.is_set()

    def _search(self) -> Job:
        request = self.request
        try:
            failures = []
            found = search(
                request.problem,
                type(request.config)(),
                request.shown_device,
                cache=request.cache,
                is_over=self._stop.is_set,
            )
            for attempt in unhurried_items(found, request.problem):
                match attempt:
                    case _, ExplorerError() as error:
                        failures.append(error)
                    case _, Report() as report if wrong := faults(report.trace):
                        failures.append(ExplorerError(wrong[0]))
                    case _, Report() as report:
                        self._add(report)
                yield Priority.COMPARE
            if failures and not self.count:
                raise failures[0]
            if self.best and not (is_live(self.best) or request.problem.is_users_kernel):
                for report in _recorded_gains(self.best):
                    self._add(report)
        except Exception as error:
            self.stop(failure=f"Tuning failed. {describe(error)}")
        self.stop("Tune tried")

    def _add(self, report: Report) -> None:
        with self.session.lock:
            if not self._is_wanted():
                return
            self.count += 1
            if report.timing and not _beats(self.best, report):
                self.best = report
            notice = f"Tuning: {self.count} tried."
            if self.best and (timing := self.best.timing):
                notice += f" The fastest so far takes {format_time(timing.microseconds)} ({timing.source})."
            self.session.change(lambda state: replace(state.with_trial(report), notice=notice))


def _recorded_gains(best: Report) -> Iterator[Report]:
    """Neighbours outside the search space, which "Try this" would else offer as soon as Tune has ended."""
    assert best.problem and best.config
    for config in neighbours(best.problem, best.config):
        with suppress(ExplorerError):
            report = estimate(outline(best.problem, config, best.device))
            if report.timing and report.timing.is_real and not _beats(best, report):
                yield report


def _beats(report: Report | None, other: Report) -> bool:
    """A predicted time is never ranked against a real one: the real one wins."""
    if not (report and report.timing and other.timing):
        return False
    if report.timing.is_real != other.timing.is_real:
        return report.timing.is_real
    return report.timing.microseconds <= other.timing.microseconds
