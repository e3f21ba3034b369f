"""What holds one config back: its bottleneck, and the waste that feeds it."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.core.report import Report
from explorer.explanations import facts
from explorer.explanations.line_causes import line_waste
from explorer.explanations.triton_knobs import remedy
from explorer.explanations.words import (
    Finding,
    about,
    blocks_fit,
    capitalised,
    count,
    limiters,
    number,
)
from explorer.hardware.waves import blocks_at_once
from explorer.prediction import model
from explorer.prediction.constants import Constants
from explorer.prediction.predict import demand_on
from explorer.units import ceil_div, format_bytes, format_rate, format_share

PIPES = {
    "fp32": "the float32 units",
    "fp16": "the float16 units",
    "dp4a": "the dp4a units",
    "mma": "the tensor cores",
    "wgmma": "the tensor cores",
}


def bottleneck(report: Report) -> str:
    """The main stage's limit, with the numbers behind it. It follows "The limit is "."""
    assert report.main and report.main.timing and report.device and report.problem
    work, timing, device = report.main.stage.work, report.main.timing, report.device
    busy = _busy(report)
    match timing.bottleneck:
        case model.MATH:
            return f"arithmetic: {busy}"
        case model.DRAM:
            rate = format_rate(device.bytes_per_second, "B")
            again = model.reread_bytes(work, device)
            more = f", and a predicted {format_bytes(round(again))} again that L2 cannot keep"
            more *= again > work.dram_bytes / 20
            return f"DRAM bandwidth: {format_bytes(work.dram_bytes)} must cross at {rate}{more}, so {busy}"
        case model.L2:
            dear = {"scattered stores": work.scattered_stores, "sectors of atomics": work.atomic_sectors}
            what = max(dear, key=lambda name: dear[name])
            among = f", with {dear[what]:,.0f} {what}" if dear[what] > work.l2_bytes / 512 else ""
            return f"the L2 cache: the blocks ask it for {format_bytes(work.l2_bytes)}{among}, so {busy}"
        case model.SHARED:
            return f"{_unit(report, model.SHARED)}, which delivers 128 bytes a clock to an SM: {busy}"
        case model.ISSUE:
            return f"instruction issue, loads and address arithmetic included: {busy}"
        case model.TMA:
            return f"TMA, which copies a row at a time: {busy}"
        case model.EXPONENTIALS:
            what = "exponentials and the like" if work.is_traced else "the softmax's exponentials"
            return f"{what}, of which an SM does {model.EXPONENTIALS_PER_CLOCK} a clock: {busy}"
        case model.ATOMICS:
            return f"atomics that queue for the same few addresses: {busy}"
        case model.STARTS:
            return f"starting blocks that each do little: {busy}"
        case model.SPILLS:
            return f"register spills: {_spills(report)}"
        case model.LAUNCH:
            return "the launch itself: the problem is so small that starting a kernel outlasts its work"
    return f"latency: {_waiting(report)}. Even the busiest unit mostly waits: {busy}"


def _unit(report: Report, name: str) -> str:
    assert report.plan and report.resources
    work = report.plan.main_stage.work
    return {
        model.MATH: work.busiest_pipe or PIPES[work.pipe or "fp32"],
        model.TMA: "the TMA unit",
        model.EXPONENTIALS: "the special-function units",
        model.ATOMICS: "the atomic unit of L2",
        model.STARTS: "the block scheduler",
        model.SHARED: "shared memory" if report.resources.shared_bytes else "the L1 cache",
        model.ISSUE: "the warp schedulers",
        model.L2: "the path from L2",
        model.DRAM: "DRAM",
    }[name]


def _busy(report: Report) -> str:
    """The busiest unit, and for how much of the time it works."""
    assert report.main and report.main.timing
    timing = report.main.timing
    name, load = timing.loads[0]
    unit, share = _unit(report, name), load / timing.microseconds
    where = " on the busiest SM" if name != model.DRAM and facts.balance(report) < 0.95 else ""
    how_long = "all the time" if share >= 1 else f"{format_share(share)} of the time"
    return f"{unit} {'are' if unit.endswith('s') else 'is'} busy {how_long}{where}"


def waste(report: Report) -> Iterator[Finding]:
    """Everything that costs time besides the bottleneck itself."""
    assert report.plan and report.main
    share = facts.stage_share(report, report.main)
    for find in (_idle_sms, _clusters, _padding, _memory_waste, _tactics, _occupancy):
        for finding in find(report):
            yield Finding(finding.sentence, finding.cost * share, finding.topic)
    yield from line_waste(report)
    yield from _other_stages(report)


