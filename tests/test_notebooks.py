"""Every notebook runs from top to bottom: with and without NVRTC, and on a GPU."""

import itertools
import json
import re
import sys
from contextlib import suppress
from unittest.mock import Mock

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from nbclient import NotebookClient

from explorer.errors import CompileError
from explorer.locations import NOTEBOOKS, PACKAGE
from explorer.recorded.ptx import stored_ptx
from explorer.runtime import switches
from explorer.validation.examples import lesson_kernels
from tests.course.first.support import LESSONS

PATHS = sorted(NOTEBOOKS.glob("*.ipynb"))
TRITON = NOTEBOOKS / "14-a-triton-matmul.ipynb"
NVRTC_PATHS = [path for path in PATHS if path != TRITON]
TRACING = NOTEBOOKS / "11-your-own-kernel.ipynb"
# Waits for what runs in the background, then prints each dashboard's state and each exercise's answer.
LAST_CELL = """
import json, ipywidgets
from explorer.widgets.dashboard import Dashboard
from explorer.widgets.lesson import Exercise
from explorer.widgets.network import NetworkView

shown = list(ipywidgets.widget._instances.values())
assert all(each.wait().report for each in shown if isinstance(each, NetworkView))
boards = [each.wait() for each in shown if isinstance(each, Dashboard)]
sources = [each.error or each.report.timing.source for each in boards]
print(json.dumps([sources, [each.answer for each in shown if isinstance(each, Exercise)]]))
"""


def has_fresh_ptx():
    with suppress(CompileError):
        return bool(stored_ptx(next(iter(lesson_kernels())), "sm_90"))
    return False


def run(path, monkeypatch, *switched_on, edits=()):
    """The sources of the dashboards' times, the exercises' answers, and all that was shown."""
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(PACKAGE.parent), prepend=":")
        for name in switched_on:
            patch.setenv(name, "1")
        notebook = nbformat.read(path, as_version=4)
        for cell, (old, new) in itertools.product(notebook.cells, edits):
            cell.source = cell.source.replace(old, new)
        notebook.cells.append(nbformat.v4.new_code_cell(LAST_CELL))
        NotebookClient(notebook, timeout=600, store_widget_state=False).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [each.text for each in outputs if each.get("name") == "stderr" and "Traceback" in each.text] == []
    return *json.loads(notebook.cells[-1].outputs[-1].text), json.dumps(outputs)


