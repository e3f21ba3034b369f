"""What the tile lessons say in words that no cell computes, held against their own cells' variables."""

import itertools

import pytest

import explorer as ex
from explorer.core.access import SHARED
from explorer.explanations.explain import what_changed, what_limits
from explorer.figures.banks import banks_figure
from explorer.hardware.banks import sectors
from explorer.runtime import switches
from explorer.tuning.comparison import workspace_cases
from explorer.widgets import lesson as lessons
from tests.worked_lesson import Worked


@pytest.fixture
def worked(monkeypatch):
    monkeypatch.setenv(switches.NO_NVRTC, "1")
    return lambda number: Worked(number, monkeypatch)


def near(value, share=0.02):
    return pytest.approx(value, rel=share)


# In each test the answers are worked out as their hints say.


def test_1_a_second_stage_pays_and_a_third_does_not(worked):
    it = worked(1)
    assert it.one > 1.1 * it.two and it.two <= it.three
    reports = [it.lesson.report(*case) for case in it.stages.values()]
    assert {(each.workspace.total_bytes, each.occupancy.blocks_per_sm) for each in reports} == {(0, 1)}
    assert all(2 * 256 * each.resources.registers > 65536 for each in reports)
    assert it.lesson.plan(it.conv.changed(layout="NHWC"), it.config).workspace.total_bytes
    assert it.answers() == [near(64 * 256 * 16 * 16 / 2**20, 0.01), 2 * 64 * 256 * 14 * 14 * 256 * 9 / 1e9]


def test_2_chwn_wastes_nothing_but_needs_a_batch(worked):
    it = worked(2)
    for layout, width in (("CHWN4", 4), ("CHWN16", 16)):
        load = it.config.accesses(it.conv.changed(layout=layout), it.lesson.device)[0]
        assert load.access_bytes == width == sectors(load.addresses, width)
        assert it.lesson.plan(it.conv.changed(layout=layout, batch=1), it.config).useful_share < 0.02
    copies = [it.lesson.plan(it.conv.changed(layout=name), it.config) for name in ("NCHW", "NHWC")]
    assert all(each.workspace.total_bytes for each in copies)
    assert max(it.layouts, key=lambda name: it.lesson.time(it.conv.changed(layout=name), it.config)) == "NHWC"
    converted = it.lesson.report(it.conv.changed(layout="NHWC"), it.config).main.timing.microseconds
    assert converted < 1.05 * it.lesson.time(it.conv.changed(layout="CHWN16"), it.config)
    assert it.answers() == [32 * 4 / 32, 4 * 64]


def test_3_the_table_the_tab_and_the_sentence_agree_and_two_words_tie_with_four(worked):
    it = worked(3)
    reports = [it.lesson.report(*case) for case in it.skews.values()]
    column = [lessons.COLUMNS["Conflicts"](each) for each in reports]
    assert column == ["4-way reads, 4-way writes", "2-way writes", "2-way writes", "none"]
    tabs = [str(banks_figure(each.config.accesses(it.conv, it.lesson.device))) for each in reports]
    assert ["write of the input tile: 2-way" in tab for tab in tabs] == [False, True, True, False]
    assert (
        "8 bytes a lane; 2 phases, 2 passes" in tabs[2] and "16 bytes a lane; 4 phases, 4 passes" in tabs[3]
    )
    assert "write of the input tile has 2-way" in what_changed(reports[0], reports[2])
    assert [lessons.COLUMNS["Widest read"](each) for each in reports] == ["16 B", "4 B", "8 B", "16 B"]
    _, one, two, four = (each.plan.main_stage.work for each in reports)
    assert one.shared_wavefronts > two.shared_wavefronts == near(four.shared_wavefronts)
    assert one.instructions > four.instructions and it.one > it.two == near(it.four)
    assert it.answers() == [sum(24 * lane % 32 == 0 for lane in range(32)), 1]


