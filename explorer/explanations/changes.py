"""What differs between two reports, each difference with the share of the time that it may explain."""

import math
from collections.abc import Iterator

from explorer.core.report import Report
from explorer.explanations import facts
from explorer.explanations.line_causes import line_changes
from explorer.explanations.traffic_changes import traffic_changes
from explorer.explanations.words import (
    Finding,
    about,
    blocks_fit,
    by,
    capitalised,
    count,
    from_to_bytes,
    listed,
    number,
    rose,
)
from explorer.hardware.banks import bank_conflicts
from explorer.prediction import model
from explorer.recorded.gpus import gpu_name
from explorer.units import format_bytes, format_ratio, format_share, format_time


def causes(before: Report, after: Report) -> list[Finding]:
    """Differences that bear on time, the weightiest first."""
    assert before.plan and after.plan
    found = [*_stages(before, after), *_useful_work(before, after), *_memory(before, after)]
    found += [*_tactics(before, after), *_peak(before, after)]
    if before.occupancy and after.occupancy:
        found += [*_occupancy(before, after), *_spills(before, after)]
    if before.waves and after.waves:
        found += _waves(before, after)
    if facts.size_of(before) == facts.size_of(after):
        found += _other_stage_times(before, after)
        if before.plan.main_stage.work.is_traced and after.plan.main_stage.work.is_traced:
            found += line_changes(before, after)
        if facts.is_untraced(before) == facts.is_untraced(after):
            found += traffic_changes(before, after, {finding.topic for finding in found})
    else:  # more work takes longer whatever the config, so only shares and rates compare
        found += [*_launch(before, after), *_intensity(before, after)]
    return sorted(found, key=lambda finding: -abs(finding.cost))


def _stages(before: Report, after: Report) -> Iterator[Finding]:
    for report, other, sign in ((after, before, 1), (before, after, -1)):
        others = {stage.name for stage in facts.per_call(other)}
        only_here = [
            each for each in facts.per_call(report) if each is not report.main and each.name not in others
        ]
        if not only_here:
            continue
        names = listed(f"'{stage.name}'" for stage in only_here)
        moved = format_bytes(sum(stage.stage.work.dram_bytes for stage in only_here))
        times = [stage.timing.microseconds for stage in only_here if stage.timing]
        cost = f"{moved} of traffic" + (f" and {format_time(sum(times))}" if times else "")
        stages = "stage" if len(only_here) == 1 else "stages"
        sentence = (
            f"Each call now also runs the {stages} {names}, which costs {cost}."
            if sign > 0
            else f"A call no longer runs the {stages} {names}, which saves {cost}."
        )
        yield Finding(sentence, sign * sum(facts.stage_share(report, each) for each in only_here), "stages")


def _tactics(before: Report, after: Report) -> Iterator[Finding]:
    old = facts.tactics(before)
    for topic, now in facts.tactics(after).items():
        if (was := old.get(topic)) and was.state != now.state:
            yield Finding(now.sentence, now.cost - was.cost, topic)


def _peak(before: Report, after: Report) -> Iterator[Finding]:
    assert before.plan and after.plan and before.device and after.device
    old, new = before.plan.main_stage, after.plan.main_stage
    if not (old.work.pipe and new.work.pipe) or gpu_name(before.device) != gpu_name(after.device):
        return  # another GPU's peak has a sentence of its own
    was, now = model.peak_of(old, after.device), model.peak_of(new, after.device)
    if not (was and now) or was == now:
        return
    if old.work.pipe != new.work.pipe:
        how = f"with {new.work.pipe} instead of {old.work.pipe}"
    else:
        how = f"in {new.work.dtype} instead of {old.work.dtype}"
    sentence = f"It multiplies {how}, so its peak is {format_ratio(now / was)} as high."
    yield Finding(sentence, math.log(was / now), "pipe")


def _launch(before: Report, after: Report) -> Iterator[Finding]:
    if before.timing and after.timing and before.timing.is_real == after.timing.is_real:
        was, now = (
            min(0.999, dict(timing.terms).get(model.LAUNCH, 0) / timing.microseconds)
            for timing in (before.timing, after.timing)
        )
        if abs(now - was) > 0.1:
            sentence = (
                f"Launching takes about {format_share(now)} of the time instead of {format_share(was)}."
            )
            yield Finding(sentence, math.log((1.1 - was) / (1.1 - now)), "launch")


def _intensity(before: Report, after: Report) -> Iterator[Finding]:
    assert before.problem and after.problem
    if after.problem.unit == "B" or not (before.problem.minimum_bytes and after.problem.minimum_bytes):
        return
    was, now = (
        facts.size_of(report) / max(1, sum(each.stage.work.dram_bytes for each in facts.per_call(report)))
        for report in (before, after)
    )
    if abs(now - was) > 2 * facts.NOTICEABLE * max(was, now):
        sentence = f"Arithmetic for each byte of DRAM traffic {rose(was, now)} {by(now / was)}."
        yield Finding(sentence, facts.weight(before, after, model.DRAM, now, was), "intensity")


