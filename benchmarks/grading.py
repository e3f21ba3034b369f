"""How long `tile-explorer grade` takes on 100 notebooks of the first course, from an empty cache.

Each is one lesson, with all its exercises. Most hold right answers and some the starting code. One in ten has a
kernel that never ends, and one in 25 a kernel that never compiles.

python -m benchmarks.grading [COUNT]
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil

from explorer.course.first import exercises
from tests.course.first.support import LESSONS, kernel_cells

TARGET_SECONDS = 300
ENDLESS_LOOP = " for (volatile int round = 0; round >= 0; round = round + 1 & 1023) {}"
ENDLESS_COMPILE = "".join(f"#define A{n + 1} A{n} + A{n}\n" for n in range(60)) + "#if A60\n#endif\n"


def write_hand_in(folder: Path, number: int) -> None:
    notebook = nbformat.read(LESSONS[number % len(LESSONS)], as_version=4)
    cells = {name: cell for name, cell in kernel_cells(notebook).items() if name in exercises()}
    for place, (name, cell) in enumerate(cells.items()):
        source = cell.source.partition("\n")[2] if number % 7 == 6 else exercises()[name].solution
        if place == 0 and number % 10 == 3:
            source = re.sub(r"__global__[^{]*{", lambda head: head[0] + ENDLESS_LOOP, source)
        if place == 0 and number % 25 == 9:
            source = ENDLESS_COMPILE + source
        cell.source = f"%%kernel {name}\n{source}\n// {number}\n"  # no two share a compile
    nbformat.write(notebook, folder / f"student-{number}.ipynb")


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "hand-ins")).mkdir()
        for number in range(count):
            write_hand_in(folder, number)
        start, used, peak = time.perf_counter(), {}, 0
        command = psutil.Popen(
            [sys.executable, "-m", "explorer", "grade", folder, "--output", Path(home, "grades.csv")],
            env=os.environ | {"TILE_EXPLORER_CACHE": str(Path(home, "cache"))},
            stdin=subprocess.DEVNULL,
        )
        while command.poll() is None:  # a process that is killed is in nobody's own count
            with suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                used |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
    print(
        f"{count} hand-ins: {time.perf_counter() - start:.0f} s (the target for 100 is {TARGET_SECONDS} s), "
        f"{sum(used.values()):.0f} s of CPU time, and at most {peak / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
