"""The Triton examples, what their traces say of their time, and the model against their recorded times."""

import re
from dataclasses import replace
from itertools import permutations

import pytest

import explorer as ex
from explorer import cli
from explorer.algorithms.triton_examples import TRITON_EXAMPLES
from explorer.analysis.analyze import outline, predict
from explorer.explanations.explain import what_changed, what_limits
from explorer.hardware.catalog import find_device
from explorer.locations import KERNELS
from explorer.prediction import model
from explorer.prediction.calibration import TRITON, shipped_calibration
from explorer.runtime import compiler
from explorer.runtime.machine_code import machine_code_of
from explorer.validation import teaching
from tests.explanations.claims import assert_change_is_true, assert_limit_is_true

pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
H100 = find_device("H100")
FILES = {path.stem for path in (KERNELS / "triton").glob("*.py")}
TUTORIALS = {"vector_add", "softmax", "layer_norm", "matmul", "attention"}  # tests/ptx has these
SMALL_TILE = {"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32, "num_warps": 4}


def analyzed(name, large, device=H100, **knobs):
    kernel = TRITON_EXAMPLES[name](large)
    return ex.analyze(kernel, kernel.config(**knobs), device)


@pytest.mark.parametrize("name", sorted(FILES - TUTORIALS))
def test_each_is_right_and_has_no_finding(name):
    kernel = TRITON_EXAMPLES[name](False)
    tile = dict.fromkeys({"BLOCK_M", "BLOCK_N"} & kernel.config().as_dict().keys(), 64)
    trace = ex.trace(kernel, kernel.config(**tile), H100, progress=False)
    assert trace.matches_reference and not trace.findings


@pytest.mark.release
def test_each_was_timed_as_it_is_now():
    recorded = {(entry["kernel"], entry["code"]) for entry in teaching.load(teaching.TRITON.file)[0]}
    stages = {
        name: outline(make(False), None, H100).plan.main_stage for name, make in TRITON_EXAMPLES.items()
    }
    assert recorded == {(name, stage.kernel.version) for name, stage in stages.items()}
    assert set(TRITON_EXAMPLES) > teaching.TRITON.held_out


def test_times_of_one_triton_are_not_given_the_traces_of_another(monkeypatch, capsys):
    monkeypatch.setattr(compiler, "compiler_version", lambda language: "Triton 9.9.9")
    monkeypatch.setattr("explorer.runtime.driver.attached_gpu", lambda: None)
    assert cli.main(["record", "--triton"])
    assert "These times are of Triton 3." in capsys.readouterr().err


@pytest.mark.parametrize("held_out", [False, True])
def test_nearly_all_configs_that_are_far_apart_are_predicted_in_order(held_out):
    constants, pairs = shipped_calibration().constants[TRITON], []
    for its in teaching.samples(teaching.TRITON, held_out=held_out).values():
        times = [(real, model.total(model.terms(demand, constants), constants)) for demand, real in its]
        pairs += [fast[1] < slow[1] for fast, slow in permutations(times, 2) if 1.5 * fast[0] <= slow[0]]
    assert len(pairs) > 200 and sum(pairs) > 0.97 * len(pairs)


@pytest.mark.parametrize("name", ["quantized_linear", "tf32_matmul", "causal_attention", "vector_add_98432"])
def test_the_bound_of_an_untraced_kernel_is_under_every_recorded_time(name):
    entries = [entry for entry in teaching.load(teaching.TRITON.file)[0] if entry["kernel"] == name]
    kernel, best = TRITON_EXAMPLES[name](True), min(entries, key=lambda entry: entry["microseconds"])
    timing = predict(outline(kernel, kernel.config(**best["config"]), H100)).timing
    assert timing.is_bound and timing.microseconds < best["microseconds"]


@pytest.mark.parametrize("device", ["A100", "H100"])
def test_the_machine_code_has_the_assemblers_spills_and_says_which_are_in_the_loop(device):
    kernel, gpu = TRITON_EXAMPLES["matvec"](False), find_device(device)
    source = outline(kernel.changed(knobs={"ROWS": [64], "BLOCK": [256], "maxnreg": [64]}), None, gpu)
    compiled = compiler.compile_kernel(source.plan.main_stage.kernel, gpu.arch)
    code = machine_code_of(compiled, gpu.capability)
    (loop,) = code.loops
    reported = sum(map(int, re.findall(r"(\d+) bytes spill", compiled.log)))
    assert 4 * (code.outside.local_words + loop.local_words) == reported
    assert code.outside.local_words and loop.local_words and 0 < loop.trips <= loop.loads


def test_stages_deepen_the_pipeline_and_every_sentence_is_true():
    reports = [analyzed("matmul_1024_1024_1024", True, **SMALL_TILE, num_stages=each) for each in (1, 2, 4)]
    works = [each.plan.main_stage.work for each in reports]
    assert [work.steps_in_flight for work in works] == [1, 1, 3]
    assert [work.ring_steps for work in works] == pytest.approx([0, 32, 32])
    assert works[2].products_run_on and not works[0].products_run_on
    assert reports[2].timing.microseconds < reports[1].timing.microseconds / 1.5
    for before, after in permutations(reports, 2):
        assert_limit_is_true(what_limits(after), after)
        assert_change_is_true(what_changed(before, after), before, after)


def test_causal_attention_has_uneven_blocks_and_waits_for_its_products():
    report = analyzed("causal_attention", True)
    work = report.plan.main_stage.work
    assert work.longest_block == pytest.approx(1.9, abs=0.2) and not work.products_run_on
    assert work.exponentials == pytest.approx(32 * 2048**2 / 2, rel=0.25)
    assert_limit_is_true(said := what_limits(report), report)
    assert "differ in length" in said


def test_a_second_walk_over_a_row_crosses_dram_only_if_l2_cannot_keep_all_rows_that_are_at_work():
    kernel, once = TRITON_EXAMPLES["layer_norm_1151_8192"](True), 2 * 2 * 1151 * 8192
    crossing = [
        ex.analyze(kernel, None, device).plan.main_stage.work.dram_bytes
        for device in (replace(H100, l2_bytes=2**27), replace(H100, l2_bytes=2**19))
    ]
    assert crossing == pytest.approx([once, 2 * once], rel=0.05)
