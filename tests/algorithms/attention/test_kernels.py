"""Each path of the kernels, run whole on the tracer and compared with the reference."""

from dataclasses import replace

import numpy as np
import pytest

import explorer as ex
from explorer.core.planning import make_plan
from explorer.hardware.catalog import find_device
from explorer.runtime.compiler import compile_kernel
from tests.algorithms.attention.cases import PATHS
from tests.support import assert_correct, assert_no_sums_are_touched_in_flight
from tests.tracer import H100, emulate

FEW_SMS = 3  # so that a persistent block gets several tiles


@pytest.mark.parametrize("path", PATHS)
def test_a_path_gives_the_reference(path):
    problem, config, device = PATHS[path]
    assert_correct(emulate, problem, config, replace(find_device(device), sms=FEW_SMS))


def test_a_causal_query_averages_the_values_that_it_sees():
    problem, config, _ = PATHS["mma has two slabs, and queries that see no key"]
    query, key = (np.zeros(shape, "bfloat16") for shape in (problem.query_shape, problem.key_shape))
    value = np.broadcast_to(np.arange(50)[:, None], problem.key_shape).astype("bfloat16")
    output = ex.run(problem, query, key, value, config=config.changed(instruction="mma"))
    assert output[0, 1, :, 7].tolist() == [0] * 40 + [last / 2 for last in range(50)]


def test_the_assembler_neither_spills_nor_serialises_the_usual_kernel():
    problem = ex.Attention(heads=32, queries=4096, head_size=128, causal=True)
    compiled = compile_kernel(make_plan(problem, ex.FlashAttention(), H100)[1].main_stage.kernel, H100.arch)
    assert compiled.stack_bytes == 0 and "wgmma." not in compiled.log


@pytest.mark.parametrize(("block_m", "block_n"), [(256, 96), (128, 96), (64, 160), (128, 128)])
def test_float_scores_are_not_copied_while_wgmma_writes_them(block_m, block_n):
    problem = ex.Attention(batch=40, heads=1, queries=256, head_size=72, causal=True)
    config = ex.UnfusedAttention(instruction="wgmma", block_m=block_m, block_n=block_n, stages=5)
    _, plan = make_plan(problem, config, H100)
    assert_no_sums_are_touched_in_flight([plan.main_stage.kernel], "sm_90")
