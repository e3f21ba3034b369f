"""What Triton's launcher adds to a call: tensor maps, scratch memory, clusters, warps and launch attributes."""

import numpy as np
import pytest

import explorer as ex
from explorer.analysis.analyze import outline, with_resources
from explorer.core.arguments import WORKSPACE, Pointer, TensorMap
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.runtime.launchable import as_compiled

triton = pytest.importorskip("triton", reason="Triton runs on Linux only: pip install '.[triton]'")
tl = triton.language
kernels = pytest.importorskip("tests.algorithms.triton_kernels.descriptor_kernels")


def plan_of(kernel, device="H100", **knobs):
    return with_resources(outline(kernel, kernel.config(**knobs), device)).plan


def assert_right(kernel, device="H100", **knobs):
    trace = ex.trace(kernel, kernel.config(**knobs), device=device)
    assert trace.matches_reference and not trace.findings, trace


@pytest.mark.parametrize("device", ["A100", "H100"])
@pytest.mark.parametrize("made_on", ["host", "device"])
def test_a_persistent_matmul_traces_to_the_right_output(made_on, device):
    assert_right(kernels.matmul(made_on), device)


@pytest.mark.parametrize("device", ["A100", "H100"])
def test_attention_traces_to_the_right_output(device):
    assert_right(kernels.attention(), device)


def test_maps_made_in_the_kernel_are_its_workspace_only_where_there_is_tma():
    hopper = plan_of(kernels.matmul("device"))
    assert (hopper.workspace.total_bytes, hopper.workspace.source) == (3 * 3 * 128, "compiled")
    assert hopper.main_stage.arguments[-2] == Pointer(WORKSPACE)
    assert plan_of(kernels.matmul("device"), "A100").workspace.total_bytes == 0


def test_a_plan_that_was_compiled_for_one_gpu_can_be_launched_on_another():
    kernel = kernels.matmul("host")
    ampere = outline(kernel, None, "A100").device
    assert as_compiled(plan_of(kernel), ampere) == plan_of(kernel, "A100")


def test_the_pre_hook_sets_each_configs_boxes():
    kernel = kernels.matmul("host")
    for rows in (128, 64):
        maps = [each for each in plan_of(kernel, BM=rows).main_stage.arguments if isinstance(each, TensorMap)]
        assert [each.box for each in maps] == [(32, rows), (32, 64), (64, rows)]
        assert [each.shape for each in maps] == [(152, 200), (152, 136), (136, 200)]


def test_a_pre_hook_that_fails_is_named():
    config = triton.Config({"BM": 64, "BN": 64, "BK": 32}, pre_hook=lambda named: named["d"])
    kernel = kernels.matmul("host").changed(source=triton.autotune([config], key=[])(kernels.multiply))
    with pytest.raises(IllegalConfigError, match="pre_hook raised KeyError"):
        plan_of(kernel)


def test_warp_specialisation_launches_the_warps_that_it_adds():
    kernel = kernels.matmul("device", SPLIT=True)
    assert plan_of(kernel, BM=128).main_stage.threads == 384
    assert_right(kernel, BM=128)


def test_a_sample_counts_the_rounds_of_each_warpgroups_own_loop_once():
    m, n, k = 2048, 1024, 4096
    kernel = kernels.matmul("device", sizes=(m, n, k), programs=32, SPLIT=True)
    trace = ex.trace(kernel, kernel.config(BM=128), device="H100", steps=1)
    assert not trace.complete and not trace.findings
    operand_bytes = m // 64 * n // 64 * k * 2 * (64 + 64)  # each warpgroup has 64 × 64 of a tile
    assert trace.totals.shared_load_wavefronts == pytest.approx(operand_bytes / 128, rel=0.05)


def test_a_program_of_two_blocks_is_a_cluster():
    kernel = kernels.two_blocks()
    stage = plan_of(kernel).main_stage
    assert (stage.grid, stage.cluster) == ((6, 1, 1), 2)
    assert_right(kernel)
    with pytest.raises(ExplorerError, match="SM90"):
        plan_of(kernel, "A100")


