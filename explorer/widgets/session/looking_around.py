"""What follows a settled report: the knob plot, the suggestions, the vendor's line, and compiling ahead."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from explorer.analysis import measure
from explorer.explanations.alternatives import alternatives
from explorer.runtime import switches
from explorer.widgets.session import work
from explorer.widgets.session.scanning import Scanning
from explorer.widgets.session.scheduler import Job, Priority
from explorer.widgets.session.state import State

Change = Callable[[State], State]


def look_around(
    scanning: Scanning, publish: Callable[[Change], object], turned: tuple[str, ...], *, threaded: bool
) -> Job:
    request, report = scanning.request, scanning.report
    is_live = measure.is_live(report)
    has_failed = is_live and report.timing is None
    is_traced = report.trace is not None and not is_live
    is_slow = is_traced or report.is_triton

    def with_scan(state: State) -> State:
        return replace(state, knob=scanning.knob, scan=scanning.scan(state))

    def refine(indices: list[int], priority: Priority) -> Job:
        for index in indices:
            yield priority
            yield from work.unhurried(partial(scanning.refine, index), priority, is_slow=is_slow)
            publish(with_scan)

    yield Priority.EXPLAIN
    yield from (Priority.EXPLAIN for _ in scanning.estimate())
    publish(with_scan)
    if report.trace and any(each.kind == "endless" for each in report.trace.findings):
        return  # each neighbour would spend the tracer's whole budget too
    rough = scanning.rough_stops()
    nearest = rough[:2] if is_traced else []
    yield from refine(nearest, Priority.COMPARE)
    yield Priority.EXPLAIN
    offers = yield from work.unhurried(
        partial(work.suggested_offers, request, report),
        Priority.COMPARE,
        is_slow=report.trace is not None or report.is_triton,
    )
    faster = tuple(alternatives(report))
    publish(lambda state: replace(state, suggestions=offers, alternatives=faster))
    if is_live and not has_failed:
        yield Priority.COMPARE
        measured = work.measured_yardsticks(report, request.cache)
        publish(lambda state: with_scan(replace(state, yardsticks=measured)))
    # With no thread a compile holds up the controls, which a better estimate alone is not worth.
    if not has_failed and (is_live or is_traced or threaded):
        yield from refine(rough[len(nearest) :], Priority.AHEAD)
    if threaded and not switches.is_on(switches.NO_COMPILE_AHEAD):
        yield Priority.AHEAD
        yield from (Priority.AHEAD for _ in work.compile_ahead(report, turned, offers))
