"""Choosing a staged tile: the one that gives the busiest SM's busiest scheduler the least to do."""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from typing import Any

from explorer.algorithms.gemm.staged_tile import StagedTile, can_copy_async
from explorer.core.config import Space
from explorer.core.gemm import Gemm
from explorer.hardware.device import Device
from explorer.hardware.occupancy import MOST_REGISTERS, SCHEDULERS
from explorer.units import ceil_div

CANDIDATES: dict[str, tuple[Any, ...]] = {
    "variant": ("only_rhs", "reshaped"),
    "m0": (8, 4),
    "n0": (8, 16, 4),
    "k0": (16, 8),
    "v0": (16, 32, 12, 8, 4),
    "h0": (16, 8),
    "split_k": (1, 2, 4, 8),
}
STAGES = (3, 2)  # the first that fits
LONE_WARP_STALL = 0.25  # the share of its own time that a warp waits when no other can fill in
LAUNCH_CYCLES = 4000
L2_BYTES_PER_CYCLE = 24  # to one SM
MOST_COMBINATIONS = 150


def cycles(tile: StagedTile, problem: Gemm, device: Device) -> float:
    """A rough time, only for ranking tiles. It is infinite for one that would spill or not launch."""
    fitting = tile.blocks_per_sm(device)
    too_large = tile.threads > device.threads_per_block or tile.shared_bytes > device.shared_per_block
    if tile.lanes is None or too_large or not fitting or tile.wanted_registers > MOST_REGISTERS:
        return math.inf
    warps = tile.threads // 32
    steps = ceil_div(problem.k, tile.step_k)
    fetched = 4 * tile.step_k * (tile.block_m + tile.block_n)
    step = tile.step_instructions + SCHEDULERS * tile.step_wavefronts / 4  # shared memory partly overlaps
    storing = tile.m0 * tile.n0 * (4 if tile.split_k == 1 else 8)

    def wave(blocks: int) -> float:
        per_scheduler = ceil_div(blocks * warps, SCHEDULERS)
        issuing = (per_scheduler + LONE_WARP_STALL) * step + blocks * fetched / L2_BYTES_PER_CYCLE / 4
        filling = blocks * fetched / L2_BYTES_PER_CYCLE
        return filling + steps * issuing + per_scheduler * storing if blocks else 0

    full_waves, rest = divmod(ceil_div(problem.batch * tile.tiles(problem), device.sms), fitting)
    total = full_waves * wave(fitting) + wave(rest)
    if tile.lhs_packed:
        moved = 2 * 4 * problem.batch * problem.m * problem.k
        total += LAUNCH_CYCLES + moved / device.bytes_per_second * device.clock_hz
    return total


def ranked_tiles(problem: Gemm, device: Device, given: Mapping[str, Any]) -> tuple[StagedTile, ...]:
    """Best first, among those with the given knobs. Empty if none is any good."""
    fixed = tuple((name, given[name]) for name in (*CANDIDATES, "stages", "image") if given.get(name))
    return _ranked(problem, device, fixed)


@lru_cache(maxsize=128)
def _ranked(problem: Gemm, device: Device, fixed: tuple[tuple[str, Any], ...]) -> tuple[StagedTile, ...]:
    choices = CANDIDATES | {name: (value,) for name, value in fixed}
    depths = choices.pop("stages", STAGES)
    is_async = can_copy_async(problem, device)
    times = {}
    for values in product(*choices.values()):
        for stages in depths if is_async else depths[-1:]:  # registers hold one step, so more would not help
            tile = StagedTile(
                **dict(zip(choices, values, strict=True)), stages=stages, can_copy_async=is_async
            )
            if (time := cycles(tile, problem, device)) < math.inf:
                times[tile] = time
                break
    return tuple(sorted(times, key=times.__getitem__))


def search_space(problem: Gemm, device: Device) -> Space:
    """The values of the best-ranked tiles, taken in order while their combinations stay few."""
    values: dict[str, set[Any]] = {name: set() for name in CANDIDATES}
    depths = (2, 3, 4) if can_copy_async(problem, device) else (2,)
    for tile in ranked_tiles(problem, device, {}):
        wider = {name: taken | {getattr(tile, name)} for name, taken in values.items()}
        if math.prod(map(len, wider.values())) * len(depths) <= MOST_COMBINATIONS:
            values = wider
    return {"staged": (True,), **{name: sorted(taken) for name, taken in values.items()}, "stages": depths}
