"""How quickly the dashboard answers in real JupyterLab, and whether its memory stays flat. Needs no GPU.

python -m benchmarks.responsiveness
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.browser.dashboard import Page
from tests.browser.lab import chromium, open_lab

IMPORT = "import time; start = time.perf_counter(); import explorer; print(time.perf_counter() - start)"
USAGE = """import gc, ipywidgets, psutil
gc.collect()
print(f"{psutil.Process().memory_info().rss / 1e6:.0f} MB, {len(ipywidgets.widget._instances)} widgets")"""
# From the slider's event to the end of the workspace plot's next drawing, by the page's own clock.
MOVE = """async (root, stop) => {
    const plot = root.querySelector("[data-plot=workspace]");
    const slider = root.querySelector("[data-knob=stages] [type=range]");
    const drawn = new Promise((resolve) => new MutationObserver((_, self) => (self.disconnect(), resolve()))
        .observe(plot, { attributeFilter: ["data-draws"] }));
    const start = performance.now();
    slider.value = stop;
    slider.dispatchEvent(new Event("input"));
    await drawn;
    return performance.now() - start;
}"""


def first_paint(lab) -> float:
    notebook, start = lab.open(), time.perf_counter()
    Page.open(notebook, "ex.explore()")
    seconds = time.perf_counter() - start
    notebook.close()
    return seconds


def main() -> None:
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5)]
    print(f"import explorer: {1000 * statistics.median(imports):.0f} ms")
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        open_lab(browser, Path(folder)) as lab,
    ):
        paints = [first_paint(lab) for _ in range(5)]
        print(
            f"first paint in a fresh kernel: {statistics.median(paints):.1f} s (the very first: {paints[0]:.1f} s)"
        )
        notebook = lab.open()
        page, repaints = Page.open(notebook, "ex.explore()"), []
        for move in range(1100):
            repaints.append(page.root.evaluate(MOVE, move % 3))
            page.settle()
            if move in (99, 1099):
                print(f"after {move + 1} changes: {notebook.printed(USAGE)}")
        print(f"control to repaint: {statistics.median(repaints):.0f} ms")
        for rerun in range(55):
            Page(notebook.run_cell(0)).settle()
            if rerun in (4, 54):
                print(f"after {rerun + 1} re-runs: {notebook.printed(USAGE)}")
        print(f"copies of plotly.js: {lab.page.evaluate('tileExplorerPlotly.copies')}")


if __name__ == "__main__":
    main()