def fitting(report: Report) -> str:
    """Why no more blocks fit on an SM."""
    assert report.occupancy and report.resources and report.plan
    fit, resources = report.occupancy, report.resources
    causes = {
        "registers": f"{about(report)}{resources.registers} registers for each of "
        f"{report.plan.main_stage.threads:,} threads",
        "shared": f"{format_bytes(resources.shared_bytes)} of shared memory a block",
        "barriers": f"{resources.barriers} named barriers a block",
    }
    if fit.limits.get("clusters") == fit.blocks_per_sm:
        causes["clusters"] = f"{resources.cluster} blocks a cluster"
    reasons = [causes[name] for name in fit.limiters if name in causes]
    if not reasons:
        slots = replace(fit, limiters=tuple(name for name in fit.limiters if name != "clusters"))
        return f"{blocks_fit(fit.blocks_per_sm)} on an SM, filling {limiters(slots)}"
    return f"at {' and '.join(reasons)}, {blocks_fit(fit.blocks_per_sm)} on an SM"


def _waiting(report: Report) -> str:
    assert report.plan
    work, warps = report.plan.main_stage.work, facts.resident_warps(report)
    trips = round(work.steps)
    if _takes_turns(report):
        return (
            "a warp waits for each product before it goes on, so the tensor cores take turns with its other work, "
            f"with {count(warps, 'warp')} on an SM to fill the gaps"
        )
    if trips <= 2 < work.barriers:
        return (
            f"a block waits at {count(round(work.barriers), 'barrier')} and for its data, with "
            f"{count(warps, 'warp')} on an SM to fill the gaps"
        )
    if trips <= 2:
        return (
            f"each {facts.tile_noun(report)} does so little that starting it, waiting for its data and storing "
            f"its results take most of its time, with {count(warps, 'warp')} on an SM to fill the gaps"
        )
    overlap = "one at a time" if work.steps_in_flight == 1 else f"{number(work.steps_in_flight)} at a time"
    return (
        f"a {'block' if work.is_traced else 'tile'} makes {count(trips, 'trip')} to memory, {overlap}, and an SM has "
        f"{'only ' if warps <= 16 else ''}{count(warps, 'warp')} to switch between while they wait"
    )


def _takes_turns(report: Report) -> bool:
    """Its copies arrive in good time, so that it is the products that its warps wait for."""
    assert report.main and report.main.timing and report.device
    work = report.main.stage.work
    if not work.tensor_clocks or work.products_run_on or work.steps_in_flight == 1:
        return False
    copying = demand_on(report.main, report.device, "cold").ring_trips * Constants.ring_microseconds
    return copying < report.main.timing.microseconds / 2


def _spills(report: Report) -> str:
    assert report.resources
    resources = report.resources
    return (
        f"a thread needs more than its {resources.registers} registers, so {about(report)}"
        f"{max(resources.spill_bytes, resources.stack_bytes):,} bytes of its values live in memory"
    )


def _idle_sms(report: Report) -> Iterator[Finding]:
    assert report.plan and report.device and report.waves
    tiles, sms, noun = model.tiles_of(report.plan.main_stage), report.device.sms, facts.tile_noun(report)
    waves, lost = report.waves, 1 - facts.balance(report)
    if (blocks := report.plan.main_stage.blocks) < sms:
        idle = format_share(1 - facts.balance_of_tiles(report))
        sentence = f"With only {count(blocks, 'block')} for {sms} SMs, {idle} of the GPU sits idle."
    elif facts.has_uneven_tiles(report):
        sentence = (
            f"The {tiles:,} {noun}s differ in length and fall unevenly on the {sms} SMs, so the average SM idles "
            f"for {format_share(lost)} of the time."
        )
    elif waves.count > 1 and waves.tail:
        sentence = (
            f"The {tiles:,} {noun}s run in {count(waves.count, 'wave')} of {waves.per_wave:,}, and the last has "
            f"only {waves.tail:,}: the average SM idles for {format_share(lost)} of the time."
        )
    else:
        most = ceil_div(tiles, sms)
        sentence = (
            f"The {tiles:,} {noun}s do not divide evenly among {sms} SMs: {tiles % sms} SMs get {number(most)} "
            f"and the rest {number(most - 1)}, so the average SM idles for {format_share(lost)} of the time."
        )
    yield Finding(sentence, lost * (1 - 0.8 * facts.pressure(report, model.DRAM)), "waves")


