import pytest

from explorer.algorithms.conv.megengine import VARIANTS, choose_variant, upstream_launch
from explorer.errors import ExplorerError

SHAPE = ("n", "co", "ci", "ho", "wo", "fw", "sw")


@pytest.mark.reference
def test_every_launch_is_upstreams(reference):
    rows = reference("int8_launch.csv")
    assert {row["variant"] for row in rows} <= set(VARIANTS)
    for row in rows:
        launch = upstream_launch(row["variant"], *(int(row[name]) for name in SHAPE))
        got = {
            "bounds_checked": launch.bounds_checked,
            "BM": launch.block_m,
            "BN": launch.block_n,
            "BK": launch.block_k,
            "BW": launch.block_width,
            "smem_bytes": launch.shared_bytes,
            **dict(zip(("threads_x", "threads_y"), launch.threads, strict=True)),
            **dict(zip(("grid_x", "grid_y", "grid_z"), launch.grid, strict=True)),
        }
        assert got == {name: int(row[name]) for name in got}, row


@pytest.mark.reference
def test_the_thread_and_warp_tiles_multiply_out_to_upstreams_block(reference):
    for row in reference("int8_launch.csv"):
        launch = upstream_launch(row["variant"], *(int(row[name]) for name in SHAPE))
        if launch.register_block:
            (m, n, k, width), (x, y) = launch.register_block, launch.threads
            got = (m * y, n * x * width, k)
        else:
            (m, n, k), (x, y), (fragment_m, fragment_n) = launch.warp_tile, launch.warps, launch.fragment
            got = (m * fragment_m * y, n * fragment_n * x, 16 * k)
        assert got == (int(row["BM"]), int(row["BN"]) * int(row["BW"]), int(row["BK"])), row


def test_sixteen_filters_get_a_row_of_four_warps():
    launch = upstream_launch("imma16x16x16_unroll_width", 16, 16, 32, 8, 24, 3, 1)
    assert (launch.warps, launch.block_m, launch.block_width, launch.bounds_checked) == (
        (4, 1),
        16,
        12,
        False,
    )


@pytest.mark.parametrize(
    ("changes", "variant"),
    [
        ({}, "dp4a_ld_64bit_unroll_width"),
        ({"n": 1}, "dp4a_unroll_width"),
        ({"n": 128}, "dp4a_ld_64bit"),
        ({"n": 3, "wo": 7}, "dp4a"),
        ({"capability": 70}, "dp4a_ld_64bit"),
        ({"fragment": "32x8x16"}, "imma32x8x16_unroll_width"),
        ({"fragment": "16X16X16", "n": 6}, "imma16x16x16_reorder_filter"),
        ({"fragment": "8x32x16", "sw": 3}, "imma8x32x16_reorder_filter"),
    ],
)
def test_choice_of_variant(changes, variant):
    assert (
        choose_variant(**{"n": 64, "ci": 64, "wo": 56, "fw": 3, "sw": 1, "capability": 75} | changes)
        == variant
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: choose_variant(n=4, ci=8, wo=7, fw=1, sw=1, capability=80, fragment="16x16x16"),
            "of 16 input",
        ),
        (lambda: choose_variant(n=4, ci=8, wo=7, fw=1, sw=1, capability=60), "sm_61"),
        (lambda: upstream_launch("dp4a_unroll_width", 4, 8, 8, 7, 7, 3, 1), "output width, 7"),
        (lambda: upstream_launch("imma8x32x16_unroll_width", 4, 8, 16, 7, 7, 2, 1), "not 2 at stride 1"),
        (lambda: upstream_launch("dp4a", 4, 8, 3, 7, 7, 3, 1), "channels=3"),
    ],
)
def test_shapes_that_upstream_cannot_run_are_refused(call, words):
    with pytest.raises(ExplorerError, match=words):
        call()