def test_4_speed_rises_as_occupancy_falls_until_a_tie_and_a_spill(worked):
    it = worked(4)
    reports = [it.lesson.report(it.conv, it.tile(*shape)) for shape in it.ladder]
    shares, times = [each.occupancy.fraction for each in reports], it["times"]
    assert shares == sorted(shares, reverse=True) and times[:4] == sorted(times[:4], reverse=True)
    assert times[4] == near(times[3]) and it.peak > 0.75
    assert [each.resources.spill_bytes > 0 for each in reports] == [False] * 5 + [True]
    assert it.lesson.report(it.conv, it.tile(16, 4, 4)).resources.spill_bytes
    assert it.answers() == [65536 // (128 * 176), 65536 // (3 * 128) // 8 * 8]


def test_5_time_climbs_in_steps_and_a_short_tail_is_cheaper(worked):
    it = worked(5)
    least, full, tail, longer, two = (
        it.lesson.time(it.gemm.changed(n=n), it.config) for n in (1280, 1408, 1412, 1536, 2816)
    )
    assert least == near(full) and tail == near(longer) and 1.2 * full < tail < 0.9 * two
    assert [it.lesson.report(each, it.config).waves.count for each in (it.gemm, it.wider)] == [1, 2]
    wider = it.lesson.report(it.wider, it.config)
    assert wider.waves.tail <= it.lesson.device.sms and wider.occupancy.blocks_per_sm == 2
    assert it.answers() == [3 * 2, 9 * 13 - 108]


def test_6_the_shallow_layer_is_bound_by_dp4a_and_by_memory_on_tensor_cores(worked):
    it = worked(6)
    deep, shallow = it.each
    assert it.ridges[0] < shallow < it.ridges[1] < it.ridges[2] < deep
    assert it.dp4a > it.mma > it.wgmma > it.floor
    reports = [it.lesson.report(it.shallow, config) for config in it.algorithms.values()]
    for report, limit in zip(reports, ("arithmetic", "latency", "DRAM"), strict=True):
        assert f"limit is {limit}" in what_limits(report)
    _, mma, wgmma = (each.plan.main_stage.work.steps_in_flight for each in reports)
    assert mma < wgmma
    assert it.answers() == [near(it.shallow.minimum_bytes / 3.35e6), 32]


def test_7_idle_workers_tie_and_a_budget_changes_the_winner(worked):
    it = worked(7)
    eight, nine, sixteen = (it.lesson.time(it.conv, it.config.changed(workers=count)) for count in it.blocks)
    assert eight < nine == near(sixteen) and it.blocks[8] > it.blocks[9] == it.blocks[16]
    plans = {count: it.lesson.plan(it.conv, it.config.changed(workers=count)) for count in it.blocks}
    assert plans[16].workspace.total_bytes > 1.6 * plans[9].workspace.total_bytes
    layer, _ = it.lesson.example("Memory budget: an NCHW layer whose winner changes")
    configs = [case.configs[0] for case in workspace_cases(layer, it.lesson.device)]
    smallest = min(configs, key=lambda each: it.lesson.plan(layer, each).workspace.total_bytes)
    fastest = min(configs, key=lambda each: it.lesson.time(layer, each))
    assert layer.layout == "NCHW" and type(smallest) is ex.Im2col and type(fastest) is not ex.Im2col
    assert it.answers() == [((227 - 11) / 4 + 1) ** 2, 3 * 11 * 11]


def test_8_packing_is_lost_among_many_rows_and_staging_is_faster(worked):
    it = worked(8)
    _, _, beforehand, each_call, staged = it.times(it.cases)
    assert each_call == near(beforehand) and staged < 0.6 * beforehand
    for case in ((it.row, it.packed), (it.gemm, it.arm), (it.gemm, it.staged)):
        assert [slot.name for slot in it.lesson.plan(*case).workspace.slots] == ["packed A"]
    assert it.lesson.report(it.gemm, it.arm).resources.shared_bytes == 0
    assert [config.staged for _, config in it.cases.values()] == [True, True, False, False, True]
    before, during = (it.lesson.plan(*case).workspace.total_bytes for case in list(it.cases.values())[2:4])
    assert during - before == near(4 * it.gemm.k * it.gemm.n)
    widest, config = it.lesson.example("Mali-G76 heuristic: an image at its widest")
    assert (widest.k, config.n0, config.h0) == (it.answers()[1], 4, 16)
    assert it.answers() == [8 * 32 - 7 * 30, 4 * it.limit / (4 * 16)]


def test_9_the_tile_is_nearly_free_and_staging_copies_all_that_is_not_contiguous(worked):
    it = worked(9)
    assert it["times"]["tiled"] == near(it.lesson.time(it.contiguous, it.plain), 0.05)
    assert it.lesson.plan(it.add, it.ways["tiled"]).workspace.total_bytes == 0
    copies = [
        it.lesson.plan(it.add.changed(y_layout=layout), it.ways["staged"]).workspace.total_bytes
        for layout in ("sliced", "broadcast", "reversed", "contiguous")
    ]
    assert copies == [near(it.add.minimum_bytes / 3)] * 3 + [0]
    for name, way in it.ways.items():
        wasted = [
            32 * sectors(each.addresses, each.access_bytes) > len(each.addresses) * each.access_bytes
            for each in way.accesses(it.add, it.lesson.device)
            if each.buffer != SHARED
        ]
        assert wasted and any(wasted) == (name == "direct")
    assert it.answers() == [3 + 2, 100 * 4 / 32]


def test_10_converting_costs_the_shallow_layer_most_and_reading_in_place_nothing(worked):
    it = worked(10)
    late, expand = it.times(it.cases)[:3], it.times(it.cases)[3:]
    assert expand[1] / expand[0] > late[1] / late[0] > 1.2
    assert late[2] == near(late[0], 0.04) and expand[2] == near(expand[0], 0.04)
    assert it.largest == "stem" and it.nhwc["stem"].workspace.total_bytes > 64 * 16 * 224 * 224
    assert it.nhwc["stem"].problem.minimum_bytes < it.nhwc["expand"].problem.minimum_bytes
    stem, *others = (each.problem for each in it.nhwc.values())
    assert it.lesson.plan(stem, ex.TensorCores).workspace.total_bytes
    assert not any(it.lesson.plan(each, ex.TensorCores).workspace.total_bytes for each in others)
    own, nhwc, nchw = (
        it.lesson.report(stem.changed(layout=name), ex.Wgmma) for name in ("CHWN16", "NHWC", "NCHW")
    )
    assert nhwc.workspace.total_bytes == nchw.workspace.total_bytes == it.nhwc["stem"].workspace.total_bytes
    assert nhwc.timing.microseconds - own.timing.microseconds > late[0] + expand[0]
    assert it.answers()[0] == near(100 * 7_552_892_928 / 40_436_236_288)
    assert it.answers()[1] == near(64 * (64 + 256) * 56 * 56 / 2**20)


def test_12_no_step_is_slower_and_the_last_is_level_with_cublas(worked):
    it = worked(12)
    times = it.times(it.ladder)
    assert all(now < 1.02 * was for was, now in itertools.pairwise(times))
    assert times[-1] == near(it.lesson.vendor_time(it.gemm), 0.08) and times[5] == near(times[4])
    padded = it.lesson.report(it.gemm, it.plain.changed(shared_layout="padded"))
    assert padded.plan.main_stage.work.bank_conflicts == 1 and padded.timing.microseconds > 1.5 * times[1]
    reports = [it.lesson.report(*case) for case in it.ladder.values()]
    assert padded.resources.shared_bytes > reports[1].resources.shared_bytes
    assert "Nothing that the model counts" in what_changed(padded, reports[1])
    stages = [each.plan.main_stage for each in reports]
    assert len({each.work.issued_operations for each in stages}) == 1 and stages[2].work.steps_in_flight == 2
    assert {each.threads for each in stages[:5]} == {4 * 32}
    assert reports[2].resources.registers < reports[3].resources.registers < reports[4].resources.registers
    assert "cuBLASLt" in lessons.COLUMNS["Against the vendor"](reports[-1])
    assert it.lesson.report(it.gemm, it.config).resources.shared_bytes > it.config.stages * it.stage
    assert 2 * it.head.n * it.head.k > it.lesson.device.l2_bytes
    assert it.times(it.orders) == sorted(it.times(it.orders), reverse=True)
    assert it.answers() == [227 // 48, 6 * 16 * 1024 * 4 / 1024, 50257 + -50257 % 8]


def test_13_one_workspace_grows_with_the_square_and_the_other_stays_flat(worked):
    it = worked(13)
    reports = [it.lesson.report(*case) for case in it.growing.values()]
    unfused, flash = reports[:5], reports[5:]
    assert [each.workspace.total_bytes >> 20 for each in unfused] == [48 * 4**power for power in range(5)]
    assert {(each.workspace.total_bytes, each.resources.shared_bytes) for each in flash} == {
        (0, flash[0].resources.shared_bytes)
    }
    assert {len(each.plan.stages) for each in unfused} == {3} and {
        len(each.plan.stages) for each in flash
    } == {1}
    assert unfused[-1].plan.useful_share == near(1 / 2) and flash[-1].plan.useful_share > 0.95
    assert flash[-1].problem.operations == near(4 * flash[-2].problem.operations)
    assert flash[2].throughput.per_second < it.lesson.report(*it.masks["no mask"]).throughput.per_second
    whole, masked = it.times(it.masks)
    assert 1 / 2 < masked / whole < 2 / 3

    token, config = it.splits["splits = 8"]
    assert (
        it.lesson.plan(token, config).workspace == it.lesson.plan(token.changed(keys=2**17), config).workspace
    )
    *_, some, more = it.times(it.splits)
    assert some < more < 1.15 * some
    assert it.lesson.report(*it.splits["splits = 1"]).waves.blocks == token.kv_heads
    longest = max(2**power for power in range(20) if 32 * 6 * 4**power <= it.lesson.device.memory_bytes)
    assert it.answers() == [longest, 64 * 63 / 2, 32 * 12 * (128 + 2) * 4 / 1024]
