import pytest

from explorer import Elementwise, StagedElementwise
from explorer.algorithms.elementwise.presets import TRANSPOSED_ADD
from explorer.algorithms.elementwise.slots import staging_parts
from explorer.core.planning import is_legal, make_plan
from explorer.errors import IllegalConfigError
from explorer.hardware.catalog import find_device
from explorer.tensors.strides import Strided
from tests.algorithms.elementwise.cases import random_cases
from tests.references import integers

H100 = find_device("H100")
DTYPES = {"f32": "float32", "f16": "float16", "i32": "int32", "bool": "bool"}


def plan_of(problem, **knobs):
    return make_plan(problem, StagedElementwise(**knobs), H100)[1]


@pytest.mark.reference
def test_every_row_of_the_reference(reference):
    for row in reference("elementwise_workspace.csv"):
        operands = [
            (integers(row[f"shape{n}"]), integers(row[f"strides{n}"])) for n in range(3) if row[f"shape{n}"]
        ]
        problem = Elementwise(row["mode"], operands, DTYPES[row["dtype"]])
        views, size = problem.views.values(), problem.element_bytes
        assert all(view.same_as(Strided(*given)) for view, given in zip(views, operands, strict=True)), row
        assert problem.output_shape == integers(row["dst_shape"]), row
        assert tuple(view.is_contiguous for view in views) == integers(row["contiguous"]), row
        assert tuple(view.count * size for view in views) == integers(row["access_bytes"]), row
        assert tuple(view.span * size for view in views) == integers(row["span_bytes"]), row
        parts = staging_parts(problem, vendor_bytes=1000)
        assert ";".join(part.query for part in parts if part.query) == row["vendor_queries"], row
        assert tuple(part.size for part in parts) == integers(row["slots"]), row
        workspace = plan_of(problem, strategy="staged", vendor_bytes=1000).workspace
        assert workspace.total_bytes == int(row["total_bytes"]), row


def test_only_staging_takes_a_workspace_and_only_a_tile_takes_shared_memory():
    staged, direct, tiled = (plan_of(TRANSPOSED_ADD, strategy=name) for name in ("staged", "direct", "tiled"))
    assert [plan.workspace.total_bytes for plan in (staged, direct, tiled)] == [4 * 8192**2 + 256, 0, 0]
    assert [stage.name for stage in staged.stages] == ["pack y", "add"]
    assert (direct.main_stage.shared_bytes, tiled.main_stage.shared_bytes) == (0, 4 * 64 * 65)
    assert "uses 4 of every 32 bytes" in " ".join(direct.notes)


def test_the_vendors_bytes_are_kept_apart_from_the_exact_ones():
    slots = plan_of(TRANSPOSED_ADD, strategy="staged", vendor_bytes=1000).workspace.slots
    assert [(slot.offset, slot.kind) for slot in slots] == [(0, "given"), (1024, "data")]


def test_a_conditional_move_wastes_its_first_slot_when_only_z_is_larger():
    plan = plan_of(Elementwise("cond_lt_mov", [(8,), (8,), (4, 8)]), strategy="staged")
    assert [slot.name for slot in plan.workspace.slots] == ["expanded x", "mask"]
    assert [stage.name for stage in plan.stages] == ["compare", "apply the mask"]


@pytest.mark.parametrize(
    ("vector_bytes", "padding", "conflicts"), [(4, 0, 32), (4, 2, 2), (4, 1, 1), (16, 0, 8), (16, 1, 1)]
)
def test_padding_the_tile_removes_its_bank_conflicts(vector_bytes, padding, conflicts):
    plan = plan_of(TRANSPOSED_ADD, vector_bytes=vector_bytes, shared_padding=padding)
    assert plan.main_stage.work.bank_conflicts == conflicts


@pytest.mark.parametrize(
    ("operand", "strategy"),
    [
        (((512, 512), "transposed"), "tiled"),
        (((512, 512), "sliced"), "direct"),
        (((512, 512), "broadcast"), "direct"),
        (((3, 512), "transposed"), "direct"),
    ],
)
def test_the_automatic_strategy(operand, strategy):
    assert StagedElementwise().resolve(Elementwise("relu", [operand]), H100).strategy == strategy


def test_a_tile_with_nothing_to_turn_says_so_and_idles_its_knobs():
    problem = TRANSPOSED_ADD.changed(y_layout="contiguous")
    config, plan = make_plan(problem, StagedElementwise(strategy="tiled"), H100)
    assert plan.main_stage.shared_bytes == 0 and "no tile is needed" in plan.notes[0]
    assert "shared_padding" in config.idle_knobs(problem)


def test_any_one_knob_is_completed_to_a_legal_config():
    problems = [TRANSPOSED_ADD, TRANSPOSED_ADD.changed(op="and"), *(p for p, _ in random_cases(H100, 20))]
    for problem in problems:
        for knob in StagedElementwise().knobs():
            for value in knob.choices:
                assert is_legal(problem, StagedElementwise(**{knob.name: value}), H100), (
                    problem,
                    knob.name,
                    value,
                )


def test_a_tile_too_small_for_its_threads_is_refused_with_its_numbers():
    with pytest.raises(IllegalConfigError, match="32×32 gives each of 1024 threads 1 elements"):
        plan_of(TRANSPOSED_ADD, tile_rows=32, tile_columns=32, threads=1024, vector_bytes=16)


def test_past_2_to_the_31_it_is_sized_exactly_and_not_run():
    plan = plan_of(TRANSPOSED_ADD.changed(rows=65536, columns=32768), strategy="staged")
    assert plan.workspace.total_bytes == 4 * 2**31 + 256
    assert "2,147,483,648 elements" in plan.not_runnable
    assert "largest stride" in plan_of(Elementwise("relu", [((2, 2), (2**31, 1))])).not_runnable