def _other_stage_times(before: Report, after: Report) -> Iterator[Finding]:
    old = {stage.name: stage.timing for stage in facts.per_call(before)}
    for stage in facts.per_call(after):
        was, now = old.get(stage.name), stage.timing
        if stage is after.main or not (was and now and after.timing):
            continue
        is_alike = was.is_real == now.is_real
        earlier, later = (each.microseconds if is_alike else each.predicted for each in (was, now))
        if earlier and later and abs(cost := (later - earlier) / after.timing.microseconds) > 0.03:
            times = (
                f"{format_time(later)} instead of {format_time(earlier)}{', by the model' * (not is_alike)}"
            )
            yield Finding(f"The stage '{stage.name}' takes {times}.", cost, "stage times")


def _useful_work(before: Report, after: Report) -> Iterator[Finding]:
    assert before.plan and after.plan
    was, now = before.plan.useful_share, after.plan.useful_share
    if abs(now - was) > 0.02:
        by_mask = math.log((1 - after.plan.masked_share) / (1 - before.plan.masked_share))
        if by_mask / math.log(now / was) > 0.5:
            cause = (
                f"{'more' if now < was else 'fewer'} of the scores that it computes are hidden by the mask"
            )
        else:
            cause = f"{'more' if now < was else 'less'} of each tile is padding"
        sentence = f"Useful work {rose(was, now)} from {format_share(was)} to {format_share(now)}: {cause}."
        yield Finding(
            sentence, math.log(was / now) * (1 - 0.6 * facts.pressure(after, model.DRAM)), "useful work"
        )


def _memory(before: Report, after: Report) -> Iterator[Finding]:
    assert before.plan and after.plan
    was, now = (report.plan.main_stage.work.bank_conflicts for report in (before, after) if report.plan)
    if was != now:
        if now == 1:
            sentence = f"The {was}-way bank conflicts are gone: a warp's lanes now fall in different banks."
            for access in facts.shared_accesses(after):
                if (ways := bank_conflicts(access.addresses, access.access_bytes)) > 1:
                    sentence = (
                        f"The {was}-way bank conflicts are gone from the main loop's reads, though the "
                        f"{access.name} has {ways}-way ones."
                    )
        else:
            earlier = "" if was == 1 else f" instead of {was}-way"
            sentence = (
                f"Shared memory now has {now}-way bank conflicts{earlier}, so an access takes "
                f"{number(now)} turns."
            )
        cost = facts.weight(before, after, model.SHARED, was, now)
        yield Finding(sentence, cost + math.copysign(0.1, now - was), "banks")

    old, new = facts.requests(before), facts.requests(after)
    scatter = {
        name: math.log(new[name].sectors / new[name].fewest * old[name].fewest / old[name].sectors)
        for name in new
        if name in old
    }
    name = max(scatter, key=lambda name: abs(scatter[name]), default="")
    if name and abs(scatter[name]) > 0.25:
        used, is_worse = new[name].fewest / new[name].sectors, scatter[name] > 0
        sentence = (
            f"A warp's access '{name}' is {'more scattered' if is_worse else 'better coalesced'}: it touches "
            f"{count(new[name].sectors, 'sector')} of 32 bytes and uses {format_share(used)} of their bytes (it was "
            f"{format_share(old[name].fewest / old[name].sectors)})."
        )
        cost = facts.weight(before, after, model.L2, 1, math.exp(scatter[name]))
        yield Finding(sentence, cost + math.copysign(0.06, scatter[name]), "sectors")


