"""All that leans on Triton's internal interfaces. `test_versions.py` runs this file on the oldest Triton too."""

import importlib
import os
import subprocess
import sys
from collections import namedtuple

import cloudpickle
import numpy as np
import pytest

import explorer as ex
from explorer.analysis.analyze import outline
from explorer.core.arguments import Pointer, Scalar
from explorer.errors import CompileError, ExplorerError, IllegalConfigError
from explorer.runtime.compiler import compile_kernel

triton = pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
tl = triton.language
X = np.arange(1000, dtype=np.float32)
GAIN = tl.constexpr(3)


@triton.jit
def amplified(x):
    return GAIN * x


@triton.jit
def negated(x):
    return -x


@triton.jit
def apply(x_ptr, y_ptr, n, step, BLOCK: tl.constexpr, FUNCTION: tl.constexpr = amplified):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + places * step, places < n)
    tl.store(y_ptr + places, FUNCTION(x), places < n)


@triton.jit
def product(a, b, c, a_down, a_across, K, BM: tl.constexpr, BK: tl.constexpr):
    rows, depth = tl.arange(0, BM), tl.arange(0, BK)
    sums = tl.zeros((BM, BM), tl.float32)
    for k in range(0, K, BK):
        left = tl.load(a + rows[:, None] * a_down + (k + depth)[None, :] * a_across)
        sums = tl.dot(left, tl.load(b + (k + depth)[:, None] * BM + rows[None, :]), sums)
    tl.store(c + rows[:, None] * BM + rows[None, :], sums)


def applying(function=apply, **changes):
    given = {
        "knobs": {"BLOCK": [512, 100], "num_warps": [4, 3]},
        "arguments": {"x_ptr": X, "y_ptr": np.zeros_like(X), "n": len(X), "step": 1},
        "grid": lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),),
        "reference": lambda x_ptr: 3 * x_ptr,
    }
    return ex.Kernel(function, **given | changes)


def stage_of(kernel, **knobs):
    return outline(kernel, kernel.config(**knobs), "H100").plan.main_stage


def ptx_of(kernel):
    return compile_kernel(stage_of(kernel).kernel, "sm_90").listings["PTX"]


def line_of(words):
    with open(__file__, encoding="utf-8") as file:  # noqa: PTH123
        return next(number for number, line in enumerate(file, 1) if words in line)


def test_a_product_of_floats_counts_flops():
    halves = {"x_ptr": ex.Array(64, "float16"), "y_ptr": ex.Array(64), "n": 64, "step": 1}
    assert applying(arguments=halves, operations=1, pipe="mma").unit == "FLOP"


def test_it_is_compiled_traced_and_checked():
    report = ex.analyze(applying(), device="H100")
    assert report.resources.compiler == f"Triton {triton.__version__}" and report.resources.registers > 0
    assert report.trace.matches_reference and not report.trace.findings
    assert (report.plan.main_stage.grid, report.plan.main_stage.block) == ((2, 1, 1), (128, 1, 1))
    assert ex.trace(applying(reference=lambda x_ptr: x_ptr)).matches_reference is False


def test_arguments_are_specialised_as_the_launcher_does():
    arguments = {"x_ptr": ex.Array(1024), "y_ptr": ex.Array(1024), "n": 1024, "step": 1}
    aligned, odd = applying(arguments=arguments), applying()
    assert stage_of(aligned).call == (
        Pointer("x_ptr"),
        Pointer("y_ptr"),
        Scalar(1024),
    )  # 1 is a constant
    assert "ld.global.v4" in ptx_of(aligned) and "ld.global.v4" not in ptx_of(odd)
    wide = applying(arguments=arguments | {"step": np.int64(2**31)})
    assert stage_of(wide).call[3] == Scalar(2**31, "int64")
    held = applying(triton.jit(apply.fn, do_not_specialize=["step"]))
    assert stage_of(held).call[3] == Scalar(1)


def test_names_may_be_the_users_own_in_the_functions_order():
    kernel = applying(
        arguments={"x": X, "y": np.zeros_like(X), "size": len(X), "step": 1, "BLOCK": 512},
        knobs=None,
        grid=lambda size, BLOCK: size / BLOCK,
        reference=lambda x: 3 * x,
    )
    np.testing.assert_array_equal(ex.trace(kernel).outputs["y"], 3 * X)


def test_an_array_keeps_its_strides():
    every_other = np.arange(2000, dtype=np.float32)[::2]
    arguments = {"x_ptr": every_other, "y_ptr": np.zeros_like(X), "n": len(X), "step": 2}
    assert ex.trace(applying(arguments=arguments).changed(name="again")).matches_reference


