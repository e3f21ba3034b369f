"""Figures worked out from a report, for the explanations to cite."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.core.access import SHARED, Access
from explorer.core.report import Report, StageReport
from explorer.core.tactic import Tactic
from explorer.core.workspace import Slot
from explorer.hardware.banks import SECTOR_BYTES, sectors
from explorer.prediction import model
from explorer.units import ceil_div

NOTICEABLE = 0.08  # a smaller relative change in a count is not worth a sentence


@dataclass(frozen=True)
class Request:
    """One warp's access to global memory."""

    sectors: int
    fewest: int  # if its bytes lay side by side


def requests(report: Report) -> dict[str, Request]:
    assert report.config and report.device
    found = {}
    for access in report.config.accesses(report.problem, report.device):
        wanted = {address for address in access.addresses if address is not None}
        if wanted and access.buffer != SHARED:
            fewest = ceil_div(len(wanted) * access.access_bytes, SECTOR_BYTES)
            found[access.name] = Request(sectors(access.addresses, access.access_bytes), fewest)
    return found


def shared_accesses(report: Report) -> list[Access]:
    assert report.config and report.device
    return [each for each in report.config.accesses(report.problem, report.device) if each.buffer == SHARED]


def tactics(report: Report) -> dict[str, Tactic]:
    if not (report.config and report.device and report.waves):
        return {}
    found = report.config.tactics(report.problem, report.device, report.waves.per_wave)
    return {tactic.topic: tactic for tactic in found}


def team(report: Report) -> str:
    """What holds a tile at the level of a warp."""
    assert report.plan
    return "warpgroup" if report.plan.main_stage.work.pipe == "wgmma" else "warp"


def is_untraced(report: Report) -> bool:
    """A user's kernel of which nothing was counted, so that the model knows nothing of it."""
    assert report.problem and report.plan
    return report.problem.is_users_kernel and not report.plan.main_stage.work.is_traced


def per_call(report: Report) -> list[StageReport]:
    return [stage for stage in report.stages if not stage.stage.once]


def stage_share(report: Report, stage: StageReport) -> float:
    """Of the call's time; of its bytes where there is no time."""
    stages = per_call(report)
    times = [each.timing.microseconds for each in stages if each.timing]
    if stage.timing and len(times) == len(stages):
        return stage.timing.microseconds / sum(times)
    return stage.stage.work.dram_bytes / (sum(each.stage.work.dram_bytes for each in stages) or 1)


def term(report: Report, name: str) -> float:
    """The model's microseconds for one part of the main stage."""
    timing = report.main.timing if report.main else None
    return dict(timing.terms).get(name, 0.0) if timing else 0.0


def pressure(report: Report, name: str) -> float:
    """How much a term matters, from 0 to 1. One far below the longest is hidden behind it."""
    timing = report.main.timing if report.main else None
    if timing is None or not timing.terms:
        return 0.5
    return (term(report, name) / timing.terms[0][1]) ** 2


def weight(before: Report, after: Report, name: str, was: float, now: float) -> float:
    """The cost of a change in a count that one of the model's terms is proportional to."""
    change = (now - was) / max(was, now)
    return change * max(pressure(before, name), pressure(after, name))


def balance(report: Report) -> float:
    """The average SM's work over the busiest one's."""
    assert report.plan and report.device and report.resources and report.occupancy
    stage, device = report.plan.main_stage, report.device
    return 1 / (
        model.busiest_share(stage, report.resources, report.occupancy.blocks_per_sm, device) * device.sms
    )


def has_uneven_tiles(report: Report) -> bool:
    """They differ in length, so that counting them does not tell how busy an SM is."""
    return not math.isclose(balance(report), balance_of_tiles(report))


def balance_of_tiles(report: Report) -> float:
    """The average SM's tiles over the busiest one's."""
    assert report.plan and report.device and report.resources and report.occupancy
    stage, device = report.plan.main_stage, report.device
    most = model.busiest_tiles(stage, report.resources, report.occupancy.blocks_per_sm, device)
    return model.tiles_of(stage) / (most * device.sms)


def resident_warps(report: Report) -> int:
    """On the busiest SM. Fewer than occupancy allows if the grid is small."""
    assert report.plan and report.device and report.occupancy
    stage = report.plan.main_stage
    blocks = model.resident_blocks(stage, report.occupancy.blocks_per_sm, report.device)
    return blocks * ceil_div(stage.threads, report.device.warp_size)


def tile_noun(report: Report) -> str:
    """A persistent grid has more tiles than blocks."""
    assert report.plan
    stage = report.plan.main_stage
    return "tile" if model.tiles_of(stage) > stage.blocks else "block"


def slot_sizes(slots: tuple[Slot, ...]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for name, size in _leaves(slots, 1):
        sizes[name] = sizes.get(name, 0) + size
    return sizes


def _leaves(slots: tuple[Slot, ...], copies: int) -> Iterator[tuple[str, int]]:
    for slot in slots:
        if slot.children:
            yield from _leaves(slot.children, copies * slot.copies)
        else:
            yield slot.name, slot.size * slot.copies * copies


def size_of(report: Report) -> int:
    """What its throughput counts: the problem's operations, or its bytes."""
    assert report.problem
    return report.problem.minimum_bytes if report.problem.unit == "B" else report.problem.operations
