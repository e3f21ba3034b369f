"""The knob in hand at each of its values: estimated at once, then compiled or measured one by one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from explorer.analysis import scan as scans
from explorer.analysis.analyze import is_runnable, outline
from explorer.analysis.measure import is_live, timed
from explorer.analysis.scan import Scan, Stop
from explorer.core.knobs import Knob
from explorer.core.report import Report
from explorer.explanations.traces import faults
from explorer.widgets.session import work
from explorer.widgets.session.request import Request
from explorer.widgets.session.state import State


def knob_in_hand(held: Knob | None, old: Report | None, new: Report, turned: tuple[str, ...]) -> Knob | None:
    """The one that was turned or that alone has moved; else the same as before, while it has an effect."""
    assert new.problem and new.config
    if old is None or type(old.config) is not type(new.config):
        return None
    assert old.problem and old.config
    knobs = {knob.name: knob for knob in (*new.problem.knobs(), *new.config.knobs())}
    if turned:
        return knobs[turned[-1]]
    for before, after in ((old.problem, new.problem), (old.config, new.config)):
        values = {knob.name: before.value_of(knob.name) for knob in before.knobs()}
        moved = [knob for knob in after.knobs() if values.get(knob.name) != after.value_of(knob.name)]
        names = tuple(knob.name for knob in moved)
        is_one_turn = len(names) == 1 or (names and names == new.problem.tied_sizes)
        if is_one_turn and old.device == new.device:
            return moved[0]
    return knobs.get(held.name) if held and held.name not in new.config.idle_knobs(new.problem) else None


class Scanning:
    """The stops around one settled report. Each is what turning the knob to that value would give."""

    def __init__(self, request: Request, state: State) -> None:
        assert state.report
        self.request, self.report, self.knob = request, state.report, state.knob
        self.stops: list[Stop] = []
        earlier = [stop.report for stop in state.scan.stops if stop.report] if state.scan else []
        self._known = [self.report, *(trial.report for trial in state.trials), *earlier]

    def estimate(self) -> Iterator[None]:
        if self.knob is None:
            found = []
            for each in scans.config_scans(self.report):
                found.append(each)
                yield
            telling = scans.most_telling(found)
            self.knob = telling.knob if telling else None
        if self.knob:
            for value in scans.stop_values(self.report, self.knob):
                self.stops.append(self._stop(value, is_quick=True))
                yield

    def rough_stops(self) -> list[int]:
        """Those that compiling or measuring would improve, the nearest first."""
        here = next((index for index, stop in enumerate(self.stops) if stop.report is self.report), 0)
        rough = [
            index for index, stop in enumerate(self.stops) if stop.report and self._is_rough(stop.report)
        ]
        return sorted(rough, key=lambda index: abs(index - here))

    def refine(self, index: int) -> None:
        self.stops[index] = self._stop(self.stops[index].value, is_quick=False)

    def scan(self, state: State) -> Scan | None:
        """The present problem is held against the vendor's time that the card uses, which may be measured."""
        peer = next(iter(state.yardsticks.peers), None)
        stops = tuple(
            replace(stop, peer=peer) if stop.report and stop.report.problem == self.report.problem else stop
            for stop in self.stops
        )
        return Scan(self.knob, stops, self.report) if self.knob else None

    def _is_rough(self, report: Report) -> bool:
        assert report.problem and self.report.problem
        if report is self.report or not is_runnable(report):
            return False
        if is_live(report):  # a run cannot be interrupted, so no larger problem is run unasked
            is_small = report.problem.operations <= self.report.problem.operations
            return is_small and not (report.timing and report.timing.source == "measured")
        if self.report.trace:
            return report.trace is None and not (report.timing and report.timing.is_real)
        is_compiled = report.resources and report.resources.source != "predicted"
        return not (is_compiled or (report.timing and report.timing.is_real))

    def _stop(self, value: Any, *, is_quick: bool) -> Stop:
        assert self.knob
        if value == scans.owner_of(self.report, self.knob.name).value_of(self.knob.name):
            return scans.recorded_stop(value, self.report)
        try:
            request = self.request.turned(self.knob.name, value)
            outlined = outline(request.problem, request.config, request.shown_device)
            if not is_quick:
                refine = work.measured if is_live(outlined) else timed
                return self._judged(value, refine(outlined, request.cache))
            known = next((each for each in self._known if self._stands_for(each, outlined)), None)
            return self._judged(value, known or scans.estimate(outlined))
        except Exception as error:  # a user's own rules can raise anything
            return Stop(value, refusal=work.describe(error))

    def _judged(self, value: Any, report: Report) -> Stop:
        """A faulty config gets no point, and neither does a mere bound among real or traced times."""
        if wrong := faults(report.trace):
            return Stop(value, refusal=wrong[0])
        if (
            report.timing
            and report.timing.is_bound
            and self.report.timing
            and not self.report.timing.is_bound
        ):
            why = report.missing.get("trace", "It has no time yet.")
            report = replace(report, timing=None, missing={"timing": why})
        return scans.recorded_stop(value, report)

    def _stands_for(self, known: Report, wanted: Report) -> bool:
        if (known.config, known.problem, known.device) != (wanted.config, wanted.problem, wanted.device):
            return False
        timing = known.timing
        return not (timing and timing.source == "measured" and timing.cache != self.request.cache)