def test_reductions_are_in_the_maps_own_type():
    assert_right(kernels.reductions())


@pytest.mark.parametrize("device", ["A100", "H100"])
@pytest.mark.parametrize(("padding", "value"), [("zero", 0), ("nan", np.nan)])
def test_what_lies_outside_is_padded(padding, value, device):
    x = kernels.normal(5, 8, dtype=np.float32)
    trace = ex.trace(kernels.tile_of(x, shape=[5, 7], padding=padding), device=device)
    np.testing.assert_array_equal(
        trace.outputs["y"], np.pad(x[:, :7], ((0, 3), (0, 9)), constant_values=value)
    )


@pytest.mark.parametrize("device", ["A100", "H100"])
def test_a_shape_larger_than_its_base_is_out_of_bounds(device):
    trace = ex.trace(kernels.tile_of(np.ones((5, 8), np.float32), shape=[8, 8]), device=device)
    assert [each.kind for each in trace.findings] == ["out of bounds"]


def test_a_stride_that_tma_cannot_take_is_found_in_a_map_that_the_kernel_makes():
    trace = ex.trace(kernels.matmul("device", sizes=(200, 136, 150)), device="H100")
    assert [each.kind for each in trace.findings] == ["misaligned"] and "(300,) bytes" in trace.stopped


@pytest.mark.parametrize(
    ("described", "message"),
    [
        ({"strides": [7, 1]}, "multiples of 16 bytes"),
        ({"strides": [8, 4]}, "the last must be 1"),
        ({"shape": [0, 8]}, "above 0"),
        ({"shape": 5}, "list of whole numbers"),
        ({"block_shape": [8]}, "same 1 to 5 axes"),
        ({"block_shape": [8, 12]}, "powers of two"),
        ({"block_shape": [8, "WIDTH"]}, "'WIDTH', which is no knob"),
        ({"padding": "one"}, 'must be "zero"'),
        ({"base": 3}, "an array as its base"),
        ({"box": [8, 16]}, "may have only: base"),
    ],
)
def test_a_bad_descriptor_is_refused_with_the_cause(described, message):
    with pytest.raises(ExplorerError, match=message):
        plan_of(kernels.tile_of(np.ones((5, 8), np.float32), **described))


def test_a_cooperative_grid_must_fit_on_the_gpu_at_once():
    kernel = kernels.grid_barrier(8, launch_pdl=True)
    stage = plan_of(kernel).main_stage
    assert stage.is_cooperative and stage.starts_early
    assert_right(kernel)
    with pytest.raises(IllegalConfigError, match=r"all 2,113 blocks must run at once, and .* holds 2,112"):
        plan_of(kernels.grid_barrier(2113))


@triton.jit
def is_hopper(y):
    tl.store(y, tl.target_info.cuda_capability_geq(9))


def test_a_kernel_that_asks_for_its_target_gets_the_chosen_gpu():
    kernel = ex.Kernel(is_hopper, arguments={"y": np.zeros(1, np.int32)}, grid=1)
    assert [ex.trace(kernel, device=each).outputs["y"][0] for each in ("A100", "H100")] == [0, 1]


@triton.jit
def product(a, b, c):
    c.store([0, 0], tl.dot(a.load([0, 0]), b.load([0, 0])))


def test_too_much_tensor_memory_is_refused_with_both_numbers():
    arrays = {"a": kernels.normal(256, 16), "b": kernels.normal(16, 512), "c": np.zeros((256, 512), "f4")}
    described = {name: {"base": each, "block_shape": each.shape} for name, each in arrays.items()}
    kernel = ex.Kernel(product, arguments={**described, "num_warps": 8}, grid=1)
    # The oldest Triton's compiler refuses a single tile of this size itself.
    with pytest.raises(ExplorerError, match=r"1,024 columns of tensor memory, .* is 512|512 .* got 1024"):
        plan_of(kernel, "B200")