@pytest.mark.parametrize("path", NVRTC_PATHS, ids=lambda path: path.stem)
def test_it_runs_with_no_gpu_and_gives_the_same_answers_with_no_compiler(path, monkeypatch):
    sources, answers, _ = run(path, monkeypatch, switches.NO_GPU)
    code = [cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert len(sources) == "".join(code).count("ex.explore(")
    assert set(sources) <= {"recorded", "predicted"}
    if path != TRACING or has_fresh_ptx():  # which a test marked `release` demands
        assert run(path, monkeypatch, switches.NO_GPU, switches.NO_NVRTC)[:2] == (sources, answers)
    assert len(answers) >= 2 or not path.name[0].isdigit()


def test_lesson_11_gives_a_time_lines_and_findings_once_its_kernel_is_broken(monkeypatch):
    edits = [("  __syncthreads();\n", ""), ("[16, 32, 64]", "[32]"), ("[4, 8, 32]", "[8]")]
    sources, _, shown = run(NOTEBOOKS / "11-your-own-kernel.ipynb", monkeypatch, switches.NO_GPU, edits=edits)
    assert sources == ["predicted"]
    assert "Race: Line 9" in shown and "Wavefronts" in shown


def test_lesson_14_shows_a_refusal_a_spill_and_a_list_for_two_gpus(monkeypatch):
    pytest.importorskip("triton")
    (refusal,), answers, shown = run(TRITON, monkeypatch, switches.NO_GPU, switches.NO_NVRTC)
    # Three steps of 48 KiB, as the prediction has it from a matmul other than the reader's.
    assert "147,456" in refusal and "101,376" in refusal and "num_stages = 3" in refusal
    assert answers == [48, 256, 1]
    assert re.search(r"num_warps=4, num_stages=3</t.*?255, compiled</td><td[^>]*>[\d.]+ KiB", shown)
    assert all(f"# No. {rank} on {gpu}" in shown for rank in (1, 2) for gpu in ("RTX 4090", "A100"))
    first, second = map(float, re.findall(r"on RTX 4090: ([\d.]+) ", shown))
    assert second < 1.05 * first  # "too close to call"


def test_lesson_14_keeps_its_answers_once_its_kernel_does_not_compile(monkeypatch):
    pytest.importorskip("triton")
    edits = [("depths = tl.arange(0, BLOCK_K)", "depths = tl.arange(0, 48)")]
    (error,), answers, shown = run(TRITON, monkeypatch, switches.NO_GPU, edits=edits)
    assert "line 18" in error and answers == [48, 256, 1] and "No config can be listed" in shown


def test_lesson_14_says_so_once_a_knob_is_gone(monkeypatch):
    pytest.importorskip("triton")
    edits = [("BLOCK_K: tl.constexpr", "DEPTH: tl.constexpr")]
    sources, answers, shown = run(TRITON, monkeypatch, switches.NO_GPU, edits=edits)
    assert sources == [] and answers == [48, 256, 1] and "matmul has no knob" in shown


def test_the_start_page_leads_to_every_lesson_and_each_lesson_to_the_next():
    def links(path):
        prose = " ".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
        return [path.parent / target for target in re.findall(r"\]\(([^)#]+)\)", prose)]

    assert set(links(NOTEBOOKS / "start.ipynb")) == set(NOTEBOOKS.glob("[01]*.ipynb")) | set(LESSONS)
    numbered = [path for path in PATHS if path.name[0].isdigit()]
    assert [links(path)[-1] for path in numbered[:-1]] == numbered[1:]


def test_lesson_14_says_how_to_get_triton(monkeypatch):
    edits = [("import explorer as ex", "sys.modules['triton'] = None\nimport explorer as ex")]
    sources, answers, shown = run(TRITON, monkeypatch, switches.NO_GPU, edits=edits)
    assert sources == answers == [] and "pip install 'triton" in shown


@pytest.mark.release
@pytest.mark.parametrize("path", NVRTC_PATHS, ids=lambda path: path.stem)
def test_its_times_are_recorded(path, monkeypatch):
    sources, _, shown = run(path, monkeypatch, switches.NO_GPU)
    assert set(sources) <= {"recorded"} and "earlier" not in shown


@pytest.mark.gpu
@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_it_shows_measured_times_on_a_gpu(path, monkeypatch):
    if path == TRITON:
        pytest.importorskip("triton")
    sources, _, shown = run(path, monkeypatch)
    assert set(sources) <= {"recorded", "measured"} or path == TRITON  # which opens on a refusal
    assert ", measured" in shown if path.name[0].isdigit() else sources == ["measured"]


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_it_is_stored_clean_and_can_set_up_colab(path):
    notebook = nbformat.read(path, as_version=4)
    assert "widgets" not in notebook.metadata
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert path.stem == "app" or notebook.cells[1].source == set_up_cell()


def set_up_cell():
    return nbformat.read(NOTEBOOKS / "start.ipynb", as_version=4).cells[1].source


@pytest.mark.parametrize(
    ("has_nvrtc", "has_gpu", "wanted"),
    [(True, True, ["[onnx]"]), (False, False, ["[onnx,nvrtc]"]), (False, True, ["nvrtc-cu12", "[onnx]"])],
)
def test_on_colab_nvrtc_is_installed_only_where_there_is_none(has_nvrtc, has_gpu, wanted, monkeypatch):
    colab, shell, installs = Mock(), Mock(), []
    names = {"get_ipython": lambda: shell, "input": lambda _: "address"}
    shell.run_line_magic = lambda _, line: installs.append(line.format(**names))
    code = TransformerManager().transform_cell(set_up_cell())
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "google.colab", colab)
        patch.setattr("importlib.util.find_spec", lambda _: None)
        patch.setattr("shutil.which", lambda _: has_gpu)
        patch.setattr("subprocess.run", Mock(return_value=Mock(returncode=int(not has_nvrtc))))
        exec(code, names)
    colab.output.enable_custom_widget_manager.assert_called_once()
    assert all(part in line for part, line in zip(wanted, installs, strict=True))
