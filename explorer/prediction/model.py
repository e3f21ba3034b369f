"""The time model: how long each part of the GPU is kept busy, and how those times overlap.

A kernel ends when its busiest SM does. `demand_of` asks how long each unit of that SM would need at its
peak rate. `terms` scales those times by fitted constants and adds the waiting that too few warps cannot
hide. `total` overlaps the terms. The arithmetic works on NumPy arrays too, which is how it is fitted.
"""

import math
from dataclasses import dataclass
from typing import Any

from explorer.core.plan import Stage, Work
from explorer.core.problem import Problem
from explorer.core.report import Resources
from explorer.hardware.banks import LINE_BYTES, SECTOR_BYTES, WORD_BYTES
from explorer.hardware.device import Device
from explorer.hardware.occupancy import SCHEDULERS
from explorer.hardware.waves import blocks_at_once
from explorer.prediction.constants import Constants
from explorer.units import ceil_div

L2_BYTES_PER_CLOCK = 64  # to one SM
EXPONENTIALS_PER_CLOCK = 16  # of one SM
LONE_SM_GAIN = 2.5  # how much more of L2's bandwidth an SM gets while the others leave it alone
L1_BYTES = 24 * 1024  # beyond what shared memory can take of the same storage
L2_KEEPS = 0.5  # of its size: each half of the SMs has its own copy of what it reads
NEARLY_EVEN = 1.1  # the longest block over the average

MATH = "math"
SHARED = "shared memory"
ISSUE = "instruction issue"
L2 = "L2"
DRAM = "DRAM"
SPILLS = "spills"
LATENCY = "latency"
DRAIN = "draining"
LAUNCH = "launch"
TMA = "TMA"
EXPONENTIALS = "exponentials"
ATOMICS = "atomics"
STARTS = "starting blocks"


@dataclass(frozen=True)
class Demand:
    """What one launch asks of its busiest SM. The first six are microseconds at the peak rate."""

    math: Any
    shared: Any
    issue: Any
    l2: Any
    dram: Any
    spills: Any
    rounds: Any  # tiles that the SM must start one after another, with no other team at work
    trips: Any  # to global memory, one after another
    warps: Any  # per scheduler, on average
    spilled_to_dram: Any = 0.0  # microseconds, as the first six
    # Microseconds if each took one clock, or as long as the load of a sector.
    scattered_loads: Any = 0.0
    scattered_stores: Any = 0.0
    atomic_sectors: Any = 0.0
    contended_atomics: Any = 0.0
    starts: Any = 0.0
    barriers: Any = 0.0
    lockstep: Any = 0.0  # one over the blocks on the SM, if their warps wait for each other
    epilogues: Any = 0.0  # microseconds of storing that no other tile's products hide
    last_epilogue: Any = 0.0
    last_step: Any = 0.0  # of one warp, if each instruction took a clock
    tma: Any = 0.0
    exponentials: Any = 0.0
    ring_trips: Any = 0.0  # of asynchronous copies, one after another
    exposed_l2: Any = 0.0  # microseconds in which a block's own loads arrive, and it can only wait
    unawaited_math: Any = 0.0  # of `math`, what no warp waits for
    turns: Any = 0.0  # microseconds in which products and other instructions need each other's results
    starts_early: Any = False
    has_clusters: Any = False
    is_cold: Any = True  # its data starts in DRAM


def peak_of(stage: Stage, device: Device) -> float | None:
    """Operations per second of the pipe that the stage uses, in the type that it multiplies."""
    pipe, dtype = stage.work.pipe, stage.work.dtype
    if pipe is None:
        return None
    return device.peak(pipe, dtype) or device.peak("mma" if pipe == "wgmma" else "fp32", dtype)


def floor_microseconds(problem: Problem, stage: Stage, device: Device, *, is_warm: bool = False) -> float:
    """The roofline: no kernel on this stage's pipe can be faster. Data that stays in L2 has no DRAM bound."""
    peak = peak_of(stage, device)
    moving = 0 if is_warm else problem.minimum_bytes / device.bytes_per_second
    return 1e6 * max(moving, problem.operations / peak if peak else 0)


def tiles_of(stage: Stage) -> int:
    return stage.work.tiles or stage.blocks


def resident_blocks(stage: Stage, blocks_per_sm: int, device: Device) -> int:
    """A small or persistent grid leaves an SM with fewer blocks than would fit."""
    return min(blocks_per_sm, ceil_div(stage.blocks, device.sms))


def busiest_tiles(stage: Stage, resources: Resources, blocks_per_sm: int, device: Device) -> int:
    """The tiles of the SM that gets most. Clusters may leave some SMs out."""
    tiles, at_once = tiles_of(stage), blocks_at_once(device, blocks_per_sm, resources.cluster)
    if at_once < min(stage.blocks, device.sms * blocks_per_sm):
        return ceil_div(tiles, stage.blocks) * ceil_div(stage.blocks * blocks_per_sm, at_once)
    return ceil_div(tiles, min(device.sms, stage.blocks))


