"""The two tile lessons whose kernel the reader edits: what they claim, and what comes of an edit."""

import re

import pytest

import explorer as ex
from explorer.ptx import launch
from explorer.runtime import disassembly
from explorer.validation.examples import lesson_kernels
from tests.worked_lesson import Worked

SMALLER = [("(4096, 4096)", "(128, 128)"), ("[16, 32, 64]", "[32]"), ("[4, 8, 32]", "[8]")]
FIRST_LOOP = "j += ROWS)\n    if (column < n && row + j < n) tile"


def test_11_the_illegal_combinations_are_those_of_the_sweep(monkeypatch, tmp_path):
    it = Worked(11, monkeypatch, SMALLER)
    assert it.answers() == [64 * 65 * 4, 18 - len(list(lesson_kernels())), 16 / 2]
    assert "32-way reads" in it.text() and "with 25-way" in it.text() and "matches the reference" in it.text()
    assert not it.lesson.report(it.original, it.without).trace.complete
    it.results.best.export(tmp_path)
    assert {".cu", ".py"} <= {path.suffix for path in tmp_path.rglob("*")}


def test_11_a_lost_bound_shows_only_at_the_awkward_size_and_a_read_by_rows_spoils_the_output(monkeypatch):
    def traces(*edit):
        it = Worked(11, monkeypatch, [*SMALLER, edit], has_folded_cells=False)
        return it.awkward_trace(), ex.trace(it.kernel, it.kernel.config(**it.plain), it.lesson.device)

    awkward, even = traces(FIRST_LOOP, FIRST_LOOP.replace(" && row + j < n", ""))
    assert "Out of bounds: Line 6" in str(awkward) and not even.findings
    awkward, _ = traces("= tile[threadIdx.x][threadIdx.y + j]", "= tile[threadIdx.y + j][threadIdx.x]")
    assert "output is wrong" in str(awkward) and "-way" not in str(awkward)
    assert [finding.kind for finding in awkward.findings] == ["uninitialised"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("  __syncthreads();\n", "", "Race: Line 9"),
        ("TILE + PAD];", "TILE + 2 * PAD];", "2-way reads"),
        ("__syncthreads();", "__syncthreads()", 'expected a ";"'),
        ("void transpose", "void flip", "flip"),
        ("%%kernel source", "%%kernel mine", "name 'source' is not defined"),
        (FIRST_LOOP, FIRST_LOOP.replace("ROWS", "0"), "A loop does not end"),
        (', "PAD": [0, 1]', "", "must be one of TILE, ROWS"),
        ("int n) {", "int n, int m) {", "takes (x, y, n, m)"),
        ("np.zeros_like", "np.zero_like", "AttributeError: module 'numpy' has no attribute 'zero_like'"),
    ],
    ids=["race", "wide", "syntax", "renamed", "cell", "endless", "knob", "parameter", "python"],
)
def test_11_an_edit_ends_in_words(old, new, said, monkeypatch):
    monkeypatch.setattr(launch, "SAMPLE_STEPS", 2e5)
    assert said in Worked(11, monkeypatch, [*SMALLER, (old, new)], has_folded_cells=False).text()


def test_14_triton_keeps_a_step_fewer_than_its_stages_and_a_ragged_size_goes_out_of_bounds(monkeypatch):
    pytest.importorskip("triton")
    edits = [("n = 2048", "n = 208"), ('"RTX 4090", "A100"', '"RTX 4090",')]
    it = Worked(14, monkeypatch, edits, has_folded_cells=False)
    assert "No config can be listed" in it.text()
    report = it.lesson.report(it.kernel, it.kernel.config(**it.points[1]))
    assert report.resources.shared_bytes == (3 - 1) * (128 + 256) * 64 * 2
    assert "Out of bounds" in str(report.trace)
    ttgir = disassembly.ttgir(report.plan.main_stage.kernel, "sm_89")
    assert re.search(r"local_alloc.*?<(\d+)x128x64", ttgir)[1] == "2"
