"""What Triton emits, on the tracer. `test_versions.py` runs this file on the oldest Triton too."""

import inspect
from dataclasses import asdict

import numpy as np
import pytest

import explorer as ex
from explorer.algorithms.triton_examples import TRITON_EXAMPLES, declaring
from explorer.ptx import loops

triton = pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
tl = triton.language
X = np.random.default_rng(0).integers(0, 8, (16, 64)).astype(np.float32)
SMALL_TILES = {
    "matmul": {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4, "num_stages": 3},
    "causal_attention": {"BLOCK_M": 64, "BLOCK_N": 32, "num_warps": 4, "num_stages": 2},
}


def example_trace(name, device):
    kernel = TRITON_EXAMPLES[name](False)
    return ex.trace(kernel, kernel.config(**SMALL_TILES.get(name, {})), device)


def line_of(function, words):
    lines, first = inspect.getsourcelines(function.fn)
    return first + next(index for index, line in enumerate(lines) if words in line)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def assert_clean(trace):
    assert (trace.stopped, trace.findings, trace.mismatch, trace.matches_reference) == (None, (), "", True)
    assert all(line.text for line in trace.lines)


@pytest.mark.parametrize("device", ["A100", "H100"])
@pytest.mark.parametrize("name", ["vector_add", "softmax", "layer_norm", "matmul", "causal_attention"])
def test_the_tutorials_kernels_give_the_right_output_and_no_finding(name, device):
    assert_clean(example_trace(name, device))


@pytest.mark.parametrize(
    ("name", "access", "mask"),
    [
        ("vector_add", "tl.load(x + offsets", ", mask=inside"),
        ("softmax", "tl.store(y + start + offsets, weights / tl.sum(weights, axis=0)", ", mask=inside"),
        ("matmul", "tl.load(b_tile", ", mask=depths[:, None] < remaining, other=0.0"),  # a pipelined cp.async
    ],
)
def test_a_missing_mask_is_out_of_bounds_on_its_line(name, access, mask, tmp_path, monkeypatch):
    text = (declaring.KERNELS / "triton" / f"{name}.py").read_text()
    (tmp_path / "triton").mkdir()
    (tmp_path / "triton" / f"{name}.py").write_text(text.replace(access + mask, access))
    monkeypatch.setattr(declaring, "KERNELS", tmp_path)
    lines = [each.line for each in example_trace(name, "H100").findings if each.kind == "out of bounds"]
    assert lines == [text[: text.index(access)].count("\n") + 1]


@triton.jit
def tile_operation(x, y, WHAT: tl.constexpr):
    places = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tile = tl.load(x + places, eviction_policy="evict_last")
    if WHAT == "scan":
        tile = tl.cumsum(tl.flip(tile, 1), 0)
    elif WHAT == "sort":
        tile = tl.gather(tl.sort(tile, 1), tile.to(tl.int32), 0)
    elif WHAT == "count":
        tile = tl.argmax(tile, 1)[:, None] + tl.histogram(tl.ravel(tile).to(tl.int32), 64)[None, :]
    elif WHAT == "turn":
        even, odd = tl.split(tl.reshape(tl.trans(tile), 16, 32, 2))
        tile = tl.reshape(tl.join(odd, even), 16, 64)
    else:
        tile = tile * tile + tile.to(tl.float8e5).to(tl.float32) - tl.max(tile) + tl.sin(tile)
    tl.store(y + places, tile, cache_modifier=".cs")


OPERATIONS = {
    "scan": lambda x: x[:, ::-1].cumsum(0),
    "sort": lambda x: np.take_along_axis(np.sort(x, 1), x.astype(int), 0),
    "count": lambda x: x.argmax(1)[:, None] + np.bincount(x.ravel().astype(int), minlength=64),
    "turn": lambda x: x.T.reshape(16, 32, 2)[..., ::-1].reshape(16, 64),
    "arithmetic": lambda x: x * x + x - x.max() + np.sin(x),
}