def test_a_knob_may_be_a_function_and_the_kernel_can_be_pickled():
    kernel = applying(knobs={"BLOCK": [512], "FUNCTION": [amplified, negated]})
    copy = cloudpickle.loads(cloudpickle.dumps(kernel))
    assert copy.as_dict() == kernel.as_dict() == kernel.changed(tolerance=0.1).as_dict()
    np.testing.assert_array_equal(ex.trace(copy, copy.config(FUNCTION="negated")).outputs["y_ptr"], -X)


def test_tuples_none_and_closures():
    offset = tl.constexpr(5)

    @triton.jit
    def total(parts, bias, out: tl.pointer_type(tl.float32), scale: tl.float16, flag):
        places = tl.arange(0, 16)
        sums = tl.load(parts.left + places) + tl.load(parts.right + places) + offset
        if bias is not None:
            sums += tl.load(bias)
        if flag:
            tl.store(out + places, sums * scale)

    parts = namedtuple("Parts", "left right")(X[:16], X[16:32])
    arguments = {"parts": parts, "bias": None, "out": np.zeros(16, np.float32), "scale": 0.5, "flag": True}
    kernel = ex.Kernel(total, arguments=arguments, grid=1, reference=lambda parts: (sum(parts) + 5) / 2)
    assert ex.trace(kernel).matches_reference


