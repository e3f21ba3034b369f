"""The teaching kernels, and the model of traces against their recorded times."""

import json
from dataclasses import asdict, replace

import pytest

import explorer as ex
from explorer import cli
from explorer.algorithms.teaching import TEACHING
from explorer.core.kernel_source import KernelSource
from explorer.locations import KERNELS
from explorer.prediction.calibration import FILE, TRACED, load_calibration, shipped_calibration
from explorer.runtime import switches
from explorer.runtime.worker import worker
from explorer.validation import teaching
from tests.validation.test_accuracy import H100, documented

FILES = {path.stem: path for path in (KERNELS / "teaching").glob("*.cu")}


@pytest.mark.parametrize("file", sorted(FILES))
def test_each_is_right_and_has_no_finding(file):
    kernel = next(make for name, make in TEACHING.items() if teaching.file_of(name) == file)(False)
    trace = ex.trace(kernel, device=H100, progress=False)
    assert trace.matches_reference and not trace.findings


@pytest.mark.release
def test_each_was_timed_as_it_is_now():
    recorded = {(entry["kernel"], entry["code"]) for entry in teaching.load()[0]}
    texts = {name: FILES[teaching.file_of(name)].read_text(encoding="utf-8") for name in TEACHING}
    assert recorded == {(name, KernelSource("", "", text=text).version) for name, text in texts.items()}
    assert set(FILES) > teaching.CUDA.held_out


@pytest.mark.release
def test_the_stored_work_is_what_a_trace_gives_and_a_changed_launch_is_dropped():
    entries, device, _ = teaching.load()
    chosen = [each for each in entries if each["kernel"] in ("split_fields_32", "scatter_20")]
    renewed = list(teaching.with_work(teaching.CUDA, [*chosen, chosen[-1] | {"grid": [1, 1, 1]}], device))
    for old, new in zip(chosen, renewed, strict=True):
        was, now = (each["work"] | {"busiest_pipe": 0} for each in (old, new))
        assert now == pytest.approx(was, rel=0.1, abs=0.1), "Run `tile-explorer record --teaching`."


def test_the_error_on_kernels_left_out_of_the_fit_is_what_the_manual_says(capsys):
    assert cli.main(["accuracy", "--traced", "--json"]) == 0
    for row, title in zip(json.loads(capsys.readouterr().out), ("Kernel", "Triton"), strict=True):
        assert row["median_error"] < 0.2 and row["p90_error"] < 0.5
        figures = row["median_error"], row["p90_error"], row["pick"], row["shortlist"]
        assert figures == documented(title)
    slow = replace(shipped_calibration().constants[TRACED], launch_microseconds=500)
    assert teaching.held_out_accuracy(teaching.CUDA, slow).median_error > 1


def test_a_calibration_of_version_1_opens(tmp_path):
    content = json.loads(FILE.read_text(encoding="utf-8"))
    first_eleven = dict(list(asdict(shipped_calibration().constants["conv_imma.cu"]).items())[:11])
    path = tmp_path / "calibration.json"
    path.write_text(json.dumps(content | {"version": 1, "constants": {"conv_imma.cu": first_eleven}}))
    assert first_eleven.items() <= asdict(load_calibration(path).constants["conv_imma.cu"]).items()


def test_the_command_checks_times_and_traces_and_one_failure_loses_nothing_else(
    monkeypatch, tmp_path, capsys
):
    def saxpy(large):
        kernel = TEACHING["saxpy"](False)
        wrong = FILES["saxpy"].read_text(encoding="utf-8").replace("+= a *", "+= a * WIDTH *")
        return kernel.changed(source=wrong, knobs={"WIDTH": [4, 1], "THREADS": [256]})

    monkeypatch.setattr(teaching, "CUDA", replace(teaching.CUDA, kernels={"saxpy": saxpy}))
    monkeypatch.setenv(switches.STAND_IN, "tests.runtime.stand_in")
    try:
        assert cli.main(["record", "--teaching", "--output", str(tmp_path / "times.jsonl")]) == 1
    finally:
        worker().stop()
    (entry,), *_ = teaching.load(tmp_path / "times.jsonl")
    assert entry["config"]["WIDTH"] == 1 and entry["work"]["dram_bytes"] == 3 * 4 * 2**12
    assert "'WIDTH': 4" in capsys.readouterr().err
