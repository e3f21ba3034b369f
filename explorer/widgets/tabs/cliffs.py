"""The Cliffs tab: memory against any one knob."""

from functools import partial
from typing import Any

import ipywidgets

from explorer.core.report import Report
from explorer.figures.knob_scan import knob_scan_figure, scan
from explorer.runtime.stopping import beside
from explorer.widgets.base.parts import row, snug
from explorer.widgets.base.plot import Plot
from explorer.widgets.session.scheduler import Job, Priority
from explorer.widgets.session.session import Session

_CAPTION = "The other knobs stay as they are."


class KnobScan(ipywidgets.VBox):
    def __init__(self, report: Report, session: Session | None = None) -> None:
        self._session = session  # which compiles a Triton kernel's other values in the background
        self.knob, self.plot = ipywidgets.Dropdown(description="Memory against", **snug()), Plot()
        self._names: list[str] = []
        self.knob.observe(self._draw, "value")
        self.caption = ipywidgets.Label(_CAPTION)
        super().__init__([row(self.knob, self.caption), self.plot])
        self.follow(report)

    def follow(self, report: Report) -> None:
        assert report.config and report.problem
        self._report = report
        names = [knob.name for knob in (*report.config.knobs(), *report.problem.knobs())]
        if names != self._names:
            self._names = self.knob.options = names
            self.knob.value = max(
                (knob.name for knob in report.config.knobs()), key=self._variety, default=None
            )
        self._draw()

    def _variety(self, name: str) -> tuple[int, int]:
        plans = [
            each.plan for each in scan(self._report, name).values() if isinstance(each, Report) and each.plan
        ]
        workspaces = {plan.workspace.total_bytes for plan in plans}
        return len(workspaces), len({plan.main_stage.shared_bytes for plan in plans})

    def _draw(self, _change: Any = None) -> None:
        report, name = self._report, self.knob.value
        if not name:
            return
        if report.is_triton and not self._session:
            scan(report, name, may_compile=True)
        self.plot.show(knob_scan_figure(report, name))
        if report.is_triton and self._session:
            self._session.start("cliffs", self._compile(report, name))

    def _compile(self, report: Report, name: str) -> Job:
        self.caption.value = "Compiling its other values…"
        yield from beside(partial(scan, report, name, may_compile=True), lambda: Priority.COMPARE)
        self.caption.value = _CAPTION
        self.plot.show(knob_scan_figure(report, name))

    def close(self) -> None:
        if self._session:
            self._session.scheduler.cancel(self._session, "cliffs")
        super().close()
