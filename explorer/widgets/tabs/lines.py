"""The Lines tab: a user's source with its trace, over the pictures of the line that was clicked."""

from typing import Any

import anywidget
import ipywidgets
import traitlets

from explorer.core.kernel_source import KernelSource
from explorer.core.report import Report
from explorer.core.trace import Line
from explorer.explanations.traces import access_sentence, wasteful_accesses
from explorer.figures.banks import banks_figure
from explorer.figures.lines import source_html
from explorer.figures.sectors import sectors_figure
from explorer.widgets.base import assets
from explorer.widgets.base.parts import Words, as_html
from explorer.widgets.base.plot import FigureStack


class Listing(anywidget.AnyWidget):
    _esm = assets.script("lines.js")
    _css = assets.styles("lines.css")
    html = traitlets.Unicode().tag(sync=True)
    line = traitlets.Int().tag(sync=True)  # the chosen one


class LinesView(ipywidgets.VBox):
    def __init__(self, report: Report) -> None:
        self.listing, self.words, self.pictures = Listing(), Words(), FigureStack()
        super().__init__([self.listing, self.words, self.pictures])
        self.follow(report)
        self.listing.observe(self._draw, "line")

    def follow(self, report: Report) -> None:
        """The chosen line stays, so that one sees what a knob does to it. At first it is the most wasteful."""
        assert report.plan
        self._trace = trace = report.trace
        self._lines: dict[int, Line] = {}
        if trace is None:
            self.listing.html = as_html(why_no_trace(report))
        else:
            self.listing.html = source_html(trace, _without_decorators(report.plan.main_stage.kernel))
            self._lines = {line.line: line for line in trace.lines if line.accesses}
            if self.listing.line not in self._lines:
                wasteful = (line.line for line, _ in wasteful_accesses(trace))
                self.listing.line = next(wasteful, min(self._lines, default=0))
        self._draw()

    def _draw(self, _change: Any = None) -> None:
        if (line := self._lines.get(self.listing.line)) is None:
            self.words.say("")
            self.pictures.show([])
            return
        said = " ".join(access_sentence(line, each) for each in line.accesses)
        self.words.say(f"{said} The dearest request of each is drawn. Click another line to see its own.")
        shared = [each.worst for each in line.accesses if each.is_shared]
        rows = [(each.worst.name, each.worst) for each in line.accesses if not each.is_shared]
        figures = [banks_figure(shared, source="traced")] if shared else []
        self.pictures.show([sectors_figure(rows, source="traced"), *figures] if rows else figures)


def _without_decorators(kernel: KernelSource) -> str:
    """An autotuner's list would push the kernel out of sight."""
    own = [each for snapshot in kernel.snapshots for each in snapshot.excerpts if each.file == kernel.file]
    hidden = {number for each in own for number in range(each.first_line, each.definition_line)}
    lines = enumerate(kernel.own_text.split("\n"), 1)
    return "\n".join("" if number in hidden else line for number, line in lines)


def why_no_trace(report: Report) -> str:
    return report.missing.get("trace", "It has not been traced yet.")
