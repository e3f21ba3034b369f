"""What the lessons are built from: computed prose, a comparison, a prediction and an exercise."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import ipywidgets
from IPython.display import HTML, Markdown, display

from explorer.analysis.analyze import ConfigLike, analyze, outline
from explorer.analysis.measure import measure
from explorer.core.config import Config
from explorer.core.plan import Plan
from explorer.core.problem import Problem
from explorer.core.report import Report, Timing
from explorer.course import recorded_times
from explorer.course.first import exercise_named
from explorer.errors import ExplorerError
from explorer.explanations.explain import what_changed
from explorer.figures import theme
from explorer.hardware.catalog import find_device
from explorer.networks.display import table_html
from explorer.recorded.recordings import recorded_peers
from explorer.runtime import driver
from explorer.units import format_time
from explorer.widgets import triton_lesson, warp_pictures
from explorer.widgets.base.parts import as_html
from explorer.widgets.explore import explore
from explorer.widgets.lesson_columns import COLUMNS
from explorer.widgets.questions import Exercise, Prediction
from explorer.widgets.session.opening import opening_request


class Lesson:
    """It pins one GPU, so that a whole class gets the same figures whatever they sit at."""

    def __init__(self, device: str = "H100") -> None:
        self.device = find_device(device)

    def example(self, name: str) -> tuple[Problem, Config]:
        request = opening_request(name, None, self.device, self.device)
        return request.problem, request.resolved()

    def report(self, problem: Problem, config: ConfigLike = None) -> Report:
        return analyze(problem, config, self.device)

    def plan(self, problem: Problem, config: ConfigLike = None) -> Plan:
        """Its exact sizes, with nothing compiled."""
        plan = outline(problem, config, self.device).plan
        assert plan
        return plan

    def time(self, problem: Problem, config: ConfigLike = None) -> float:
        """Microseconds, to grade on: so a real time, if need be from before our kernel's last edit.

        The reader's own kernel, once edited, has the time that its trace predicts.
        """
        report = self.report(problem, config)
        timing = report.timing
        if problem.is_users_kernel and timing and not timing.is_bound:
            return timing.microseconds
        if "trace" in report.missing:
            raise ExplorerError(f"{config!r} on {problem.title} has no time. {report.missing['trace']}")
        if not (real := timing and (timing.microseconds if timing.is_real else timing.earlier)):
            raise ExplorerError(f"{config!r} on {problem.title} was not recorded on {self.device.name}.")
        return real

    def needs_triton(self) -> None:
        """Without it, say how to get it, and have the lesson's later cells say so instead of failing."""
        if reason := triton_lesson.why_no_triton():
            self.say(
                f"**This lesson needs Triton.** {reason} Then restart the kernel, and run all cells again."
            )
            triton_lesson.skip_cells_without_triton()

    def triton_matmul(self, device: str, **knobs: int) -> Report:
        """The compiler's figures for our own float16 matmul of size 1,024, to grade on."""
        return triton_lesson.compiled_matmul(find_device(device), knobs)

    def vendor_time(self, problem: Problem) -> float:
        if not (peers := recorded_peers(problem, self.device)):
            raise ExplorerError(
                f"{problem.vendor} on {problem.title} was not recorded on {self.device.name}."
            )
        return peers[0].timing.microseconds

    def explain(self, cases: Mapping[str, tuple[Problem, ConfigLike]]) -> None:
        """What the dashboard says on going from each case to the next."""
        reports = {label: self.report(*case) for label, case in cases.items()}
        steps = pairwise(reports.items())
        self.say("\n".join(f"- **{label}.** {what_changed(old, new)}" for (_, old), (label, new) in steps))

    def say(self, markdown: str) -> None:
        display(Markdown(markdown))

    def compare(self, cases: Mapping[str, tuple[Problem, ConfigLike]], *columns: str) -> None:
        """A table of the pinned GPU's figures, with this machine's time beside them if it has a GPU."""
        gpu, rows = driver.attached_gpu(), []
        for label, case in cases.items():
            try:
                report = self.report(*case)
            except ExplorerError as error:  # which is a result too, and the reader's edits may cause one
                rows.append([label, *["–"] * len(columns), str(error).partition(". ")[0], *["–"] * bool(gpu)])
                continue
            time = _time(report.timing)
            is_known = report.resources and report.timing and not report.timing.is_bound
            figures = (COLUMNS[name](report) if is_known else "not known" for name in columns)
            rows.append([label, *figures, time, *([_here(*case)] if gpu else [])])
        headings = ["", *columns, f"Time on {self.device.name}", *([f"Your GPU: {gpu.name}"] if gpu else [])]
        display(HTML(table_html(headings, rows)))

    def check(self, name: str, source: str) -> None:
        """Show what comes of an answer to one of the first course's exercises."""
        display(exercise_named(name).check(source))

    def recorded_time(self, name: str, /, **knobs: Any) -> float:
        """A teaching kernel's microseconds: its fastest config's, if the knobs leave several."""
        return recorded_times.recorded_time(name, self.device, **knobs)

    def show_sectors(self, warps: warp_pictures.Warps) -> ipywidgets.Widget:
        """For each label, a function from a lane to its index in an array of floats in global memory."""
        return warp_pictures.sectors_plot(warps)

    def show_banks(self, warps: warp_pictures.Warps) -> ipywidgets.Widget:
        """The same in shared memory."""
        return warp_pictures.banks_plot(warps)

    def predict(self, question: str, options: Iterable[str], answer: str, why: str) -> Prediction:
        return Prediction(question, list(options), answer, why)

    def exercise(
        self,
        question: str,
        answer: float,
        hint: str,
        tolerance: float = 0.0,
        *,
        unit: str | None = None,
        setting: tuple[Problem, ConfigLike] | None = None,
        tab: str | None = None,
    ) -> Exercise:
        """`answer` is in `unit`, by default the one that the question names. "zeros or elements" takes both.

        With a `setting`, a button opens it in a dashboard of its own, on `tab`.
        """
        opens = setting and (lambda: explore(*setting, self.device).open_tab(tab))
        return Exercise(question, answer, hint, tolerance, unit=unit, setting=opens)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Around code that the reader's edits may break: it says what is wrong, and later cells still run."""
        try:
            yield
        except Exception as error:  # the reader's Python may be what is wrong
            kind = "" if isinstance(error, ExplorerError) else f"{type(error).__name__}: "
            advice = ". Is that the name in the cell that makes it?" * isinstance(error, NameError)
            style = f"white-space:pre-wrap;border-left:3px solid {theme.LIMIT};padding:2px 10px"
            display(HTML(as_html(f"{kind}{error}{advice}", style)))


def _time(timing: Timing | None) -> str:
    if timing is None:
        return "none"
    earlier = f" ({format_time(timing.earlier)} with earlier code)" if timing.earlier else ""
    return f"{'at least ' * timing.is_bound}{format_time(timing.microseconds)}, {timing.source}{earlier}"


def _here(problem: Problem, config: ConfigLike) -> str:
    try:
        timing = measure(problem, config).timing
    except ExplorerError as error:
        return str(error).partition(". ")[0][:60]
    assert timing
    return f"{format_time(timing.microseconds)}, measured"