def operation_trace(what, device="H100"):
    arguments = {"x": X, "y": zeros(16, 64), "WHAT": what}
    kernel = ex.Kernel(tile_operation, arguments=arguments, grid=1, reference=OPERATIONS[what])
    return ex.trace(kernel, device=device)


@pytest.mark.parametrize(
    ("what", "device"),
    [("scan", "RTX 3090"), ("sort", "H100"), ("count", "RTX 4090"), ("turn", "A100"), ("arithmetic", "B200")],
)
def test_operations_on_tiles(what, device):
    assert_clean(operation_trace(what, device))


def test_the_standard_library_is_charged_to_the_line_that_calls_it():
    trace = operation_trace("count")
    shared = {(line.line, each.array) for line in trace.lines for each in line.accesses if each.is_shared}
    assert (line_of(tile_operation, "tl.argmax"), "shared memory") in shared
    assert [line.line for line in trace.lines if line.global_load_sectors] == [
        line_of(tile_operation, "tl.load")
    ]


@triton.jit
def double(x, y, STRIDE: tl.constexpr):
    offsets = tl.arange(0, 16)  # so that eight threads load each element
    values = tl.load(x + tl.program_id(0) * 16 + offsets)
    tl.store(x + tl.program_id(0) * 16 + offsets, values * 2)
    tl.store(y + tl.program_id(0) * STRIDE + offsets, values)


def test_threads_that_repeat_a_load_do_not_race_with_its_store():
    arguments = {"x": X, "y": zeros(16, 64), "STRIDE": 16}
    assert_clean(ex.trace(ex.Kernel(double, arguments=arguments, grid=64, reference=lambda x: {"x": 2 * x})))


@pytest.mark.parametrize("steps", [1, 1e7])
@pytest.mark.parametrize(("x", "races"), [(X, 1), (X * 0, 0)], ids=["different values", "one value"])
def test_programs_that_store_to_one_place_race_unless_they_agree(x, races, steps):
    kernel = ex.Kernel(double, arguments={"x": x, "y": zeros(16), "STRIDE": 0}, grid=64)
    found = [(each.kind, each.line) for each in ex.trace(kernel, steps=steps).findings]
    assert found == [("race", line_of(double, "tl.store(y"))] * races


@triton.jit
def reverse(x, y):
    offsets = tl.arange(0, 128)
    tl.store(y + offsets, tl.load(x + offsets))
    tl.store(x + offsets, tl.load(y + 127 - offsets))


def test_a_program_that_reads_back_its_stores_in_another_order_needs_a_barrier():
    kernel = ex.Kernel(reverse, arguments={"x": X[:2].copy(), "y": zeros(128)}, grid=1)
    assert [each.kind for each in ex.trace(kernel).findings] == ["race"]


@triton.jit
def locked_sum(x, total, lock):
    offsets = tl.arange(0, 64)
    row = tl.load(x + tl.program_id(0) * 64 + offsets)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + offsets, tl.load(total + offsets) + row)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_a_spin_lock_orders_programs():
    arguments = {"x": X, "total": zeros(64), "lock": zeros(1, dtype=np.int32)}
    kernel = ex.Kernel(locked_sum, arguments=arguments, grid=16, reference=lambda x: {"total": x.sum(0)})
    assert_clean(ex.trace(kernel))


@triton.jit
def read_back(x, lengths, y):
    tl.store(lengths + tl.program_id(0), tl.load(x).to(tl.int32) + 3)
    tl.debug_barrier()
    for index in range(tl.load(lengths + tl.program_id(0))):
        tl.store(y + tl.program_id(0) * 16 + index, 1.0)


def test_a_sample_works_out_the_values_that_come_back_to_steer_it():
    arguments = {"x": zeros(1), "lengths": zeros(999, dtype=np.int32), "y": zeros(999, 16)}
    trace = ex.trace(ex.Kernel(read_back, arguments=arguments, grid=999), steps=1)
    assert not trace.complete
    assert trace.totals.global_store_sectors == 999 * (1 + 3)