def test_an_edited_helper_in_another_module_is_another_kernel(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for gain in (2, 30):
        (tmp_path / "gains.py").write_text(f"import triton\n@triton.jit\ndef of(x):\n    return {gain} * x\n")
        monkeypatch.delitem(sys.modules, "gains", raising=False)
        gains = importlib.import_module("gains")

        @triton.jit
        def scale(x):
            tl.store(x, gains.of(tl.load(x)))  # noqa: B023

        assert ex.trace(ex.Kernel(scale, arguments={"x": X[1:2]}, grid=1)).outputs["x"] == [gain]


def test_one_gpus_code_does_not_depend_on_which_was_compiled_for_before(tmp_path, monkeypatch):
    @triton.jit
    def narrowed(x):
        return x.to(tl.float8e5).to(tl.float32)

    monkeypatch.setenv("TILE_EXPLORER_CACHE", str(tmp_path))
    kernel = stage_of(applying(knobs={"BLOCK": [512], "FUNCTION": [narrowed]})).kernel
    texts = [compile_kernel(kernel, arch).listings["PTX"] for arch in ("sm_90", "sm_80")]
    assert ["e5m2x2" in text for text in texts] == [True, False]


def tuned(**options):
    configs = [
        triton.Config({"BLOCK": 512}, num_warps=4),
        triton.Config({"BLOCK": 128}, num_warps=1, num_stages=2),
        triton.Config({"BLOCK": 2048}, num_warps=8),
    ]
    return triton.autotune(configs, key=["n"], **options)(apply)


def test_an_autotuner_brings_its_configs_and_no_other_combination():
    kernel = applying(tuned(), knobs=None)
    assert outline(kernel).config.as_dict() == {"BLOCK": 512, "num_warps": 4, "num_stages": 3}
    assert outline(kernel, kernel.config(BLOCK=128)).config == kernel.config(
        BLOCK=128, num_warps=1, num_stages=2
    )
    rows = ex.sweep(kernel, device="H100", progress=False).to_pandas()
    assert sorted(zip(rows.BLOCK, rows.num_warps, strict=True)) == [(128, 1), (512, 4), (2048, 8)]
    assert set(rows.status) == {"ok"}
    assert len(kernel.changed(knobs={"num_warps": [2, 4]}).config().listed_points(kernel)) == 6


def test_early_config_prune_is_honoured_and_may_fail():
    def fitting(configs, named, **_):
        return [config for config in configs if config.kwargs["BLOCK"] <= named["x_ptr"].numel()]

    kernel = applying(tuned(prune_configs_by={"early_config_prune": fitting}), knobs=None)
    assert [point["BLOCK"] for point in kernel.config().listed_points(kernel)] == [512, 128]
    failing = applying(tuned(prune_configs_by={"early_config_prune": lambda *_: 1 / 0}), knobs=None)
    assert "early_config_prune raised ZeroDivisionError" in outline(failing).plan.notes[0]


def test_heuristics_see_tensors_and_knobs():
    rules = {
        "BLOCK": lambda named: triton.next_power_of_2(named["x_ptr"].size(0)),
        "num_warps": lambda named: named["BLOCK"] // 128,
    }
    stage = stage_of(applying(triton.heuristics(rules)(apply), knobs=None))
    assert (stage.grid, stage.block, dict(stage.kernel.constants)["BLOCK"]) == ((1, 1, 1), (256, 1, 1), 1024)
    with pytest.raises(IllegalConfigError, match="heuristic for BLOCK raised KeyError"):
        stage_of(applying(triton.heuristics({"BLOCK": lambda named: named["m"]})(apply), knobs=None))


def test_too_much_shared_memory_is_refused_with_both_numbers_and_the_nearest_that_fits():
    a, b = ex.Array((64, 1024), "float16"), ex.Array((1024, 64), "float16")
    kernel = ex.Kernel(
        product,
        knobs={"num_stages": [2, 5, 6], "BK": [64, 128]},
        arguments={
            "a": a,
            "b": b,
            "c": ex.Array((64, 64)),
            "a_down": 1024,
            "a_across": 1,
            "K": 1024,
            "BM": 64,
        },
        grid=1,
    )
    with pytest.raises(
        IllegalConfigError, match=r"163,840 bytes.*RTX 4090 is 101,376.*BK = 64.*81,920"
    ) as error:
        ex.analyze(kernel, kernel.config(BK=128, num_stages=6), "RTX 4090")
    assert error.value.remedy == {"BK": 64}
    alone = kernel.changed(knobs={"num_stages": [6], "BK": [128]})
    with pytest.raises(IllegalConfigError, match="list smaller tiles"):
        ex.trace(alone, device="RTX 4090")


def test_a_compile_error_points_at_the_users_lines():
    kernel = applying()
    with pytest.raises(
        CompileError, match=rf"(?s)test_interfaces.py, line {line_of('places = ')}:.*power of 2"
    ):
        ex.analyze(kernel, kernel.config(BLOCK=100))

    @triton.jit
    def misspelt(x):
        return tl.exponential(x)

    lines = line_of("FUNCTION(x)"), line_of("return tl.exponential")
    with pytest.raises(
        CompileError, match=r"(?s)line {}:.*line {}:.*no attribute 'exponential'".format(*lines)
    ):
        ex.analyze(applying(knobs={"BLOCK": [512], "FUNCTION": [misspelt]}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"block": 128}, "takes no block: num_warps sets it"),
        ({"knobs": {}}, "also takes BLOCK. Give it in knobs"),
        ({"knobs": {"BLOK": [64]}}, "no knob 'BLOK'. It has: BLOCK, FUNCTION, num_warps"),
        ({"knobs": {"BLOCK": []}}, "1 to 4,096 values"),
        ({"knobs": {"BLOCK": [64], "num_warps": [3]}}, "only powers of two"),
        ({"knobs": {"BLOCK": [64], "n": [3]}}, "both a knob and an argument"),
        ({"arguments": {"x_ptr": X, "y_ptr": X, "n": 1}}, "also takes step"),
        (
            {"arguments": {"y_ptr": X, "x": X, "n": 1, "step": 1}},
            "by the kernel's own names or in the kernel's order",
        ),
        ({"arguments": {"x_ptr": X[::-1], "y_ptr": X, "n": 1, "step": 1}}, "no tensor can have"),
        ({"arguments": {"x_ptr": X.astype(complex), "y_ptr": X, "n": 1, "step": 1}}, "cannot pass x_ptr"),
        ({"arguments": {"x_ptr": X, "y_ptr": X, "n": "many", "step": 1}}, "cannot pass n"),
        ({"arguments": {"x_ptr": X, "y_ptr": X, "n": 2**70, "step": 1}}, "cannot pass n"),
        ({"grid": lambda meta: meta["m"]}, "raised KeyError"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(ExplorerError, match=message):
        outline(applying(**changes))


def test_a_cell_under_the_interpreter_switch_is_compiled_all_the_same(tmp_path):
    cell = (
        "import numpy as np, triton, triton.language as tl, explorer as ex\n"
        "@triton.jit\n"
        "def total(x):\n"
        "    tl.store(x, tl.sum(tl.load(x + tl.arange(0, 64))))\n"
        "print(ex.trace(ex.Kernel(total, arguments={'x': np.ones(60, 'f4')}, grid=1)))"
    )
    code = f"from IPython import InteractiveShell; InteractiveShell.instance().run_cell({cell!r})"
    environment = os.environ | {"TRITON_INTERPRET": "1", "IPYTHONDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "Out of bounds: Line 4 " in done.stdout, done.stdout + done.stderr
