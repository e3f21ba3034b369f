"""A user's kernel with no GPU: its Work, its time, its bound and what is said of it."""

from itertools import permutations

import numpy as np
import pytest

import explorer as ex
from explorer.algorithms.teaching import TEACHING
from explorer.analysis.analyze import outline, predict, with_trace
from explorer.explanations.explain import what_changed, what_limits
from explorer.hardware.catalog import find_device
from explorer.tuning.search import fastest, search
from tests.algorithms.user.transpose import SOURCE, transpose, untraceable
from tests.explanations.claims import assert_change_is_true, assert_limit_is_true

H100 = find_device("H100")


def gather(table, index):
    return ex.Kernel(
        """__global__ void gather(const float* table, const int* index, float* y) {
             int i = blockIdx.x * 256 + threadIdx.x;
             y[i] = table[index[i]];
           }""",
        arguments={"table": table, "index": index.astype(np.int32), "y": np.zeros(len(index), np.float32)},
        grid=len(index) // 256,
        block=256,
    )


def work_of(kernel, **knobs):
    return ex.analyze(kernel, kernel.config(**knobs), H100).plan.main_stage.work


@pytest.fixture(scope="module")
def turning():
    return transpose(2048)


def test_a_sample_counts_each_byte_once_and_each_bank_conflict(turning):
    plain, padded = (work_of(turning, TILE=32, ROWS=8, PAD=pad) for pad in (0, 1))
    requests = 2048**2 / 32
    assert [plain.dram_bytes, plain.l2_bytes] == pytest.approx([2 * 4 * 2048**2] * 2)
    assert (plain.shared_wavefronts, padded.shared_wavefronts) == pytest.approx((35 * requests, 4 * requests))
    assert plain.barriers == pytest.approx(1) and not plain.scattered_stores


def test_only_the_part_of_a_table_that_is_read_crosses_dram():
    n, table = 2**20, np.zeros(2**23, np.float32)
    index = np.random.default_rng(0).integers(2**16, size=n)
    assert work_of(gather(table, index)).dram_bytes == pytest.approx(8 * n + 4 * 2**16, rel=0.05)


def test_a_bound_counts_what_was_stated_and_not_the_arrays_sizes(turning):
    def bound(kernel):
        timing = predict(outline(kernel, None, H100)).timing
        assert timing.is_bound
        return timing.microseconds

    assert bound(gather(np.zeros(2**23, np.float32), np.arange(256))) < 1
    assert bound(transpose(bytes_moved=3352e6)) == pytest.approx(1000)
    assert bound(transpose(operations=H100.peak("fp32") / 1000)) == pytest.approx(1000)


def test_an_instruction_that_the_tracer_lacks_is_named_with_its_line():
    report = ex.analyze(untraceable(), device=H100)
    assert report.timing.is_bound and "`sust.b.1d.b32.trap`, on line 8" in report.missing["trace"]
    assert "unchecked" in repr(report)


def test_an_output_is_unchecked_until_it_was_compared(turning):
    small = transpose()
    assert "unchecked" in repr(predict(outline(small, None, H100)))
    assert "unchecked" not in repr(ex.analyze(small, device=H100))
    text = " ".join(repr(ex.analyze(turning, turning.config(TILE=32, ROWS=8, PAD=0), H100)).split())
    assert "from a sample" in text and "unchecked" in text


def test_a_wrong_output_comes_first_and_is_never_the_best():
    kernel = transpose(source=SOURCE.replace("= tile[threadIdx.x]", "= PAD + tile[threadIdx.x]"))
    assert (
        repr(ex.analyze(kernel, kernel.config(PAD=1), H100)).split("\n")[2].startswith("The output is wrong")
    )
    results = ex.sweep(kernel, space={"PAD": [0, 1]}, device=H100, progress=False)
    assert {row.parameters["PAD"]: row.status for row in results.rows} == {0: "ok", 1: "failed"}


def test_a_config_that_races_is_not_the_best_though_it_is_faster():
    kernel = transpose(source=SOURCE.replace("__syncthreads();", "if (!PAD) __syncthreads();"))
    results = ex.sweep(kernel, space={"PAD": [0, 1]}, device=H100, progress=False)
    racing = next(row for row in results.rows if row.parameters["PAD"])
    assert "no barrier" in racing.fault and racing.microseconds < results.best.timing.microseconds
    assert results.best.timing.microseconds == pytest.approx(results.best_row.microseconds)
    assert results.best.config.PAD == 0 and "passing over 1 with a fault" in repr(results)


def test_progress_may_stop_a_trace_and_a_finished_one_is_kept():
    def stop(share):
        raise KeyboardInterrupt

    compiled = predict(outline(transpose(name="not yet traced"), None, H100))
    assert compiled.trace is None
    with pytest.raises(KeyboardInterrupt):
        with_trace(compiled, stop)
    assert with_trace(compiled).trace is with_trace(compiled, stop).trace


def test_the_sentences_name_the_line(turning):
    plain, padded = (ex.analyze(turning, turning.config(TILE=32, ROWS=8, PAD=pad), H100) for pad in (0, 1))
    assert "Line 11 reads `tile` with 32-way bank conflicts." in what_limits(plain)
    assert "Line 11 reads `tile` with no bank conflict (it was 32-way)." in what_changed(plain, padded)


def test_tune_climbs_to_a_config_that_it_did_not_start_with(turning):
    tried = [outcome for _, outcome in search(turning, turning.config(TILE=32, ROWS=8), H100, count=1)]
    assert [each.config.PAD for each in tried] == [0, 1] and fastest(tried).config.PAD == 1


@pytest.mark.parametrize(
    ("name", "configs"),
    [
        ("split_fields_32", [{"WRITE_IN_ORDER": 0}, {"WRITE_IN_ORDER": 1}]),
        ("column_sums", [{"ROWS": 1}, {"ROWS": 128}]),
        ("prefix_sums_128", [{"METHOD": 1}, {"METHOD": 2}]),
        ("histogram_8", [{"PRIVATE": 0}, {"PRIVATE": 1}]),
    ],
)
def test_every_sentence_is_true(name, configs):
    kernel = TEACHING[name](True)
    reports = [ex.analyze(kernel, kernel.config(**knobs), H100) for knobs in configs]
    for before, after in permutations(reports):
        assert_limit_is_true(what_limits(after), after)
        assert_change_is_true(what_changed(before, after), before, after)


def test_a_load_that_is_guarded_waits_no_more_often_than_one_that_is_clamped():
    def steps(element):
        source = f"""__global__ void stage(const float* x, float* y, int n) {{
            __shared__ float tile[4][256];
            for (int part = 0; part < 4; ++part) {{
              int i = (blockIdx.x * 4 + part) * 256 + threadIdx.x;
              tile[part][threadIdx.x] = {element};
            }}
            __syncthreads();
            y[blockIdx.x * 256 + threadIdx.x] = tile[threadIdx.x % 4][threadIdx.x / 4];
        }}"""
        x = np.ones(2**20, np.float32)
        arguments = {"x": x, "y": np.zeros(x.size // 4, np.float32), "n": x.size}
        return work_of(ex.Kernel(source, arguments=arguments, grid=x.size // 1024, block=256)).steps

    assert steps("i < n ? x[i] : 0") == pytest.approx(steps("x[min(i, n - 1)]"), rel=0.1)