def _padding(report: Report) -> Iterator[Finding]:
    assert report.plan
    useful = report.plan.useful_share
    axes = filter(None, [*report.plan.tiling, report.plan.depth])
    axis = min(axes, key=lambda each: each.filled, default=None)
    if (1 - report.plan.masked_share) ** 2 <= useful < 1:
        cause = "scores that the mask hides are computed too"
    elif axis and axis.filled**2 <= useful:
        cause = f"{axis.extent:,} {axis.name} are rounded up to {axis.computed:,}"
        if axis.extent == 1:
            cause = f"the {axis.name} are rounded up from 1 to {axis.computed:,}"
    else:
        cause = "the rest falls on the padding that rounds the problem up to whole tiles and packs"
    share = f"Only {format_share(useful)}".replace("Only under", "Under")
    sentence = f"{share} of the work is useful: {cause}."
    yield Finding(sentence, (1 - useful) * (1 - 0.6 * facts.pressure(report, model.DRAM)), "useful work")


def _memory_waste(report: Report) -> Iterator[Finding]:
    assert report.plan and report.resources and report.main and report.main.timing
    ways = report.plan.main_stage.work.bank_conflicts
    if ways > 1:
        sentence = (
            f"Shared memory has {ways}-way bank conflicts: lanes of a warp ask one bank for different words, "
            f"so an access takes {number(ways)} turns."
        )
        yield Finding(sentence, (1 - 1 / ways) * max(0.2, facts.pressure(report, model.SHARED)), "banks")
    if report.resources.spill_bytes and report.main.timing.bottleneck != model.SPILLS:
        sentence = f"Registers spill: {_spills(report)}.{remedy(report, 'spills')}"
        yield Finding(sentence, 0.1 + facts.pressure(report, model.SPILLS), "spills")
    scattered = facts.requests(report).items()
    name, request = max(scattered, key=lambda item: item[1].sectors / item[1].fewest, default=("", None))
    if request and request.sectors >= 1.5 * request.fewest:
        sentence = (
            f"A warp's access '{name}' is scattered: it touches {request.sectors} sectors of 32 bytes where "
            f"{number(request.fewest)} would hold its data."
        )
        matters = max(facts.pressure(report, model.L2), facts.pressure(report, model.SHARED) / 2)
        yield Finding(sentence, (1 - request.fewest / request.sectors) * matters, "sectors")


def _tactics(report: Report) -> Iterator[Finding]:
    return (Finding(each.sentence, each.cost, each.topic) for each in facts.tactics(report).values())


def _occupancy(report: Report) -> Iterator[Finding]:
    assert report.occupancy and report.plan and report.device
    fit = report.occupancy
    is_grid_the_limit = report.plan.main_stage.blocks <= (fit.blocks_per_sm - 1) * report.device.sms
    if fit.fraction <= 0.5 and not is_grid_the_limit:
        sentence = f"{capitalised(fitting(report))}: {format_share(fit.fraction)} occupancy."
        if report.is_triton:
            sentence += remedy(report, "occupancy")
        elif report.plan.main_stage.work.pipe == "wgmma" and facts.pressure(report, model.LATENCY) < 1:
            sentence += " Few warps are needed, since TMA and wgmma both run in the background."
        yield Finding(sentence, 0.06 + 0.3 * facts.pressure(report, model.LATENCY), "occupancy")


def _clusters(report: Report) -> Iterator[Finding]:
    assert report.occupancy and report.resources and report.plan and report.device and report.waves
    per_sm, cluster = report.occupancy.blocks_per_sm, report.resources.cluster
    at_once, places = blocks_at_once(report.device, per_sm, cluster), report.device.sms * per_sm
    if at_once < min(places, blocks := report.plan.main_stage.blocks):
        sentence = (
            f"A cluster of {cluster} blocks must lie within one group of SMs (a GPC), so "
            f"{'about ' * (report.waves.source == 'predicted')}{at_once:,} blocks run at once instead of {places:,}."
        )
        lost = max(1 - at_once / places, 1 - ceil_div(blocks, places) / ceil_div(blocks, at_once))
        yield Finding(sentence, lost, "clusters")


def _other_stages(report: Report) -> Iterator[Finding]:
    others = [stage for stage in facts.per_call(report) if stage is not report.main]
    if not others:
        return
    share = sum(facts.stage_share(report, stage) for stage in others)
    moved = format_bytes(sum(stage.stage.work.dram_bytes for stage in others))
    longest = max(others, key=lambda stage: facts.stage_share(report, stage))
    subject = (
        f"The extra stage '{longest.name}' moves {moved} and takes"
        if len(others) == 1
        else f"{capitalised(count(len(others), 'extra stage'))}, of which '{longest.name}' is the longest, move "
        f"{moved} and take"
    )
    yield Finding(f"{subject} {format_share(share)} of the time.", share, "stages")
