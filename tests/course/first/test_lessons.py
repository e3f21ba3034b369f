"""Each lesson of the first course runs from top to bottom, whatever its kernel cells hold."""

import json
from itertools import pairwise

import nbformat
import pytest
from nbclient import NotebookClient

from explorer.course.first import exercises
from explorer.locations import NOTEBOOKS, PACKAGE
from explorer.runtime import switches
from tests.course.first.support import LESSONS, kernel_cells

each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def verdicts(path, monkeypatch, *answers):
    """The verdicts of one run of all cells for each of `answers`, which gives an exercise's source, or None."""
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent), prepend=":")
    monkeypatch.setenv(switches.NO_GPU, "1")
    runs = [nbformat.read(path, as_version=4) for _ in answers]
    for run, answer in zip(runs, answers, strict=True):
        for name, cell in kernel_cells(run).items():
            if answer and name in exercises():
                cell.source = f"%%kernel {name}\n{answer(exercises()[name])}"
    notebook = nbformat.v4.new_notebook(metadata=runs[0].metadata)
    notebook.cells = [cell for run in runs for cell in run.cells]
    NotebookClient(notebook, timeout=600, store_widget_state=False).execute()
    assert "Traceback" not in json.dumps([cell.get("outputs") for cell in notebook.cells])
    shown = ([each.get("data", {}) for cell in run.cells for each in cell.get("outputs", ())] for run in runs)
    return [
        [each["text/plain"] for each in its if "te-verdict" in each.get("text/html", "")] for its in shown
    ]


def names_in(path):
    return [name for name in kernel_cells(nbformat.read(path, as_version=4)) if name in exercises()]


@each_lesson
def test_it_runs_as_it_comes_and_solved_and_broken(path, monkeypatch):
    answers = (
        None,
        lambda exercise: exercise.solution,
        lambda exercise: f"__global__ void {exercise.name}() {{",
    )
    fresh, solved, broken = verdicts(path, monkeypatch, *answers)
    count = len(names_in(path))
    assert count >= 2
    assert [each.startswith("Not yet.") for each in fresh + broken] == [True] * 2 * count
    assert [each.startswith("Passed.") for each in solved] == [True] * count


@each_lesson
def test_with_no_compiler_it_says_what_is_needed(path, monkeypatch):
    monkeypatch.setenv(switches.NO_NVRTC, "1")
    (shown,) = verdicts(path, monkeypatch, None)
    assert ["NVRTC" in each for each in shown] == [True] * len(names_in(path))


@each_lesson
def test_it_is_stored_clean_and_can_set_up_colab(path):
    notebook, start = (nbformat.read(each, as_version=4) for each in (path, NOTEBOOKS / "start.ipynb"))
    assert "widgets" not in notebook.metadata and notebook.cells[1].source == start.cells[1].source
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_all_give_the_same_advice_and_it_holds():
    lessons = [[cell.source for cell in nbformat.read(path, as_version=4).cells] for path in LESSONS]
    (advice,) = {cells[0].splitlines()[-1] for cells in lessons}
    assert "run its cell and then its check" in advice
    for cell, following in (pair for cells in lessons for pair in pairwise(cells)):
        if cell.startswith("%%kernel "):
            assert following == 'lesson.check("{0}", {0})'.format(cell.split()[1])
        assert "noqa" not in cell


def test_each_exercise_is_in_one_lesson_with_hints_and_a_solution():
    assert [name for path in LESSONS for name in names_in(path)] == list(exercises())
    assert all(len(each.hints) >= 2 and each.solution for each in exercises().values())