def busiest_share(stage: Stage, resources: Resources, blocks_per_sm: int, device: Device) -> float:
    """Of all the work, on the SM that gets most. Waves and their tail enter here."""
    work, tiles = stage.work, tiles_of(stage)
    here: float = busiest_tiles(stage, resources, blocks_per_sm, device)
    if work.longest_block > NEARLY_EVEN:  # the last long block is about half done when the others run out
        tail = (work.longest_block - 1) / 2 * resident_blocks(stage, blocks_per_sm, device)
        here = max(here, work.longest_block, tiles / device.sms + tail)
    return work.busiest_share or here / tiles


def demand_of(stage: Stage, resources: Resources, blocks_per_sm: int, device: Device) -> Demand:
    work, tiles = stage.work, tiles_of(stage)
    tiles_here = busiest_tiles(stage, resources, blocks_per_sm, device)
    resident = resident_blocks(stage, blocks_per_sm, device)
    rounds = ceil_div(tiles_here, resident)
    share = busiest_share(stage, resources, blocks_per_sm, device)
    in_a_row = rounds * (share * tiles / tiles_here if work.is_traced else 1)  # tiles of average length
    clock = 1e6 / device.clock_hz
    warps_per_block = ceil_div(stage.threads, device.warp_size) * work.working_warps
    # A warp stays with one scheduler and its pipes, so the busiest has a whole number of them.
    warps_here = tiles_here * warps_per_block
    uneven = 1.0 if work.pipe == "wgmma" else math.ceil(warps_here / SCHEDULERS) * SCHEDULERS / warps_here
    peak = peak_of(stage, device)
    if work.spilled_words is not None:
        spilled = work.spilled_words / 2  # each is stored and loaded
    elif work.is_traced:  # a thread's own arrays are counted already, but the assembler's spills are not
        spilled = resources.spill_bytes / WORD_BYTES * work.main_rounds
    else:
        words = max(resources.spill_bytes, resources.stack_bytes) / WORD_BYTES
        spilled = words * warps_per_block * tiles * work.steps
    threads_at_once = min(stage.blocks, resident * device.sms) * warps_per_block * device.warp_size
    evicted = 2 * LINE_BYTES * spilled * l2_misses(resources.stack_bytes * threads_at_once, device)
    kept = work.scratch_bytes * (1 - l2_misses(work.scratch_bytes, device))
    dram_bytes = work.dram_bytes - kept + reread_bytes(work, device)
    operations = work.issued_operations - work.skipped_operations
    stated = 1e6 * operations * share / (peak / device.sms) if peak else 0.0
    # What only moves data streams it from DRAM, where an SM gains nothing by being alone.
    l2_share = max(1 / device.sms, share / LONE_SM_GAIN) if work.is_traced or work.pipe else share
    # With TMA a stage is refilled only once its products are done, which a deep ring hides.
    in_step = 1 / work.steps_in_flight**2 if work.tma_clocks else work.barriers > 0 and warps_per_block > 1
    in_step /= work.steps_in_flight**2 if work.products_run_on else 1
    overlapping = (
        1 if work.is_traced else work.steps_in_flight
    )  # a trace tells its ring's steps from the rest
    arriving = work.l2_bytes * share / L2_BYTES_PER_CLOCK * clock * rounds / tiles_here
    awaited = 0 if work.products_run_on else work.tensor_clocks
    sector = l2_share * SECTOR_BYTES / L2_BYTES_PER_CLOCK * clock
    return Demand(
        math=uneven * (work.pipe_clocks * share * clock if work.is_traced else stated),
        shared=work.shared_wavefronts * share * clock,
        issue=uneven * work.instructions * share / SCHEDULERS * clock,
        l2=work.l2_bytes * l2_share / L2_BYTES_PER_CLOCK * clock,
        dram=1e6 * dram_bytes / device.bytes_per_second,
        spills=spilled * share * clock,
        rounds=1 + (rounds - 1) / work.teams**2,
        trips=in_a_row * (work.steps - work.ring_steps) * work.trips_per_step / overlapping,
        warps=uneven * warps_here / rounds / SCHEDULERS,
        spilled_to_dram=1e6 * evicted / device.bytes_per_second,
        scattered_loads=work.scattered_loads * sector,
        scattered_stores=work.scattered_stores * sector,
        atomic_sectors=work.atomic_sectors * sector,
        contended_atomics=work.contended_atomics * clock,
        starts=tiles_here * clock * work.is_traced,
        barriers=in_a_row * work.barriers * clock,
        lockstep=rounds / tiles_here * in_step,
        epilogues=work.epilogue_clocks * clock * (tiles_here - 1) / (resident * work.teams) ** 2,
        last_epilogue=work.epilogue_clocks * clock,
        last_step=work.instructions / (tiles * warps_per_block * max(1, work.steps)) * clock,
        tma=work.tma_clocks * share * clock,
        exponentials=work.exponentials * share / EXPONENTIALS_PER_CLOCK * clock,
        ring_trips=in_a_row * work.ring_steps / work.steps_in_flight,
        exposed_l2=work.is_traced * arriving / work.steps_in_flight**2,
        unawaited_math=(work.tensor_clocks - awaited) * share * clock,
        turns=min(awaited, work.instructions / SCHEDULERS) * share * clock,
        starts_early=stage.starts_early,
        has_clusters=resources.cluster > 1,
    )


