"""The dashboard: a session, the panel that shows it, and the detail tabs."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import ipywidgets

from explorer.algorithms.triton_kernels.spelling import spelling_of
from explorer.analysis.analyze import ConfigLike, DeviceLike
from explorer.core.preset import Chooser
from explorer.core.problem import Problem
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.files.reading import read_text
from explorer.files.writing import write_file
from explorer.widgets import actions
from explorer.widgets.base import lifetime
from explorer.widgets.panel import Panel
from explorer.widgets.session import saved_state, work
from explorer.widgets.session.opening import opening_request, with_settings
from explorer.widgets.session.request import Request
from explorer.widgets.session.saved_state import Saved
from explorer.widgets.session.scheduler import Job, Priority, Scheduler, shared_scheduler
from explorer.widgets.session.session import Session
from explorer.widgets.session.state import State
from explorer.widgets.session.tuning import Tuning
from explorer.widgets.tabs.details import Details
from explorer.widgets.text import text_of
from explorer.widgets.view import view_of


class Dashboard(ipywidgets.VBox):
    """Made by `explore`. Its methods do what its controls do, and return without waiting for the result."""

    def __init__(self, request: Request, *, synchronous: bool = False) -> None:
        scheduler = Scheduler(threaded=False) if synchronous else shared_scheduler()
        self.session = Session(request, scheduler, self._show)
        self.panel = Panel(self._receive)
        self.details = Details(self.session)
        self.home_device = request.device  # what examples that name no GPU of their own come back to
        self._tab: str | None = None
        self._followed: Report | None = None
        self._is_tab_drawn = True
        self._tuning: Tuning | None = None
        self._is_answering_page = False
        super().__init__([self.panel, self.details])
        lifetime.close_with_cell(self)
        self.ask(request)

    @property
    def report(self) -> Report | None:
        """That of the last legal config to have settled."""
        return self.session.state.report

    @property
    def error(self) -> str | None:
        """Why the present config was refused or got no time, if so."""
        return self.session.state.error or None

    @property
    def text(self) -> str:
        """All that the panel says, as plain text."""
        return text_of(json.loads(self.panel.view))

    def set(self, /, **values: Any) -> Self:
        """Turn knobs of the config or the problem, or give `algorithm`, `device` or `cache`."""
        request = with_settings(self.session.state.request, values)
        if "device" in values:
            self.home_device = request.device
        if set(values) - {"algorithm", "device", "cache"}:
            self.session.show_history(False)
        return self.ask(request, turned=tuple(name for name in values if name in request.config.as_dict()))

    def load(
        self, problem: Problem | Report | str, config: ConfigLike | Chooser = None, device: DeviceLike = None
    ) -> Self:
        """Show another problem, a report's, or an example by name."""
        old = self.session.state.request
        request = replace(opening_request(problem, config, device, self.home_device), cache=old.cache)
        return self.ask(request, afresh=request.problem != old.problem)

    def wait(self, timeout: float | None = 600) -> Self:
        """Until the time, the vendor's line, the open tab and any tuning are all in."""
        if not self.session.scheduler.wait(self.session, Priority.COMPARE, timeout):
            raise ExplorerError(f"The dashboard is still at work after {timeout} s.")
        return self

    def pin(self, pinned: bool = True) -> Self:
        """Compare later configs with the last settled one, rather than each with the one before."""
        self.session.pin(self.report if pinned else None)
        return self

    def tune(self, running: bool = True) -> Self:
        """Start or stop the search for the fastest config."""
        if running:
            self._tuning = Tuning(self.session)
        elif self._tuning:
            self._tuning.stop()
        return self._catch_up()

    def open_tab(self, name: str | None) -> Self:
        with self.session.lock:
            self._tab, self._followed = name, None
            self._show(self.session.state)
        return self._catch_up()

    def save(self, path: str | Path) -> None:
        write_file(path, saved_state.to_text(self.saved()))

    def restore(self, path: str | Path) -> Self:
        text = read_text(path, saved_state.LARGEST_FILE)
        return self.resume(saved_state.from_text(text, str(path), self.session.state.request.problem))

    def close(self) -> None:
        if self.comm is not None:
            self.session.close()
            self._followed = self._tuning = None
            lifetime.forget(self)
            for part in (self.panel, self.details, self.layout):
                lifetime.close_tree(part)
        super().close()

    def saved(self) -> Saved:
        state = self.session.state
        pinned = state.request.showing(state.pinned) if state.pinned else None
        if pinned and pinned.problem.is_users_kernel and pinned.problem != state.request.problem:
            pinned = None  # a kernel is code, which is never stored
        return Saved(state.request, pinned, self._tab)

    def resume(self, saved: Saved) -> Self:
        self._tab = saved.tab
        self.session.pin(None)
        self.ask(saved.shown, afresh=True)
        if saved.pinned:
            self.session.submit("pin", self._pin_again(saved.pinned), Priority.EXPLAIN)
        return self._catch_up()

    def ask(self, request: Request, *, turned: tuple[str, ...] = (), afresh: bool = False) -> Self:
        if self.comm is None:
            raise ExplorerError(
                "This dashboard was closed, as happens when its cell is run again. Make another."
            )
        self.session.ask(request, turned=turned, afresh=afresh)
        return self._catch_up()

    def _catch_up(self) -> Self:
        """With no thread, the caller does the urgent work. The page asks for the rest, step by step."""
        if not self.session.scheduler.threaded:
            urgent = Priority.EXPLAIN if self._is_answering_page else Priority.TRACE
            self.session.scheduler.wait(self.session, urgent)
            self._show(self.session.state)
        return self

    def _receive(self, message: dict[str, Any]) -> None:
        self._is_answering_page = True  # whose controls wait for no trace
        try:
            try:
                actions.perform(self, message)
            except Exception as error:
                self.session.tell(work.describe(error), is_warning=True)
            self._catch_up()
        finally:
            self._is_answering_page = False

    def _show(self, state: State) -> None:
        scheduler = self.session.scheduler
        is_final = state.traced_share is None
        if state.report is not self._followed and (is_final or self._followed is None):
            self._followed, self._is_tab_drawn = state.report, self._tab is None
            self.session.submit("follow", self._follow(self._tab, state.report), Priority.EXPLAIN)
        extras = {
            "tabs": {"names": list(self.details.tabs(state.report)), "open": self._tab},
            "is_tab_stale": bool(self._tab)
            and not (self._is_tab_drawn and state.phase == "settled" and is_final),
            "can_undo": self.session.can_undo,
            "wants_step": not scheduler.threaded and bool(scheduler.pending(self.session)),
        }
        self.panel.show(view_of(state) | extras)

    def _follow(self, tab: str | None, report: Report | None) -> Job:
        self.details.draw(tab, report)
        with self.session.lock:
            if tab and tab == self._tab and report is self._followed:
                self._is_tab_drawn = True
                self.session.change(lambda state: state)
        yield Priority.EXPLAIN

    def _pin_again(self, request: Request) -> Job:
        yield Priority.EXPLAIN
        try:
            timing = partial(work.report_of, request)
            is_slow = spelling_of(request.problem) is not None
            self.session.pin((yield from work.unhurried(timing, Priority.TRACE, is_slow=is_slow)))
        except ExplorerError as error:
            self.session.tell(f"The pinned config could not be restored. {error}", is_warning=True)
