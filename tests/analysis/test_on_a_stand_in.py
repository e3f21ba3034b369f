"""What needs a GPU, run over the stand-in. Its times are made up, so only their handling is tested."""

import json

import numpy as np
import pytest

import explorer as ex
from explorer import cli
from explorer.algorithms.conv.layers import layer
from explorer.algorithms.elementwise import shapes
from explorer.core.preset import Preset
from explorer.errors import WrongResultError
from explorer.recorded import recordings
from explorer.recorded.gpus import gpu_name
from explorer.runtime import switches
from explorer.runtime.worker import worker
from explorer.validation import examples, record
from explorer.widgets.session.scheduler import Priority
from tests.algorithms.user.transpose import SOURCE, transpose
from tests.runtime.stand_in import made_up_ceilings

CONV = layer(8, 16, 3, 16, 3)


@pytest.fixture(scope="module", autouse=True)
def stand_in():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(switches.STAND_IN, "tests.runtime.stand_in")
        yield
        worker().stop()


def test_measure_checks_and_then_times():
    report = ex.measure(CONV.changed(layout="NHWC"))
    assert report.timing.source == "measured" and report.timing.checked and report.timing.predicted
    assert {stage.timing.source for stage in report.stages} == {"measured"}


def test_a_triton_kernel_is_measured_in_the_dashboard_and_in_a_sweep():
    kernel = pytest.importorskip("tests.widgets.triton_kernels").scaling(BLOCK=[128, 1024])
    dashboard = ex.explore(kernel).wait()
    assert dashboard.report.timing.source == "measured" and dashboard.report.timing.checked
    dashboard.session.scheduler.wait(dashboard.session, Priority.AHEAD)
    assert [stop.report.timing.source for stop in dashboard.session.state.scan.stops] == ["measured"] * 2
    dashboard.close()
    assert ex.as_triton(ex.sweep(kernel)).count(", measured") == 2


def test_a_users_kernel_is_checked_unless_it_has_no_reference():
    assert ex.measure(transpose()).timing.checked
    unchecked = ex.measure(transpose(reference=None))
    assert not unchecked.timing.checked and "unchecked" in repr(unchecked)
    with pytest.raises(WrongResultError, match="gets no time"):
        ex.measure(transpose(source=SOURCE.replace("= tile[", "= -tile[")))


def test_bfloat16_is_compared_on_the_gpu_and_explained_on_the_host():
    def copying(expected):
        source = "__global__ void copy(const __nv_bfloat16* x, __nv_bfloat16* y) { y[threadIdx.x] = x[threadIdx.x]; }"
        arguments = {"x": np.full(32, 1.5, "bfloat16"), "y": np.zeros(32, "bfloat16")}
        return ex.Kernel(
            f"struct __nv_bfloat16 {{ short bits; }};\n{source}",
            arguments=arguments,
            grid=1,
            block=32,
            reference=lambda: np.float32([1.5] * 31 + [expected]),
        )

    assert ex.measure(copying(1.5)).timing.checked
    with pytest.raises(WrongResultError, match=r"1 of the 32 .* at \(31,\), is 1.5 and should be 2"):
        ex.measure(copying(2))


def test_inputs_that_a_kernel_overwrites_are_restored():
    source = "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }"
    kernel = ex.Kernel(
        source, arguments={"x": np.ones(32, np.float32)}, grid=1, block=32, reference=lambda x: 2 * x
    )
    assert ex.measure(kernel).timing.checked and ex.measure(kernel).timing.checked


def test_run_gives_the_output_of_the_users_arrays():
    a, b = np.arange(12, dtype=np.float32).reshape(3, 4), np.ones((4, 5), np.float32)
    assert np.array_equal(ex.run(ex.Gemm(m=3, n=5, k=4), a, b=b), a @ b)
    assert np.array_equal(ex.run(ex.Elementwise("sub", [a.T, b[:, :1]]), a.T, b[:, :1]), a.T - 1)
    assert np.array_equal(ex.run(transpose(4), x=a.T @ a + b[0, :4] * a[0]), (a.T @ a + a[0]).T)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.ones((3, 4))}, r"also needs b \(float32, \(4, 5\)\)"),
        ({"a": np.ones((3, 4)), "b": np.ones((4, 5))}, "a must be float32 .* but is float64"),
        ({"z": 1}, "'z' is not an input"),
    ],
)
def test_run_refuses_the_wrong_arrays(arrays, message):
    with pytest.raises(ex.ExplorerError, match=message):
        ex.run(ex.Gemm(m=3, n=5, k=4), **arrays)


def test_bench_prints_a_list_of_results(monkeypatch, capsys):
    monkeypatch.setattr(shapes, "TRANSPOSED_ADD", ex.Elementwise("add", [(32, 32), ((32, 32), "transposed")]))
    monkeypatch.setattr(shapes, "CONTIGUOUS_ADD", ex.Elementwise("add", [(32, 32), (32, 32)]))
    assert cli.main(["bench", "elementwise", "--json", "--search", "2"]) == 0
    printed = capsys.readouterr()
    rows = json.loads(printed.out)
    assert [(row["suite"], row["case"]) for row in rows] == [
        ("elementwise", "transposed"),
        ("elementwise", "contiguous"),
    ]
    assert all(row["ours_us"] <= row["automatic_us"] and "peer_us" in row and row["config"] for row in rows)
    assert "geometric mean" in printed.err


def test_a_recording_can_be_handed_to_someone_with_no_gpu(monkeypatch, tmp_path):
    problem, path = ex.Elementwise("add", [(32, 32), (32, 32)]), tmp_path / "class.jsonl.gz"
    monkeypatch.setattr(examples, "PRESETS", (Preset("small", problem, ex.StagedElementwise()),))
    monkeypatch.setattr(record, "measure_ceilings", made_up_ceilings)
    assert cli.main(["record", "--small", "--part", "presets", "--output", str(path)]) == 0
    measured = ex.measure(problem)
    monkeypatch.setenv(switches.NO_GPU, "1")
    monkeypatch.setenv(recordings.VARIABLE, str(path))
    timing = ex.analyze(problem, device=gpu_name(measured.device)).timing
    assert timing.source == "recorded" and timing.microseconds == pytest.approx(
        measured.timing.microseconds, 1e-3
    )
