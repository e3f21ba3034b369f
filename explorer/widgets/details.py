"""The detail tabs under a dashboard. Only the open one is drawn, and only once its report has settled."""

import html
from collections.abc import Callable

import ipywidgets

from explorer.core.report import Report
from explorer.widgets.compare_gpus import GpuComparison
from explorer.widgets.compare_layouts import LayoutComparison, has_layouts
from explorer.widgets.lifetime import close_tree
from explorer.widgets.pictures import detail_tabs
from explorer.widgets.session import Session
from explorer.widgets.time_tab import TimeTab
from explorer.widgets.work import describe


class Details(ipywidgets.VBox):
    """A tab with a `follow(report)` method is kept and told of each new report; any other is made anew."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._open: str | None = None

    def tabs(self, report: Report | None) -> dict[str, Callable[[], ipywidgets.Widget]]:
        if report is None:
            return {}
        session = self._session
        tabs = dict(detail_tabs(report))
        if report.timing:
            tabs["Time"] = lambda: TimeTab(session, report)
        if has_layouts(report):
            tabs["Compare layouts"] = lambda: LayoutComparison(session, report)
        tabs["Compare GPUs"] = lambda: GpuComparison(session, report)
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
            self.children = (ipywidgets.HTML(html.escape(f"This tab could not be drawn. {describe(error)}")),)
        self._open = name
        # The dashboard may have been closed while the tab was being made.
        for widget in (*old, *(self.children if self.comm is None else ())):
            close_tree(widget)