@triton.jit
def from_a_queue(y, counter):
    ticket = tl.atomic_add(counter, 1)
    while ticket < 500:
        tl.store(y + ticket, 1.0)
        ticket = tl.atomic_add(counter, 1)


def test_work_that_is_taken_from_a_counter_counts_once_in_a_sample():
    kernel = ex.Kernel(
        from_a_queue, arguments={"y": zeros(500), "counter": zeros(1, dtype=np.int32)}, grid=300
    )
    assert ex.trace(kernel, steps=1).totals.global_store_sectors == 500


@triton.jit
def uneven_product(a, b, c):
    """As under a causal mask, the programs' loops differ in length."""
    places = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    sums = tl.zeros((64, 64), tl.float32)
    for step in range(30 + 30 * (tl.program_id(0) % 2)):
        sums = tl.dot(tl.load(a + step * 4096 + places), tl.load(b + step * 4096 + places), sums)
    tl.store(c + tl.program_id(0) * 4096 + places, sums)


@pytest.mark.parametrize("device", ["A100", "H100"])
def test_pipelined_loops_of_unequal_length_are_skipped_and_counted_right(device):
    a = zeros(60, 64, 64, dtype=np.float16)
    kernel = ex.Kernel(uneven_product, arguments={"a": a, "b": a, "c": zeros(18, 64, 64)}, grid=18)
    sampled, whole = (ex.trace(kernel, device=device, steps=steps) for steps in (1, 1e8))
    assert whole.complete and sampled.skipped_rounds > 20 and not (sampled.is_rough or sampled.findings)
    assert asdict(sampled.totals) == pytest.approx(asdict(whole.totals), rel=0.03)


def test_tensor_memory_stops_the_trace_with_the_reason():
    stopped = example_trace("matmul", "B200").stopped
    assert "Blackwell's tensor memory" in stopped and "tcgen05" in stopped


@triton.jit
def one_long_program(y, short, long):
    places = tl.program_id(0) * 512 + tl.arange(0, 512)
    for _ in range(long if tl.program_id(0) == 0 else short):
        tl.store(y + places, tl.cumsum(tl.load(y + places) * 0 + 1) + tl.load(y + places))
        tl.debug_barrier()


def test_a_choice_between_two_arguments_is_no_stray_access():
    trace = ex.trace(
        ex.Kernel(one_long_program, arguments={"y": zeros(2, 512), "short": 2, "long": 3}, grid=2)
    )
    assert not trace.findings and trace.outputs["y"][:, 0].tolist() == [3, 2]


def test_rounds_that_only_one_program_skips_do_not_pass_for_a_whole_run(monkeypatch):
    monkeypatch.setattr(loops, "_LEAST_SAVED", 1)
    arguments = {"y": zeros(16, 512), "short": 5, "long": 9}
    trace = ex.trace(ex.Kernel(one_long_program, arguments=arguments, grid=16))
    assert trace.complete and trace.outputs["y"][:2, 0].tolist() == [9, 5]


@triton.jit
def relay(done, first):
    if tl.program_id(0) != first:
        while tl.atomic_add(done + tl.program_id(0) - 1, 0) == 0:
            pass
    tl.atomic_xchg(done + tl.program_id(0), 1)


def test_programs_that_wait_for_earlier_ones_are_sampled_from_the_start():
    kernel = ex.Kernel(relay, arguments={"done": zeros(4000, dtype=np.int32), "first": 0}, grid=4000)
    report = ex.analyze(kernel)
    assert not (report.trace.findings or report.trace.stopped or report.timing.is_bound)


def test_a_wait_that_never_ends_is_told_from_a_long_one():
    @triton.jit
    def locked(lock):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass

    (finding,) = ex.trace(ex.Kernel(locked, arguments={"lock": zeros(1, dtype=np.int32)}, grid=2)).findings
    assert "no thread will ever write" in finding.message
