"""The dashboard's state machine, with no widget in it.

A request is planned at once, in the caller's thread. One job then compiles, times, traces and explains it. A
newer request replaces that job, and whatever the old one still brings back is dropped.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial

from explorer.analysis import measure
from explorer.analysis.analyze import outline, predict, with_recording, with_trace
from explorer.core.report import Report
from explorer.errors import RunError
from explorer.prediction.predict import with_real_times
from explorer.runtime.launchable import OutOfSharedMemoryError
from explorer.runtime.stopping import beside
from explorer.widgets.session import work
from explorer.widgets.session.looking_around import Change, look_around
from explorer.widgets.session.request import Offer, Request, ways_out, what_followed
from explorer.widgets.session.scanning import Scanning, knob_in_hand
from explorer.widgets.session.scheduler import Job, Priority, Scheduler
from explorer.widgets.session.state import Phase, State

MOST_UNDOS = 50


class Session:
    def __init__(self, request: Request, scheduler: Scheduler, listener: Callable[[State], None]) -> None:
        """`listener` hears every new state, in order, from whichever thread made it."""
        self.state = State(request)
        self.scheduler = scheduler
        self.lock = threading.RLock()
        self._listener = listener
        self._ticket = object()  # a job may publish only while it holds the current one
        self._settled_requests: deque[Request] = deque(maxlen=MOST_UNDOS)

    def ask(self, request: Request, *, turned: tuple[str, ...] = (), afresh: bool = False) -> None:
        """`turned` names the config knobs that the user moved. `afresh` forgets all but the pin."""
        with self.lock:
            old = self.state.request
            afresh = afresh or type(request.problem) is not type(old.problem)
            self._ticket = ticket = object()
            state = (
                State(request, pinned=self.state.pinned) if afresh else replace(self.state, request=request)
            )
            state = replace(state, error="", ways_out=(), notice="", traced_share=None)
            if not afresh:
                state = replace(state, notice=what_followed(old, request, turned), notice_is_warning=False)
            if afresh or _task(request) != _task(old):
                self.scheduler.cancel(self, "tune")
                state = replace(state, is_tuning=False)
            try:
                planned = outline(request.problem, request.config, request.shown_device)
            except Exception as error:
                self.scheduler.cancel(self, "report")
                refused = _refused(state, error, turned)
                self.change(lambda _: refused)
                return
            self.submit("report", self._work(ticket, request, planned, turned), Priority.COMPILE)
            # Until Triton has compiled, the last figures stay, dimmed.
            shown = state.planned if planned.shared_bytes is None else planned
            self.change(lambda _: replace(state, phase="compiling", planned=shown))

    def change(self, change: Change) -> None:
        with self.lock:
            self.state = change(self.state)
            self._listener(self.state)

    def submit(self, name: str, job: Job, priority: Priority) -> None:
        """What a job fails to handle becomes a sentence, not a traceback under the cell."""

        def guarded() -> Job:
            try:
                yield from job
            except Exception as error:
                self.tell(work.describe(error), is_warning=True)

        self.scheduler.submit(self, name, guarded(), priority)

    def start(self, name: str, job: Job) -> None:
        """Run a long job beside the report's. The listener hears of it, as with no thread it drives the steps."""
        self.submit(name, job, Priority.COMPARE)
        self.change(lambda state: state)

    def tell(self, notice: str, *, is_warning: bool = False) -> None:
        self.change(lambda state: replace(state, notice=notice, notice_is_warning=is_warning))

    def show_history(self, shows: bool) -> None:
        if shows != self.state.shows_history:
            self.change(lambda state: replace(state, shows_history=shows))

    def pin(self, report: Report | None) -> None:
        self.change(lambda state: replace(state.with_trial(report) if report else state, pinned=report))

    @property
    def last_legal(self) -> Request:
        """What the plots still show while a request is refused."""
        is_refused = self.state.phase == "refused" and self._settled_requests
        return self._settled_requests[-1] if is_refused else self.state.request

    @property
    def can_undo(self) -> bool:
        return any(request != self.state.request for request in self._settled_requests)

    def undo(self) -> None:
        with self.lock:
            if self.can_undo:
                while self._settled_requests[-1] == self.state.request:
                    self._settled_requests.pop()
                self.ask(self._settled_requests[-1])

    def close(self) -> None:
        with self.lock:
            self._ticket = object()
            self.scheduler.cancel(self)
            self._listener = lambda state: None
            self._settled_requests.clear()
            self.state = State(self.state.request, "settled", report=self.state.report)

    def _publish(self, ticket: object, change: Change) -> bool:
        with self.lock:
            if ticket is self._ticket:
                self.change(change)
            return ticket is self._ticket

    def _work(self, ticket: object, request: Request, planned: Report, turned: tuple[str, ...]) -> Job:
        is_live, failure = measure.is_live(planned), ""

        def settle(state: State, report: Report) -> State:
            yardsticks = work.stored_yardsticks(report)
            self._settled_requests.append(request)
            old = state.report
            is_same_problem = old and (old.problem, old.device) == (report.problem, report.device)
            kept = replace(state.yardsticks, floor_microseconds=yardsticks.floor_microseconds)
            has_same_peers = (
                is_live and is_same_problem and all(p.timing.cache == request.cache for p in kept.peers)
            )
            retry = (Offer("Try again", request),) if failure else ()
            state = replace(state, knob=knob_in_hand(state.knob, old, report, turned))
            return replace(
                state.settled(report, kept if has_same_peers else yardsticks), error=failure, ways_out=retry
            )

        def reach(phase: Phase) -> Change:
            return lambda state: replace(state, phase=phase, planned=compiled, compiled=compiled)

        try:
            if is_live:
                work.warm_up()
            compiled = yield from work.unhurried(
                partial(predict, planned), Priority.TRACE, is_slow=planned.is_triton
            )
            if is_live:
                self._publish(ticket, reach("timing"))
                yield Priority.TIME
                report, failure = _measured(planned, compiled, request)
            else:
                report = with_recording(compiled)
            if request.problem.is_users_kernel:
                is_timed = is_live or (report.timing and report.timing.is_real)
                early = partial(settle, report=report) if is_timed else reach("tracing")
                self._publish(ticket, lambda state: replace(early(state), traced_share=0))
                traced = yield from self._trace(ticket, compiled, request)
                report = _with_trace_of(traced, report) if is_live else with_recording(traced)
        except OutOfSharedMemoryError as error:
            yield from self._find_what_fits(ticket, planned, str(error))
            return
        except (Exception, KeyboardInterrupt) as error:
            self._publish(ticket, lambda state, error=error: _refused(state, error, turned))  # type: ignore[misc]
            return

        with self.lock:
            if not self._publish(ticket, lambda state: replace(settle(state, report), traced_share=None)):
                return
            scanning = Scanning(request, self.state)
        yield from look_around(
            scanning, partial(self._publish, ticket), turned, threaded=self.scheduler.threaded
        )

    def _find_what_fits(self, ticket: object, planned: Report, refusal: str) -> Job:
        """The refusal comes at once, and its way out after more compiles."""
        self._publish(
            ticket, lambda state: state.refused(f"{refusal} Looking for the nearest that fits…", ())
        )
        try:
            yield from beside(partial(work.refuse_with_what_fits, planned), lambda: Priority.TRACE)
        except Exception as error:
            self._publish(ticket, partial(_refused, error=error, turned=()))

    def _trace(self, ticket: object, compiled: Report, request: Request) -> Generator[Priority, None, Report]:
        shares = [0.0]

        def meanwhile() -> Priority:
            if (share := round(shares[-1], 1)) != self.state.traced_share:
                self._publish(ticket, lambda state: replace(state, traced_share=share))
            return Priority.TRACE

        return beside(lambda: with_trace(compiled, shares.append, request.cache), meanwhile)


def _task(request: Request) -> tuple[object, ...]:
    return request.problem, type(request.config), request.device, request.cache


def _refused(state: State, error: BaseException, turned: tuple[str, ...]) -> State:
    state = replace(state, traced_share=None)
    if not isinstance(error, Exception):
        return state.refused("Interrupted.", (Offer("Try again", state.request),))
    try:
        offers = ways_out(state.request, error, turned)
    except Exception:  # a user's own rules may raise on the configs that are tried
        offers = ()
    return state.refused(work.describe(error), offers)


def _measured(planned: Report, compiled: Report, request: Request) -> tuple[Report, str]:
    """A kernel that fails or is wrong keeps the compiler's figures, and gets no time."""
    try:
        return work.measured(planned, request.cache), ""
    except RunError as error:
        stages = tuple(replace(stage, timing=None) for stage in compiled.stages)
        missing = {**compiled.missing, "timing": "The run failed, so there is no time."}
        return replace(compiled, stages=stages, timing=None, missing=missing), str(error)


def _with_trace_of(traced: Report, measured: Report) -> Report:
    if measured.timing is None:
        return replace(measured, trace=traced.trace)
    return with_real_times(traced, measured.timing, ())
