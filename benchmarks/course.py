"""How long each check of the first course takes from an empty cache, and each lesson's peak memory. Needs no GPU.

python -m benchmarks.course [checks] [memory]
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient

from explorer.course.first import exercises
from explorer.locations import PACKAGE
from explorer.runtime import switches
from tests.course.first.support import LESSONS, kernel_cells, starting_code

MOST_SECONDS, MOST_BYTES = 5, 2e9
# A fresh process, so that it pays for starting the compiler. The verdict is drawn too, with any predicted time.
ONE_CHECK = """
import sys, time, psutil
import explorer.widgets.lesson  # as a lesson's first cell does
from explorer.course.first import exercise_named

def cpu_seconds():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in family)

source, start, used = sys.stdin.read(), time.perf_counter(), cpu_seconds()
verdict = exercise_named(sys.argv[1]).check(source)
verdict._repr_html_()
print(time.perf_counter() - start, cpu_seconds() - used, verdict.outcome)
"""


def endless(name: str, solution: str) -> str:
    """The solution, after a loop that never ends and in which all threads race."""
    loop = "__shared__ volatile int spun; for (spun = 0; ; ) spun += threadIdx.x;"
    return re.sub(rf"\b{name}\s*\([^{{;]*\{{", lambda head: head[0] + loop, solution, count=1)


def cold_check(name: str, source: str) -> tuple[float, float, str]:
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-c", ONE_CHECK, name],
            input=source,
            env=os.environ | {"TILE_EXPLORER_CACHE": cache},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    seconds, cpu_seconds, outcome = done.stdout.strip().split(maxsplit=2)
    return float(seconds), float(cpu_seconds), outcome


def checks() -> bool:
    slowest = 0.0
    for name, exercise in exercises().items():
        answers = starting_code(name), exercise.solution, endless(name, exercise.solution)
        results = [cold_check(name, source) for source in answers]
        slowest = max(slowest, *(seconds for seconds, _, _ in results))
        said = (f"{outcome} in {seconds:.1f} s ({cpu:.1f} s of CPU)" for seconds, cpu, outcome in results)
        print(f"{name}: {'; '.join(said)}", flush=True)
    print(f"The slowest check: {slowest:.1f} s, for a limit of {MOST_SECONDS} s")
    return slowest < MOST_SECONDS


def peak_bytes(path: Path) -> int:
    """Resident, over the kernel and all that it starts, through Run All as it comes and then solved."""
    notebook, solved = (nbformat.read(path, as_version=4) for _ in range(2))
    for name, cell in kernel_cells(solved).items():
        if name in exercises():
            cell.source = f"%%kernel {name}\n{exercises()[name].solution}"
    notebook.cells += solved.cells
    peak, has_ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not has_ended.wait(0.02):
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(each.memory_info().rss for each in psutil.Process().children(recursive=True))
                )

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        NotebookClient(notebook, timeout=600, store_widget_state=False).execute()
    finally:
        has_ended.set()
        watcher.join()
    return peak


def memory() -> bool:
    largest = 0
    for path in LESSONS:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TILE_EXPLORER_CACHE"], start = cache, time.perf_counter()
            largest = max(largest, peak := peak_bytes(path))
        print(
            f"{path.stem}: {peak / 1e6:,.0f} MB, run twice in {time.perf_counter() - start:.0f} s", flush=True
        )
    print(f"The largest lesson: {largest / 1e6:,.0f} MB, for a limit of {MOST_BYTES / 1e6:,.0f} MB")
    return largest < MOST_BYTES


if __name__ == "__main__":
    os.environ |= {switches.NO_GPU: "1", "PYTHONPATH": str(PACKAGE.parent)}
    parts = {"checks": checks, "memory": memory}
    are_met = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(int(not all(are_met)))
