import math

import pytest

from explorer import Conv, ExplorerError, Im2col
from explorer.algorithms.im2col.micro_kernels import MICRO_KERNELS
from explorer.algorithms.im2col.presets import CLIFF_LAYER
from explorer.algorithms.im2col.tiles import product_shape
from explorer.core.planning import make_plan, nearest_legal
from explorer.errors import IllegalConfigError
from explorer.hardware.catalog import find_device
from tests.references import integers

H100 = find_device("H100")


def plan_of(problem, **knobs):
    return make_plan(problem, Im2col(**knobs), H100)[1]


@pytest.mark.reference
def test_every_row_of_the_reference(reference):
    for row in reference("im2col_workspace.csv"):
        given = {name: int(cell) for name, cell in row.items() if cell.isdigit()}
        problem = Conv(
            batch=given["n"],
            channels=given["groups"] * given["icpg"],
            filters=given["groups"] * given["ocpg"],
            groups=given["groups"],
            size=(given["ih"], given["iw"]),
            kernel=(given["fh"], given["fw"]),
            stride=(given["sh"], given["sw"]),
            padding=(given["ph"], given["pw"]),
            dtype="float32" if row["dtypes"].startswith("f") else "int8",
            bias=row["bias"] == "channel",
            residual=row["bias"] == "full",
        )
        config = Im2col(
            micro_kernel=row["kernel"],
            workers=given["threads"],
            pixel_tile=given["ohw_tile_request"],
            preprocess=given["preprocess"],
            vendor_bytes=4 * given["oc_tile"] * problem.reduction + 1000,  # the file's stand-in for MKL
        )
        config, plan = make_plan(problem, config, H100)
        sizes = config.sizes(problem)
        got = {
            "oh": problem.output_hw[0],
            "ow": problem.output_hw[1],
            "oc_tile": sizes.tiles.channels,
            "ohw_tile": sizes.tiles.pixels,
            "padding_bytes": sizes.parts[0].size,
            "packa_bytes": sizes.parts[1].size,
            "thread_bytes": sizes.parts[2].size,
            "all_threads_bytes": sizes.parts[2].size * sizes.parts[2].copies,
            "total_bytes": plan.workspace.total_bytes,
            "preprocessed_filter_bytes": plan.workspace.persistent_bytes,
        }
        assert got == {name: given[name] for name in got}, row
        assert sizes.kernel.mode == row["pack_mode"], row
        assert (sizes.kernel.pack == 4) == row["format"].startswith("NCHW44"), row
        assert tuple(part.size for part in sizes.worker_parts) == integers(row["thread_parts"]), row
        assert tuple(sizes.stage_tasks.values()) == integers(row["stage_tasks"]), row
        assert [stage.name for stage in plan.stages if not stage.once] == list(sizes.stage_tasks), row


@pytest.mark.parametrize(
    ("workers", "total"), [(1, 6_162_432), (5, 7_051_264), (6, 6_609_920), (8, 7_939_072), (9, 35_809_280)]
)
def test_the_total_is_not_monotonic_in_workers(workers, total):
    assert plan_of(CLIFF_LAYER, workers=workers).workspace.total_bytes == total


def test_the_notes_explain_the_cliff_in_numbers():
    before, after = (plan_of(CLIFF_LAYER, workers=workers).notes for workers in (8, 9))
    new = " ".join(note for note in after if note not in before)
    for phrase in ("9 workers is 24 each", "minimum of 36", "all 196 pixels", "only 2 of them"):
        assert phrase in new


def test_preprocessing_moves_the_packed_filter_and_its_stage_out_of_the_call():
    each_call, once = (plan_of(CLIFF_LAYER, workers=8, preprocess=flag) for flag in (False, True))
    assert once.workspace.persistent_bytes == 2_359_312
    assert each_call.workspace.total_bytes - once.workspace.total_bytes == 2_359_808
    assert [stage.once for stage in once.stages] == [True, False, False]


def test_alexnets_first_layer_unfolds_to_363_by_3025():
    layer = Conv(channels=3, size=227, filters=96, kernel=11, stride=4, dtype="float32")
    assert product_shape(layer)[1:] == (363, 3025)
    columns = plan_of(layer, micro_kernel="X86_F32_BLAS", workers=1).workspace.slots[0].children[0]
    assert columns.size == 4 * 363 * 3025


def test_a_matrix_past_2_to_the_31_is_sized_exactly_and_refused_only_where_it_is_whole():
    layer = Conv(channels=32, size=2802, filters=8, kernel=3, dtype="float32")
    assert math.prod(product_shape(layer)[1:]) == 2_257_920_000
    whole = plan_of(layer, micro_kernel="X86_F32_BLAS", workers=1)
    assert whole.workspace.slots[0].children[0].size == 4 * 2_257_920_000
    assert "2,257,920,000 elements" in whole.not_runnable
    assert plan_of(layer).not_runnable is None
    assert "The input has" in plan_of(layer.changed(batch=9)).not_runnable


def test_mkls_size_is_an_input_and_is_kept_apart():
    plan = plan_of(CLIFF_LAYER, micro_kernel="x86_f32_mkl_packa", workers=16, vendor_bytes=5000)
    assert [(slot.size, slot.kind) for slot in plan.workspace.slots if slot.kind != "data"] == [
        (10_000, "given")
    ]
    assert "MKL" in plan.not_runnable


@pytest.mark.parametrize(
    ("problem", "micro_kernel", "reason"),
    [
        (CLIFF_LAYER, "AARCH64_INT8X8X32_K4X4X16", "takes int8, and the convolution is float32"),
        (
            CLIFF_LAYER.changed(channels=3),
            "AARCH64_F32_MK4_K8X12X1",
            "packs of 4, and a group has 3 channels",
        ),
    ],
)
def test_a_micro_kernel_that_does_not_fit_is_refused_and_mended(problem, micro_kernel, reason):
    config = Im2col(micro_kernel=micro_kernel)
    with pytest.raises(IllegalConfigError, match=reason) as refusal:
        make_plan(problem, config, H100)
    assert (
        MICRO_KERNELS[nearest_legal(problem, config, H100, refusal.value.knobs).micro_kernel].dtype
        == "float32"
    )


@pytest.mark.parametrize("knobs", [{"workers": 0}, {"micro_kernel": "NEON"}, {"channel_tile": -8}])
def test_bad_knobs_are_refused_by_name(knobs):
    with pytest.raises(ExplorerError, match=next(iter(knobs))):
        Im2col(**knobs)


def test_the_automatic_config_fills_the_gpu_and_reserves_for_no_idle_worker():
    layer = CLIFF_LAYER.changed(batch=64)
    config, plan = make_plan(layer, Im2col(), H100)
    assert H100.sms <= config.workers == plan.main_stage.blocks
    assert plan.useful_share > 0.7
    assert make_plan(layer, config, H100) == (config, plan)