def _occupancy(before: Report, after: Report) -> Iterator[Finding]:
    assert before.occupancy and after.occupancy and before.resources and after.resources
    assert before.plan and after.plan and after.device
    old, new = before.occupancy, after.occupancy
    threads = before.plan.main_stage.threads, after.plan.main_stage.threads
    registers = before.resources.registers, after.resources.registers
    shared = before.resources.shared_bytes, after.resources.shared_bytes
    moved = {}
    if threads[0] != threads[1]:
        moved["warps"] = f"a block has {threads[1]:,} threads instead of {threads[0]:,}"
    if registers[0] != registers[1]:
        moved["registers"] = (
            f"registers {rose(*registers)} from {about(before)}{registers[0]} to {about(after)}{registers[1]}"
        )
    if shared[0] != shared[1]:
        moved["shared"] = f"shared memory per block {rose(*shared)} {from_to_bytes(*shared)}"
    barriers = before.resources.barriers, after.resources.barriers
    if barriers[0] != barriers[1]:
        moved["barriers"] = f"named barriers {rose(*barriers)} from {barriers[0]} to {barriers[1]}"

    if old.blocks_per_sm == new.blocks_per_sm and old.warps_per_sm == new.warps_per_sm:
        if moved:
            still = f"{blocks_fit(new.blocks_per_sm)} on an SM, as before"
            yield Finding(f"{capitalised(listed(moved.values()))}, but {still}.", 0.0, "occupancy")
        return
    pipes = {before.plan.main_stage.work.pipe, after.plan.main_stage.work.pipe}
    if "wgmma" in pipes and (len(pipes) > 1 or old.blocks_per_sm == new.blocks_per_sm):
        return  # stages hide its latency, and a block's count of warps does not
    binding = (new if new.blocks_per_sm < old.blocks_per_sm else old).limiters
    sizes = {"warps": threads, "registers": registers, "shared": shared, "barriers": barriers}
    fewer = old.blocks_per_sm - new.blocks_per_sm
    # Only what grew can push blocks out, and only what shrank can let them in.
    reasons = [
        text
        for name, text in moved.items()
        if (name == "warps" or (fewer and name in binding)) and (sizes[name][1] - sizes[name][0]) * fewer >= 0
    ]
    if not reasons and before.device == after.device:
        return
    reason = listed(reasons) if reasons else f"an SM of {after.device.name} has other limits"
    if old.blocks_per_sm == new.blocks_per_sm:
        outcome = f"an SM holds {count(new.warps_per_sm, 'warp')} instead of {number(old.warps_per_sm)}"
    else:
        outcome = f"{blocks_fit(new.blocks_per_sm)} on an SM instead of {number(old.blocks_per_sm)}"
    was, now = facts.resident_warps(before), facts.resident_warps(after)
    if old.warps_per_sm == new.warps_per_sm:
        effect = f", with the same {count(new.warps_per_sm, 'warp')} in all"
    elif was == now:
        effect = ", though the grid is too small for that to matter"
    elif now == new.warps_per_sm and was == old.warps_per_sm:
        effect = f": {'fewer' if now < was else 'more'} warps to hide latency"
    else:
        effect = f"; this grid gives it {count(now, 'warp')} to hide latency with (it was {number(was)})"
    cost = 0.5 * facts.weight(before, after, model.LATENCY, now, was) + 0.04 * ((was > now) - (was < now))
    yield Finding(f"{capitalised(reason)}, so {outcome}{effect}.", cost, "occupancy")


def _spills(before: Report, after: Report) -> Iterator[Finding]:
    assert before.resources and after.resources
    was, now = before.resources.spill_bytes, after.resources.spill_bytes
    if abs(now - was) <= facts.NOTICEABLE * max(was, now):
        return
    if now == 0:
        sentence = f"Everything fits in registers now, where {about(before)}{was:,} bytes a thread spilled to memory."
    elif was == 0:
        sentence = (
            f"A thread now needs more than its {after.resources.registers} registers, so {about(after)}{now:,} "
            "bytes spill to memory."
        )
    else:
        sentence = f"Spills to memory {rose(was, now)} from {was:,} to {about(after)}{now:,} bytes a thread."
    yield Finding(
        sentence,
        facts.weight(before, after, model.SPILLS, was, now) + math.copysign(0.1, now - was),
        "spills",
    )


def _waves(before: Report, after: Report) -> Iterator[Finding]:
    assert before.waves and after.waves and after.device and after.plan
    was, now = facts.balance(before), facts.balance(after)
    if abs(now - was) < 0.04:
        return
    waves, sms, noun = after.waves, after.device.sms, facts.tile_noun(after)
    grid = count(waves.blocks, noun)
    if waves.blocks != before.waves.blocks:
        grid += f" (it was {number(before.waves.blocks)})"
    if waves.blocks < sms:
        how = f"for {sms} SMs"
    elif after.plan.main_stage.blocks < sms:
        how = f"in {count(after.plan.main_stage.blocks, 'block')} for {sms} SMs"
    elif facts.has_uneven_tiles(after):
        how = f"of unequal length, dealt {'less' if now < was else 'more'} evenly to {sms} SMs"
    elif waves.count > 1 and waves.tail:
        how = f"in {count(waves.count, 'wave')} of {waves.per_wave:,} with {waves.tail:,} in the last"
    else:
        how = f"over {sms} SMs"
    sentence = (
        f"The grid is {grid} {how}, so the average SM is busy {format_share(now)} of the time instead of "
        f"{format_share(was)}."
    )
    yield Finding(sentence, math.log(was / now) * (1 - 0.8 * facts.pressure(after, model.DRAM)), "waves")
