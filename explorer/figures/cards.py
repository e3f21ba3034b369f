"""The four headline figures of a report, as text, each with its source and how it has moved."""

from collections.abc import Sequence
from typing import NamedTuple

from explorer.core.report import Peer, Report, Timing
from explorer.explanations.explain import is_same_time
from explorer.explanations.facts import team
from explorer.units import format_bytes, format_rate, format_ratio, format_share, format_time

_LIMITERS = {
    "warps": "warp slots",
    "registers": "registers",
    "shared": "shared memory",
    "blocks": "block slots",
    "barriers": "barriers",
    "clusters": "clusters",
}


class Card(NamedTuple):
    title: str
    value: str = "–"
    change: str = ""
    lines: tuple[str, ...] = ()
    source: str = ""


SHARED_UNKNOWN = Card("Shared memory", lines=("not known",))
WAVES_UNKNOWN = Card("Waves", lines=("not known",))


def tile_line(report: Report) -> str:
    """In elements: rows, columns and, where there is a sum, the depth of one step."""
    plan = report.plan
    if not (plan and plan.tiling):
        return ""
    block = (*plan.tile("block"), *([plan.depth.block] if plan.depth else []))
    shapes = {"block": block, team(report): plan.tile("warp")}
    return ", ".join(
        f"{level} {' × '.join(f'{size:,}' for size in shape)}" for level, shape in shapes.items()
    )


def workspace_card(report: Report, before: Report | None = None) -> Card:
    if not (workspace := report.workspace):
        return Card("Workspace")
    if report.is_triton:
        return _shared_card(report, before)
    total, shared = format_bytes(workspace.total_bytes), format_bytes(report.shared_bytes or 0)
    old_total = format_bytes(before.workspace.total_bytes) if before and before.workspace else None
    lines = [f"{shared} shared per block"]
    if workspace.persistent_bytes:
        lines.append(f"{format_bytes(workspace.persistent_bytes)} packed beforehand")
    return Card("Workspace", total, _was(total, old_total) or "global", tuple(lines), workspace.source)


def _shared_card(report: Report, before: Report | None) -> Card:
    """A Triton kernel seldom has a workspace, and its shared memory is what its user runs out of."""
    assert report.device
    if report.shared_bytes is None:
        return SHARED_UNKNOWN
    shared = format_bytes(report.shared_bytes)
    old = format_bytes(before.shared_bytes) if before and before.shared_bytes is not None else None
    line = f"per block, of {format_bytes(report.device.shared_per_block)}"
    return Card("Shared memory", shared, _was(shared, old), (line,), "compiled")


def occupancy_card(report: Report, before: Report | None = None) -> Card:
    fit, resources = report.occupancy, report.resources
    if not (fit and resources):
        return Card("Occupancy", lines=("not known",))
    share = format_share(fit.fraction)
    old_share = format_share(before.occupancy.fraction) if before and before.occupancy else None
    second = f"limit: {', '.join(_LIMITERS[name] for name in fit.limiters)}"
    if resources.spill_bytes:
        second = f"spills {format_bytes(resources.spill_bytes)}; {second}"
    lines = (f"{_count(fit.blocks_per_sm, 'block')}, {_count(fit.warps_per_sm, 'warp')} per SM", second)
    return Card("Occupancy", share, _was(share, old_share), lines, fit.source)


def throughput_card(report: Report, before: Report | None = None, peers: Sequence[Peer] = ()) -> Card:
    timing, rate = report.timing, report.throughput
    if not (timing and rate):
        return Card("Throughput", lines=("no time",))
    lines = [_time_line(timing)]
    if peers:
        about = "" if timing.is_real else "about "
        lines.append(
            f"{about}{format_ratio(peers[0].timing.microseconds / timing.microseconds)} {peers[0].name}'s speed"
        )
    elif timing.uncalibrated:
        lines.append("a roofline bound" if timing.is_bound else "uncalibrated for this GPU")
    value = ("≤ " if timing.is_bound else "") + format_rate(rate.per_second, rate.unit)
    return Card("Throughput", value, _gain(report, before), tuple(lines), timing.source)


def useful_work_card(report: Report, before: Report | None = None) -> Card:
    """The share of the issued arithmetic that is not padding. The waves are beside it, not part of it."""
    if not report.plan:
        return Card("Useful work")
    if report.is_triton:
        return _waves_card(report, before)
    share = format_share(report.plan.useful_share)
    old_share = format_share(before.plan.useful_share) if before and before.plan else None
    lines = ["of the work issued"]
    if waves := report.waves:
        mark = "~" if waves.source == "predicted" else ""
        lines.append(f"{mark}{_count(waves.count, 'wave')}, {format_share(waves.used)} full")
    return Card("Useful work", share, _was(share, old_share), tuple(lines), "exact")


def _waves_card(report: Report, before: Report | None) -> Card:
    """Nothing counts what a Triton kernel's masks throw away, so its useful work is not known."""
    if not (waves := report.waves):
        return WAVES_UNKNOWN
    old = f"{before.waves.count:,}" if before and before.waves else None
    lines = (
        f"{_count(waves.blocks, 'block')}, {waves.per_wave:,} at a time",
        f"{format_share(waves.used)} full",
    )
    return Card("Waves", f"{waves.count:,}", _was(f"{waves.count:,}", old), lines, waves.source)


def _time_line(timing: Timing) -> str:
    time = format_time(timing.microseconds)
    if timing.is_bound:
        return f"at least {time}"
    if timing.band:
        return f"{time} ({format_time(timing.band[0])} to {format_time(timing.band[1])})"
    return f"{time}, spread {format_time(timing.spread)}"


def _gain(report: Report, before: Report | None) -> str:
    if not (before and before.timing and before.throughput and report.timing and report.throughput):
        return ""
    if before.timing.is_real != report.timing.is_real or before.throughput.unit != report.throughput.unit:
        return ""  # not like with like
    gain = report.throughput.per_second / before.throughput.per_second - 1
    is_same_work = (
        before.problem and report.problem and before.problem.operations == report.problem.operations
    )
    if abs(gain) < 0.005 or (is_same_work and is_same_time(before.timing, report.timing)):
        return "same"
    # No percentage: the sentence gives one, of the time, and that of the throughput would differ from it.
    now, was = (format_rate(rate.per_second, rate.unit) for rate in (report.throughput, before.throughput))
    return f"{'▲' if gain > 0 else '▼'} was {was.removesuffix(' ' + now.split()[-1])}"


def _was(now: str, before: str | None) -> str:
    return f"was {before}" if before not in (None, now) else ""


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
