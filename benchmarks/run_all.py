"""Run All on each notebook in a real browser with every core busy, then look for blank and frozen widgets.

Each notebook is looked at twice: as it ran, and after the page was reloaded. From the repository's root:
python -m benchmarks.run_all [04 first-course/07 ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from playwright.sync_api import TimeoutError as OutOfPatience

from explorer.locations import NOTEBOOKS
from tests.browser.lab import CURRENT, Lab, Notebook, chromium, open_lab

# The kernel marks every box, plot and dashboard; one that is frozen never shows the mark.
POKE = """
import ipywidgets, json
for widget in list(ipywidgets.widgets.widget._instances.values()):
    if isinstance(widget, ipywidgets.Box):
        widget.add_class("{mark}")
    elif getattr(widget, "figure_json", ""):
        figure = json.loads(widget.figure_json)
        figure["layout"]["datarevision"] = "{mark}"
        widget.figure_json = json.dumps(figure)
    elif getattr(widget, "view", ""):
        widget.view = json.dumps(json.loads(widget.view) | dict(python="{mark}"))
"""
FAULTS = """mark => [...NOTEBOOK.node.querySelectorAll(".jp-Cell")].flatMap((cell, index) => {
    const all = (selector) => [...cell.querySelectorAll(`.jp-OutputArea-output ${selector}`)];
    const output = cell.querySelector(".jp-Cell-outputArea")?.textContent ?? "";
    const plots = all(".te-plot:not([data-plot])").filter((plot) => plot.clientWidth);
    const isEmpty = (box) => !box.querySelector(".main-svg, pre, table");
    const faults = {
        "a lost widget": /Error displaying widget|Loading widget|Click to show javascript error/.test(output),
        "a blank plot": all(".te-plot").some((plot) => plot.clientWidth && !plot.querySelector(".main-svg")),
        "a blank widget": all(".widget-vbox > :empty:not(.widget-box)").length,
        "an unsettled dashboard": all(".te-dashboard").some(({ dataset }) => dataset.phase !== "settled"),
        "a blank tab": all(".te-dashboard:has([role=tab][aria-selected=true])")
            .some((panel) => isEmpty(panel.parentNode.nextSibling)),
        "a frozen box": all(".widget-box").some((box) => !box.classList.contains(mark)),
        "a frozen plot": plots.some((plot) => plot.layout?.datarevision !== mark),
        "a frozen dashboard": all(".te-dashboard").some((panel) => !panel.textContent.includes(mark)),
    };
    return Object.keys(faults).filter((name) => faults[name]).map((name) => `cell ${index}: ${name}`);
})""".replace("NOTEBOOK", CURRENT)


def faults(notebook: Notebook, patience: float) -> list[str]:
    """Poke anew until all is well, since widgets that are still being made or restored miss a poke."""
    deadline = time.monotonic() + patience
    while True:
        mark = f"poked-{time.monotonic_ns()}"
        notebook.page.evaluate(
            f"code => {CURRENT}.sessionContext.session.kernel.requestExecute({{ code }}).done.then(() => 0)",
            POKE.format(mark=mark),
        )
        with suppress(OutOfPatience):
            notebook.page.wait_for_function(
                f"mark => !({FAULTS})(mark).length", arg=mark, timeout=4000, polling=250
            )
        found = notebook.page.evaluate(FAULTS, mark)
        if not notebook.node.locator(".jp-OutputArea-output .jupyter-widgets").count():
            found.append("no widget at all")
        if not found or time.monotonic() > deadline:
            return found


def try_once(lab: Lab, path: Path, patience: float) -> list[str]:
    notebook = lab.open(path)
    try:
        notebook.run_all()
        found = faults(notebook, patience)
        notebook.reload()
        return found + [f"after a reload, {fault}" for fault in faults(notebook, patience)]
    except (AssertionError, OutOfPatience) as error:
        return [str(error)]
    finally:
        notebook.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=[""], help="how the notebooks' names begin (default: all)"
    )
    parser.add_argument("--tries", type=int, default=3)
    parser.add_argument("--busy", type=int, default=os.cpu_count(), help="processes that only spin")
    parser.add_argument("--patience", type=float, default=60, help="seconds for a notebook to come right")
    arguments = parser.parse_args()
    paths = [path for name in arguments.names for path in sorted(NOTEBOOKS.glob(f"**/{name}*.ipynb"))]
    paths = [path for path in paths if ".ipynb_checkpoints" not in path.parts]
    if not paths:
        parser.error("No notebook's name begins so.")
    has_failed = False
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        lab = stack.enter_context(open_lab(stack.enter_context(chromium()), folder))
        for _ in range(arguments.busy):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
        for attempt in range(1, arguments.tries + 1):
            for path in paths:
                found = try_once(lab, path, arguments.patience)
                has_failed |= bool(found)
                print(f"{path.name}, try {attempt}: {'; '.join(found) or 'none blank or frozen'}", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
