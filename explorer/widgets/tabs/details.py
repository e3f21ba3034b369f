"""The detail tabs under a dashboard. Only the open one is drawn, and only once its report has settled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets

from explorer.core.report import Report
from explorer.widgets.base.lifetime import close_tree
from explorer.widgets.base.parts import as_html
from explorer.widgets.session.session import Session
from explorer.widgets.session.work import describe
from explorer.widgets.tabs.cliffs import KnobScan
from explorer.widgets.tabs.compare_algorithms import BudgetComparison
from explorer.widgets.tabs.compare_gpus import GpuComparison
from explorer.widgets.tabs.compare_layouts import LayoutComparison
from explorer.widgets.tabs.pictures import pictures_of
from explorer.widgets.tabs.time import TimeTab

_WITH_A_SESSION = {
    "Time": TimeTab,
    "Memory budget": BudgetComparison,
    "Compare layouts": LayoutComparison,
    "Compare GPUs": GpuComparison,
}


class Details(ipywidgets.VBox):
    """A tab with a `follow(report)` method is kept and told of each new report; any other is made anew."""

    children: tuple[Any, ...]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.add_class("te-details")
        self._session = session
        self._open: str | None = None

    def tabs(self, report: Report | None) -> dict[str, Callable[[], ipywidgets.Widget]]:
        if report is None:
            return {}
        session = self._session
        tabs: dict[str, Callable[[], ipywidgets.Widget]] = {
            name: partial(make, report) for name, make in pictures_of(report).items()
        }
        tabs["Cliffs"] = partial(KnobScan, report, session)
        assert report.problem
        timed = ("Time", *report.problem.comparisons) if report.timing else ()
        tabs |= {name: partial(_WITH_A_SESSION[name], session, report) for name in (*timed, "Compare GPUs")}
        return tabs

    def draw(self, name: str | None, report: Report | None) -> None:
        old = self.children
        try:
            make = self.tabs(report).get(name or "")
            if make and name == self._open and old and hasattr(old[0], "follow"):
                old[0].follow(report)
                return
            self.children = (make(),) if make else ()
        except Exception as error:
            self.children = (ipywidgets.HTML(as_html(f"This tab could not be drawn. {describe(error)}")),)
        self._open = name
        # The dashboard may have been closed while the tab was being made.
        for widget in (*old, *(self.children if self.comm is None else ())):
            close_tree(widget)
