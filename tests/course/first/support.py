"""The first course's notebooks, and what must hold for each of its exercises."""

import nbformat

from explorer.course.first import exercises
from explorer.locations import NOTEBOOKS

LESSONS = sorted((NOTEBOOKS / "first-course").glob("*.ipynb"))


def kernel_cells(notebook):
    """By the name after `%%kernel`."""
    cells = (cell for cell in notebook.cells if cell.source.startswith("%%kernel "))
    return {cell.source.split()[1]: cell for cell in cells}


def starting_code(name):
    found = (kernel_cells(nbformat.read(path, as_version=4)).get(name) for path in LESSONS)
    (cell,) = filter(None, found)
    return cell.source.partition("\n")[2]


def edited(source, *pairs):
    """`edited(source, old, new, old, new)`, where each old text must be there."""
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    return source


def solution(name, *pairs):
    """The worked one, with any edits."""
    return edited(exercises()[name].solution, *pairs)


def assert_exercise(name, *, starts, also_right, mistakes):
    """starts: words in the starting code's verdict. also_right: one other solution, or a list of them.

    mistakes: for the words that name each, its source, or a list of them.
    """
    exercise = exercises()[name]
    for source in exercise.solution, *_listed(also_right):
        verdict = exercise.check(source)
        assert verdict.passed, f"{verdict!r}\n{source}"
    for words, sources in (starts, starting_code(name)), *mistakes.items():
        for source in _listed(sources):
            verdict = exercise.check(source)
            assert not verdict.passed and words in repr(verdict), (
                f"{words!r} is not in: {verdict!r}\n{source}"
            )
            assert "te-verdict" in verdict._repr_html_()


def _listed(sources):
    return [sources] if isinstance(sources, str) else sources
