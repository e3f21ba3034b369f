"""A tile lesson run in this process, so that a test can read its variables."""

import html
import linecache
from unittest.mock import Mock

import nbformat

import explorer as ex
from explorer.locations import NOTEBOOKS
from explorer.runtime import switches
from explorer.widgets import lesson as lessons
from explorer.widgets.lesson import Exercise
from explorer.widgets.network_view import NetworkView


class Worked(dict):
    """A lesson's variables after its cells have run here, with no dashboard or picture drawn."""

    def __init__(self, number, monkeypatch, edits=(), has_folded_cells=True):
        self.shown, self.exercises = [], []
        monkeypatch.setenv(switches.NO_GPU, "1")
        for name in ("explore", "picture"):
            monkeypatch.setattr(ex, name, Mock())
        monkeypatch.setattr(NetworkView, "__new__", lambda *_, **__: Mock())
        monkeypatch.setattr(lessons, "display", self.shown.append)
        monkeypatch.setattr(lessons, "Exercise", self._exercise)
        self.update(display=self.shown.append, __name__="__main__")
        cells = nbformat.read(next(NOTEBOOKS.glob(f"{number:02}-*.ipynb")), as_version=4).cells
        sources = [cell.source for cell in cells[2:] if cell.cell_type == "code"]
        for old, new in edits:
            assert any(old in source for source in sources)
            sources = [source.replace(old, new) for source in sources]
        for index, source in enumerate(sources):
            first, _, rest = source.partition("\n")
            if first.startswith("%%kernel"):
                self[first.split()[1]] = "\n" + rest
            elif has_folded_cells or not first.startswith("# @title"):
                name = f"<lesson {number}, cell {index}>"  # under which Triton looks its source up
                monkeypatch.setitem(linecache.cache, name, (0, None, f"{source}\n".splitlines(True), name))
                exec(compile(source, name, "exec"), self)

    def __getattr__(self, name):
        return self[name]

    def _exercise(self, *given, **named):
        assert named["unit"], "each exercise declares its unit"
        self.exercises.append(Exercise(*given, **named))

    def answers(self):
        return [each.answer for each in self.exercises]

    def times(self, cases):
        return [self.lesson.time(*case) for case in cases.values()]

    def text(self):
        pages = (getattr(each, "data", None) or str(each) for each in self.shown)
        return html.unescape(" ".join(page for page in pages if isinstance(page, str)))
