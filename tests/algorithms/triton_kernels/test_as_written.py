"""Launch code as Triton's users write it."""

import inspect
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from importlib import import_module
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest

import explorer as ex
from explorer.analysis.analyze import outline

triton = pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
tl = triton.language
from tests.widgets.triton_kernels import scale, scaling  # noqa: E402

X = np.arange(1000, dtype=np.float32)


def test_an_enum_and_a_wrapped_constexpr_are_knobs():
    class Factor(IntEnum):  # no other process can import it, as with one of a notebook's
        TWICE = 2

    kernel = scaling(BLOCK=[tl.constexpr(256)], FACTOR=list(Factor))
    assert ex.trace(kernel).matches_reference
    assert ex.as_triton(kernel.config()) == 'triton.Config({"BLOCK": 256, "FACTOR": Factor.TWICE})'


def test_a_heuristic_may_ask_where_a_tensor_is():
    rule = {"BLOCK": lambda given: 256 if given["x"].is_cuda and given["x"].device.type == "cuda" else 8}
    kernel = scaling(function=triton.heuristics(rule)(scale))
    assert outline(kernel, None, "A100").plan.main_stage.grid == (4, 1, 1)


def test_one_array_given_twice_is_said_to_be_copied():
    apart = scaling(BLOCK=[256])
    twice = apart.changed(arguments={"x": X, "y": X[:], "n": X.size}).changed(name="in place")
    assert outline(apart, None, "A100").plan.notes == ()
    assert "x, y. Each has its own copy" in outline(twice, None, "A100").plan.notes[0]


@triton.jit
def biased(x, bias, y, HAS_BIAS: tl.constexpr):
    tl.store(y, tl.load(x) + (tl.load(bias) if HAS_BIAS else 0))


def test_an_empty_tensor_is_a_null_pointer():
    arguments = {"x": X[3:4], "bias": X[:0], "y": X[:1]}
    kernel = ex.Kernel(biased, knobs={"HAS_BIAS": [0, 1]}, arguments=arguments, grid=1, reference=lambda x: x)
    unused, used = (ex.trace(kernel, kernel.config(HAS_BIAS=each)) for each in (0, 1))
    assert unused.matches_reference and not unused.findings
    assert "null" in used.findings[0].message


def test_an_argument_that_the_autotuner_sets_is_refused():
    kernel = scaling(triton.Config({"BLOCK": 128}))
    with pytest.raises(ex.ExplorerError, match="num_warps is in both arguments and the autotuner's configs"):
        kernel.changed(arguments={"x": X, "y": X, "n": X.size, "num_warps": 8})


def test_threads_can_restore_one_function_at_once(monkeypatch):
    content, read = scaling(BLOCK=[256])._launch.function.snapshot.content, inspect.getsourcelines
    together, delays = threading.Barrier(2), iter([0.02, 0.06])

    def restored(_):
        together.wait()
        return cloudpickle.loads(content).src

    monkeypatch.delitem(sys.modules, scale.fn.__module__)  # as in an executor's process
    monkeypatch.setattr(inspect, "getsourcelines", lambda each: time.sleep(next(delays, 0)) or read(each))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(restored, range(2))) == [scale.src] * 2


class Launcher(triton.KernelInterface):
    def __init__(self, fn, **own):
        vars(self).update(own, fn=fn)


def test_a_librarys_own_launcher_is_looked_through():
    configs = [triton.Config({"BLOCK": size}) for size in (128, 256)]
    launchers = [SimpleNamespace(config=each) for each in configs]
    for function in (
        Launcher(triton.autotune(configs, key=[])(scale)),
        Launcher(scale, configs=configs, launchers=[]),
        Launcher(scale, configs=None, launchers=launchers),
    ):
        kernel = scaling(function=function)
        assert outline(kernel, kernel.config(BLOCK=256), "A100").plan.main_stage.grid == (4, 1, 1)


def test_pruning_sees_the_heuristics_above_it_and_they_can_read_a_tensor():
    def prune(configs, _, FACTOR, **others):
        return [each for each in configs if each.kwargs["BLOCK"] > 100 * FACTOR]

    configs = [triton.Config({"BLOCK": size}) for size in (128, 256)]
    tuned = triton.autotune(configs, key=[], prune_configs_by={"early_config_prune": prune})(scale)
    rule = {"FACTOR": lambda given: int(given["x"][2] + given["x"].min())}
    assert outline(scaling(function=triton.heuristics(rule)(tuned)), None, "A100").config.BLOCK == 256


def test_a_reinterpreted_tensor_a_tensor_in_the_grid_and_extern_libs():
    bits = X.view(np.int32).view(type("Bits", (np.ndarray,), {"data_ptr": None, "device": None}))
    arguments = {"x": triton.reinterpret(bits, tl.float32), "y": 0 * X, "n": X.size, "extern_libs": {}}
    kernel = ex.Kernel(scale, arguments=arguments | {"BLOCK": 256}, grid=(np.array(4),))
    assert np.array_equal(ex.trace(kernel).outputs["y"], 2 * X)


def test_a_plain_function_goes_along_without_its_module(tmp_path, monkeypatch):
    (tmp_path / "widening.py").write_text(
        "import triton, triton.language as tl\n"
        "@tl.constexpr\ndef doubled(size): return 2 * size\n"
        "@triton.jit\ndef fill(y): tl.store(y + tl.arange(0, doubled(2)), 1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    kernel = ex.Kernel(import_module("widening").fill, arguments={"y": np.zeros(4, np.int32)}, grid=1)
    (tmp_path / "widening.py").write_text("raise ImportError")
    del sys.modules["widening"]
    assert ex.trace(kernel).outputs["y"].all()


def test_a_throughput_of_bytes_that_are_never_touched_says_so():
    dense = scaling(BLOCK=[256])
    sparse = dense.changed(arguments={"x": np.tile(X, 9), "y": X, "n": X.size}, reference=lambda x: 2 * X)
    (note,) = ex.analyze(sparse, device="A100").plan.notes
    assert "counts every array whole, 39.1 KiB" in note
    for kernel in (dense, sparse.changed(bytes_moved=8000)):
        assert ex.analyze(kernel, device="A100").plan.notes == ()
