"""How quickly the dashboard answers in real JupyterLab, and whether its memory stays flat. Needs no GPU.

python -m benchmarks.responsiveness [triton]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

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
TRITON = """from explorer.algorithms.triton_examples import TRITON_EXAMPLES
kernel = TRITON_EXAMPLES["matmul"](True)
dashboard = ex.explore(kernel, device="H100")
dashboard"""
TRITON_MOVES = [
    ("num_stages", 2),
    ("BLOCK_K", 64),
    ("num_warps", 8),
    ("BLOCK_N", 256),
    ("num_stages", 4),
    ("BLOCK_M", 64),
]
OWN_COMPILES = """import time, numpy
from explorer.algorithms.triton_kernels import internals
from explorer.analysis.analyze import outline
dashboard.close()
time.sleep(2)  # for its compiler's process to end
clocks = lambda: numpy.array([time.perf_counter(), sum(os.times()[:4])])
config, seconds = outline(kernel, device="H100").config, []
for knobs in [{}, *({name: value} for name, value in moves)]:  # the first one warms Triton up
    config = config.changed(**knobs)
    given = [each.restored() for each in outline(kernel, config, "H100").plan.main_stage.kernel.snapshots]
    start = clocks()
    internals.compiled(*given, 90)
    seconds.append((clocks() - start).tolist())
print(seconds[1:])"""


def first_paint(lab) -> float:
    notebook, start = lab.open(), time.perf_counter()
    Page.open(notebook, "ex.explore()")
    seconds = time.perf_counter() - start
    notebook.close()
    return seconds


def clocks(process: psutil.Process) -> np.ndarray:
    """Seconds by the wall, and on the CPU with all its children, which other load on the machine does not move."""
    used = 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            used += sum(each.cpu_times()[:4])
    return np.array([time.perf_counter(), used])


def triton_configs(lab) -> None:
    """Each change comes as the last one settles, so it also has to stop the compiles of its neighbours."""
    notebook, shown = lab.open(), []
    process = psutil.Process(int(notebook.printed("import os; print(os.getpid())")))
    page = Page.open(notebook, TRITON)
    for knob, value in TRITON_MOVES:
        start = clocks(process)
        page.type(knob, str(value))
        for phase in ("not(@data-phase='settled')", "@data-phase='settled'"):
            page.root.locator(f"xpath=self::*[{phase}]").wait_for()
        shown.append(clocks(process) - start)
    own = json.loads(notebook.printed(f"moves = {TRITON_MOVES}\n{OWN_COMPILES}"))
    for name, compiling, beyond in zip(
        ("wall", "CPU"), np.transpose(own), np.subtract(shown, own).T, strict=True
    ):
        print(
            f"a new Triton config, beyond its compile of {np.median(compiling):.1f} s: {np.median(beyond):.1f} s, "
            f"and at most {beyond.max():.1f} s ({name})"
        )


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, TILE_EXPLORER_CACHE=f"{folder}/cache"),
        chromium() as browser,
        open_lab(browser, Path(folder)) as lab,
    ):
        triton_configs(lab)
    if sys.argv[1:] == ["triton"]:
        return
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
