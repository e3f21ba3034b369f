import os
import threading
from collections import defaultdict

import psutil
import pytest

from explorer import cli
from explorer.course.grading.grades import Grades
from explorer.course.grading.limited import CrashError, LimitedProcess, Limits, OverLimitError
from explorer.runtime import nvrtc
from tests.course.grading.support import EXERCISES, command, grade, kernel, notebook, read_rows, write

pytestmark = pytest.mark.skipif(not nvrtc.name(), reason="needs NVRTC")
HEADERS = ["stdio.h", "iostream", "cuda_fp16.h", "mma.h", "cooperative_groups.h"]
MAIN = 'int main() { float* x; cudaMalloc(&x, 4); twice<<<1, 64>>>(x, x, 1); std::cout << "done"; }\n'
USES_HEADERS = "if (cooperative_groups::this_grid().thread_rank() < n) y[i] = __half2float(2) * x[i];"
ENDLESS_COMPILE = (
    "".join(f"#define A{n + 1} A{n} + A{n}\n" for n in range(60)) + "#define A0 1\n#if A60\n#endif\n"
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("class")


@pytest.fixture(scope="module")
def rows(home):
    """One class, graded once."""
    solution = home / "teacher" / "twice.cu"
    files = {
        "both.cu": kernel() + kernel("thrice"),
        "half.cu": kernel("thrice", "y[i] = z;") + kernel(),
        "program.cu": "".join(f"#include <{each}>\n" for each in HEADERS) + kernel(body=USES_HEADERS) + MAIN,
        "Zoë M/a.ipynb": notebook(f"open({str(home / 'ran')!r}, 'w')", "%%kernel mine\n" + kernel()),
        "Zoë M/report.pdf": "",
        "strided.cu": kernel(index="threadIdx.x * gridDim.x + blockIdx.x"),
        "unbounded.ipynb": notebook("%%kernel twice\n" + kernel(body="y[i] = 2 * x[i];")),
        "endless.cu": kernel(body="while (i < n && x[i] < 2) y[i] += 1;"),
        "=1+1.docx": "",
        "misspelt.cu": kernel("twise"),
        "two/a.cu": kernel(),
        "two/b.cu": kernel(body="if (i < n) y[i] = x[i];"),
        "absolute/twice.cu": f'#include "{solution}"\n#define ANSWER twice',
        "beside/twice.cu": '#include "twice.cu"\n#define ANSWER twice',
        "another/twice.cu": '#include "../both.cu"\n#define ANSWER twice',
        "library/twice.cu": '#include "example_transpose.cu"\n#include "../common/book.h"\n' + kernel(),
        "header/twice.cu": '#include "mine.h"\n' + kernel(body="y[i] = FACTOR;"),
        "header/mine.h": "#define FACTOR 2",
        "named/twice.cu": str(solution),
    }
    by_student = defaultdict(list)
    for row in grade(home, files):
        by_student[row["who"]].append(row)
    return by_student


def test_every_student_has_a_row_for_each_exercise(rows):
    assert {who: [row["outcome"] for row in each] for who, each in rows.items()} == {
        "both": ["passed", "passed"],
        "half": ["passed", "does not compile"],
        "program": ["passed", "no answer"],
        "Zoë M": ["passed", "no answer"],
        "strided": ["misses a goal", "no answer"],
        "unbounded": ["fault", "no answer"],
        "endless": ["does not finish", "no answer"],
        "'=1+1": ["not read", "not read"],
        "misspelt": ["no answer", "no answer"],
        "two": ["passed", "wrong output", "no answer"],
        **{who: ["does not compile", "no answer"] for who in ("absolute", "beside", "another", "named")},
        "library": ["passed", "no answer"],
        "header": ["does not compile", "no answer"],
    }


def test_a_row_has_the_line_the_counts_and_what_was_not_read(rows):
    first = {who: each[0] for who, each in rows.items()}
    assert [first[who]["passed"] for who in ("both", "strided")] == ["1", "0"]
    assert [first[who]["wasted_sectors"] for who in ("both", "strided", "unbounded")] == ["0", "32", ""]
    assert (rows["half"][1]["line"], first["unbounded"]["line"]) == ("3", "4")
    assert "report.pdf was not read" in first["Zoë M"]["note"]
    assert "The kernels are: twise." in first["misspelt"]["message"]
    assert all("only CUDA's headers" in first[who]["message"] for who in ("absolute", "header"))


def test_no_students_python_runs_and_no_solution_shows(rows, home):
    assert not (home / "ran").exists()
    assert "secret" not in (home / "grades.csv").read_text(encoding="utf-8")


def test_an_endless_compile_costs_one_row_and_leaves_no_process(tmp_path, capsys):
    before = set(psutil.Process().children())
    files = {"a.cu": ENDLESS_COMPILE + kernel(), "b.cu": kernel(), "c.zip": ""}
    rows = grade(tmp_path, files, "--only", "twice", "--seconds", "3")
    assert [row["outcome"] for row in rows] == ["over a limit", "passed", "not read"]
    summary = capsys.readouterr().out
    assert "twice  passed: 1, over a limit: 1, not read: 1" in summary and "Not read: 'c.zip'." in summary
    assert set(psutil.Process().children()) <= before


def test_a_process_is_replaced_after_a_crash_or_too_much_memory():
    process = LimitedProcess(Limits(20, 200 * 2**20), int, threading.Event())
    with pytest.raises(CrashError, match="with code 7"):
        process.call(os._exit, 7)
    with pytest.raises(OverLimitError, match="more than 200 MiB"):
        process.call(exec, "import time; held = b'x' * 2**28; time.sleep(100)", {})
    with pytest.raises(CrashError, match="ZeroDivisionError"):
        process.call(divmod, 1, 0)
    process.end()


def test_an_interrupt_keeps_the_finished_rows(tmp_path, monkeypatch):
    def interrupted(self, file, name, mark=Grades._mark):
        if file == "a.cu":
            mark(self, file, name)
            raise KeyboardInterrupt

    monkeypatch.setattr(Grades, "_mark", interrupted)
    words = command(tmp_path, {"a.cu": kernel(), "b.cu": kernel()})
    assert cli.main([*words, "--only", "twice"]) == cli.INTERRUPTED
    assert [row["outcome"] for row in read_rows(tmp_path)] == ["passed", "not graded"]


@pytest.mark.parametrize(
    ("exercises", "words"),
    [
        (
            EXERCISES.replace("launch(2)", "launch(5)"),
            "its own solution does not pass",
        ),
        ("\nimport missing", "exercises.py, line 2: ModuleNotFoundError"),
        ("", "keeps no ex.KernelExercise"),
        ("input()", "exercises.py, line 1: EOFError"),
        (EXERCISES.replace("block=64", "block=64, include_dirs='..'"), "holds the hand-ins"),
    ],
    ids=["solution", "import", "empty", "input", "headers"],
)
def test_a_broken_exercise_stops_the_run(tmp_path, capsys, exercises, words):
    assert cli.main(command(tmp_path, {"a.cu": kernel()}, exercises)) == cli.REFUSED
    assert words in capsys.readouterr().err and not (tmp_path / "grades.csv").exists()


def test_a_hand_in_is_never_the_output(tmp_path, capsys):
    file = write(tmp_path, {"a.cu": kernel()}) / "a.cu"
    assert cli.main(["grade", str(tmp_path), "--output", str(file)]) == cli.REFUSED
    assert "a CSV file" in capsys.readouterr().err and file.read_text() == kernel()
    assert cli.main(["grade", str(tmp_path), "--output", str(file / "grades.csv")]) == cli.REFUSED
    assert "Cannot write" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "file", "words"), [("--output", "marks.xlsx", "a CSV"), ("--exercises", "a.ipynb", "a Python")]
)
def test_a_file_of_another_kind_is_refused(tmp_path, capsys, flag, file, words):
    write(tmp_path, {file: notebook()})
    assert cli.main(["grade", str(tmp_path), flag, str(tmp_path / file)]) == cli.REFUSED
    assert words in capsys.readouterr().err
