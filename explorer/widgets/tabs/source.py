"""A kernel as its own source, Triton's TTGIR, PTX or SASS, beside its instruction mix."""

from typing import Any

import ipywidgets

from explorer.core.kernel_source import KernelSource
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.figures import theme
from explorer.figures.instructions import instructions_figure
from explorer.figures.lines import numbered_lines
from explorer.prediction.resources import why_no_compiler
from explorer.runtime import disassembly
from explorer.widgets.base.parts import as_html, row, snug
from explorer.widgets.base.plot import Plot

_CODE_STYLE = (
    "white-space:pre;font:11.5px/1.35 var(--jp-code-font-family,monospace);height:380px;overflow:auto"
)
_MOST_LINES = 4000


class SourceView(ipywidgets.VBox):
    def __init__(self, report: Report) -> None:
        self.stage = ipywidgets.Dropdown(description="stage", **snug())
        self.form = ipywidgets.Dropdown(description="show", **snug())
        self.code = ipywidgets.HTML(layout={"flex": "2 1 480px", "min_width": "0", "overflow": "hidden"})
        self.plot = Plot(layout={"flex": "1 1 260px", "min_width": "0"})
        self._is_loading = False
        for menu in (self.stage, self.form):
            menu.observe(self._draw, "value")
        super().__init__([row(self.stage, self.form), row(self.code, self.plot)])
        self.follow(report)

    def follow(self, report: Report) -> None:
        assert report.plan
        self._report, self._is_loading = report, True
        self.stage.options = [(stage.name, index) for index, stage in enumerate(report.plan.stages)]
        self.stage.value = report.plan.main
        self._is_loading = False
        self._draw()

    def _draw(self, _change: Any = None) -> None:
        if self._is_loading:
            return
        kernel = self._report.stages[self.stage.value].stage.kernel
        texts = _own_texts(kernel)
        steps = {"TTGIR": disassembly.ttgir} if kernel.language == "triton" else {}
        if kernel.language != "ptx":
            steps["PTX"] = disassembly.ptx
        self._is_loading, shown = True, self.form.value
        self.form.options = [*texts, *steps, "SASS"]
        self.form.value = shown if shown in self.form.options else kernel.file
        self._is_loading = False
        sass, reason = self._compiled(disassembly.sass, kernel)
        if self.form.value not in texts:
            step = steps.get(self.form.value)
            text, why = self._compiled(step, kernel) if step else (sass, reason)
            texts[self.form.value] = text or why
        lines = texts[self.form.value].splitlines()
        cut = [f"… and {len(lines) - _MOST_LINES:,} more lines"] if len(lines) > _MOST_LINES else []
        self.code.value = as_html("\n".join(lines[:_MOST_LINES] + cut), _CODE_STYLE)
        self.plot.show(instructions_figure(sass) if sass else theme.message(reason, height=380))

    def _compiled(self, produce: Any, kernel: Any) -> tuple[str, str]:
        """The text, or why there is none."""
        device = self._report.device
        assert device
        if device.arch is None:
            return "", f"{device.name} does not run CUDA, so there is no PTX or SASS."
        if reason := why_no_compiler(device, kernel.language):
            return "", f"{reason}, so there is no PTX or SASS."
        try:
            return produce(kernel, device.arch), ""
        except ExplorerError as error:
            return "", str(error)


def _own_texts(kernel: KernelSource) -> dict[str, str]:
    if kernel.language == "ptx":  # numbered, since findings name its lines
        return {
            kernel.file: "\n".join(
                f"{number:>4}  {line}" for number, line in enumerate(kernel.code.split("\n"), 1)
            )
        }
    if kernel.language == "triton":
        lines = (f"{number:>4}  {line}" for number, line in numbered_lines(kernel.code).items())
        constants = "".join(f"{name} = {value}\n" for name, value in kernel.constants)
        return {kernel.file: "\n".join(lines), "constants": constants or "# none"}
    constants = "".join(f"#define {name} {value}\n" for name, value in kernel.constants)
    return {kernel.file: kernel.code, **kernel.headers, "constants": constants or "// none"}
