"""A Triton kernel in the dashboard."""

import html
import io
import json
import threading
import zipfile
from concurrent.futures import CancelledError

import pytest

import explorer as ex
from explorer.export.archive import export_archive
from explorer.runtime import compiler_process
from explorer.runtime.stopping import stop_if_unwanted
from explorer.tuning.comparison import compare, gpu_cases
from tests.widgets.test_lines import tab

pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
from tests.widgets.triton_kernels import CRAMPED, multiplying, scaling


def view(dashboard):
    return json.loads(dashboard.panel.view)


def test_what_does_not_fit_is_refused_and_one_click_fits(explore):
    dashboard = explore(multiplying(4, 3, 2), device=CRAMPED)
    assert "12,288" in dashboard.error and "10,000" in dashboard.error
    assert "Shared memory: –; not known" in dashboard.text
    dashboard._receive({"kind": "offer", "value": "Nearest that fits: num_stages = 3"})
    assert "Shared memory: 8 KiB; per block, of 9.77 KiB (compiled)" in dashboard.wait().text
    assert "8 KiB a block  [compiled]" in repr(dashboard.report)
    assert [offer["label"] for offer in view(dashboard)["suggestions"]] == ["num_stages 3 → 2"]
    assert view(dashboard)["python"] == "triton.Config({}, num_stages=3)"

    text = dashboard.set(num_stages=2).wait().text
    assert "num_stages asks for a pipeline of depth 2 instead of 3" in text
    assert text.count("from 8 KiB to 4 KiB") == 1
    drawn = {trace["name"]: trace for trace in tab(dashboard, "Cliffs").plot.figure["data"]}
    assert drawn["shared, per block, compiled"]["y"] == [0, 8, 4] and drawn["illegal"]["x"] == ["4"]


def test_nothing_is_offered_where_nothing_fits(explore):
    dashboard = explore(multiplying(4), device=CRAMPED)
    assert "12,288" in dashboard.error and view(dashboard)["refusal"]["offers"] == []


def test_tune_leaves_a_refusal_and_another_gpu_gets_what_fits(explore):
    dashboard = explore(multiplying(4, 3), device="A100")
    *_, (outcome,) = compare(gpu_cases(dashboard.report.problem, dashboard.report.config, [CRAMPED]))
    assert outcome.report.config.num_stages == 3 and "12,288" in outcome.remark
    assert dashboard.set(device=CRAMPED).wait().error
    assert dashboard.tune().wait().error is None and dashboard.report.config.num_stages == 3


def test_its_tabs_and_its_saved_state(explore, tmp_path):
    dashboard = explore(scaling(BLOCK=[128, 1024], num_stages=[3, 2]), device="A100")
    source = tab(dashboard, "Source")
    shown = {}
    for name in source.form.options:
        source.form.value = name
        shown[name] = html.unescape(source.code.value)
    assert "  15  def scale(" in shown["triton_kernels.py"] and "BLOCK = 128" in shown["constants"]
    assert "tt.func" in shown["TTGIR"] and ".entry scale" in shown["PTX"] and "STG" in shown["SASS"]
    lines = tab(dashboard, "Lines")
    assert lines.listing.line == 17 and lines.listing.html.count("data-line") == 3

    assert "the grid has one program instead of eight" in dashboard.set(BLOCK=1024).wait().text
    assert "pipelines only loads that feed tl.dot" in dashboard.set(num_stages=2).wait().text
    dashboard.pin().save(tmp_path / "state.json")
    dashboard.pin(False).set(BLOCK=128).wait().restore(tmp_path / "state.json").wait()
    assert dashboard.report.config.BLOCK == dashboard.session.state.pinned.config.BLOCK == 1024

    with pytest.raises(ex.ExplorerError, match="as_triton"):
        dashboard.report.export(tmp_path / "folder")
    names = {}
    exec(zipfile.ZipFile(io.BytesIO(export_archive(dashboard.report)[1])).read("config.py"), names)
    assert (names["config"].kwargs, names["config"].num_stages) == ({"BLOCK": 1024}, 2)


def test_a_newer_request_abandons_a_slow_compile(explore, monkeypatch):
    started, abandoned, usual = threading.Event(), threading.Event(), compiler_process.run

    def run(kernel, arch, **options):
        if arch != "sm_75":
            return usual(kernel, arch, **options)
        started.set()
        try:
            while not abandoned.wait(0.01):
                stop_if_unwanted()
        except CancelledError:
            abandoned.set()
            raise

    monkeypatch.setattr(compiler_process, "run", run)
    dashboard = explore(multiplying(3), device="A100").set(device="T4")
    try:
        assert started.wait(60)
        assert "Shared memory: 8 KiB; per block, of 163 KiB (compiled, out of date)" in dashboard.text
        assert dashboard.set(device="A100").wait(60).error is None and abandoned.wait(60)
    finally:
        abandoned.set()