def l2_misses(cycled_bytes: float, device: Device) -> float:
    """The share of its reads that go to DRAM, for data of this size that is read over and over."""
    return max(0.0, 1 - L2_KEEPS * device.l2_bytes / max(1, cycled_bytes))


def reread_bytes(work: Work, device: Device) -> float:
    """What DRAM must deliver again, since L2 has not kept it."""
    return sum(size * l2_misses(between, device) for size, between in work.rereads)


def terms(demand: Demand, constants: Constants) -> dict[str, Any]:
    on_the_sm = {
        MATH: constants.math * demand.math,
        SHARED: constants.shared * demand.shared,
        ISSUE: constants.issue * demand.issue,
        EXPONENTIALS: constants.exponentials * demand.exponentials,
        SPILLS: constants.spills * demand.spills,
    }
    # A warp waits for its own instructions and loads. Other warps fill those gaps, if there are any.
    stalls = (
        constants.stall
        * (
            on_the_sm[MATH]
            - constants.math * demand.unawaited_math
            + on_the_sm[ISSUE]
            + on_the_sm[EXPONENTIALS]
        )
        + constants.shared_stall * on_the_sm[SHARED]
        + constants.spill_stall * on_the_sm[SPILLS]
    )
    waiting = (
        stalls / demand.warps
        + constants.trip_microseconds * demand.trips
        + constants.tile_microseconds * demand.rounds
        + constants.lockstep * sum(on_the_sm.values()) * demand.lockstep
        + constants.epilogue * demand.epilogues
        + constants.barrier_clocks * demand.barriers
        + constants.exposed_l2 * demand.exposed_l2
        + constants.turns * demand.turns
    )
    # Copies travel while the warps work, so the longer of the two mostly hides the other.
    waiting = (waiting**2 + (constants.ring_microseconds * demand.ring_trips) ** 2) ** 0.5
    scattered = (
        constants.scattered_load * demand.scattered_loads
        + constants.scattered_store * demand.scattered_stores
        + constants.atomic_sector * demand.atomic_sectors
    )
    return {
        **on_the_sm,
        SPILLS: on_the_sm[SPILLS] + constants.evicted_spills * demand.spilled_to_dram,
        L2: constants.l2 * demand.l2 + scattered,
        DRAM: constants.dram * demand.dram,
        TMA: constants.tma * demand.tma,
        ATOMICS: constants.contended_clocks * demand.contended_atomics,
        STARTS: constants.start_clocks * demand.starts,
        LATENCY: waiting,
        DRAIN: constants.drain * demand.last_step + constants.epilogue * demand.last_epilogue,
        LAUNCH: constants.launch_microseconds * constants.early_launch**demand.starts_early
        + constants.cluster_microseconds * demand.has_clusters
        + constants.cold_microseconds * demand.is_cold,
    }


def loads(demand: Demand, parts: dict[str, float], constants: Constants) -> dict[str, float]:
    """How long each unit works at its peak rate. Where the fit found a count too high, its term stands instead."""
    at_peak = {
        MATH: demand.math,
        SHARED: demand.shared,
        ISSUE: demand.issue,
        EXPONENTIALS: demand.exponentials,
        L2: parts[L2] - (constants.l2 - 1) * demand.l2,  # with the scattered accesses, which have no peak
        DRAM: demand.dram,
    }
    if demand.starts:  # traced work
        at_peak[L2] = parts[L2]
    at_peak |= {name: parts[name] for name in (TMA, ATOMICS, STARTS)}
    return {name: min(time, parts[name]) for name, time in at_peak.items()}


def total(parts: dict[str, Any], constants: Constants) -> Any:
    """The units work side by side, so the time lies between the longest term and the sum of them all.

    Nothing overlaps the launch, nor the last tile's last step and store.
    """
    powers = sum(time**constants.overlap for name, time in parts.items() if name not in (LAUNCH, DRAIN))
    return parts[LAUNCH] + parts[DRAIN] + powers ** (1 / constants.overlap)
