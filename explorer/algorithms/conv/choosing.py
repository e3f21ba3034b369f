"""The automatic tiles of Dp4a and Imma: of a few sensible shapes, the one whose busiest SM ends first."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

from explorer.algorithms.conv.direct import DirectConv, kernel_layout
from explorer.algorithms.conv.filters import channel_window
from explorer.algorithms.conv.megengine import FRAGMENTS
from explorer.core.config import Space
from explorer.core.conv import Conv
from explorer.core.planning import is_legal
from explorer.hardware.banks import LANES
from explorer.hardware.device import Device
from explorer.hardware.occupancy import MOST_REGISTERS, SCHEDULERS, occupancy
from explorer.units import ceil_div, round_up

Direct = TypeVar("Direct", bound=DirectConv)
Values = dict[str, Any]

ROOMY_SUMS = 128  # with more, a thread has too few registers left for its operands
# In clocks of one SM.
PER_COPY, PER_WAVEFRONT, PER_BYTE, PER_OUTPUT, PER_STEP, PER_ROUND = 1.5, 0.3, 0.002, 0.14, 220, 2100


@lru_cache(maxsize=4096)
def cheapest(config: Direct, problem: Conv, device: Device) -> Direct:
    """The given knobs stay. If no candidate is legal with them, the best is returned all the same."""
    given = {name: value for name, value in config.as_dict().items() if value is not None}
    distinct = {tuple((values | given).items()) for values in config.candidates(problem, device)}
    filled = [type(config)(**dict(values)) for values in sorted(distinct)]
    ranked = sorted(filled, key=lambda each: clocks(each, problem, device))
    return next((each for each in ranked if is_legal(problem, each, device)), ranked[0])


def clocks(config: DirectConv, problem: Conv, device: Device) -> float:
    """A rough time, only for ranking. It is infinite for a tile of which no block would fit."""
    tile = config.block_tile(problem, device)
    step, warps = config.warp_step(tile), ceil_div(tile.threads, LANES)
    outputs = tile.block_m * tile.block_n * tile.block_width
    registers = min(MOST_REGISTERS, round(64 + 1.4 * outputs / tile.threads + tile.copies_per_thread))
    shared = sum(size for _, size in tile.shared_parts())
    if not (
        at_once := occupancy(
            device, threads=tile.threads, registers=registers, shared_bytes=shared
        ).blocks_per_sm
    ):
        return math.inf
    blocks, steps = ceil_div(math.prod(tile.grid(problem)), device.sms), tile.steps(problem)
    rounds, warp_places = ceil_div(blocks, at_once), round_up(blocks * warps, SCHEDULERS)
    per_clock = (device.peak(step.pipe) or device.peak("fp32") or 1) / device.sms / device.clock_hz
    multiplying = 2 * outputs / warps * tile.block_k * tile.taps / per_clock
    return (
        steps * warp_places * (multiplying + PER_COPY * tile.copies_per_thread)
        + steps * blocks * (PER_WAVEFRONT * warps * step.wavefronts + PER_BYTE * tile.stage_bytes)
        + PER_OUTPUT * blocks * outputs
        + rounds * (PER_STEP * steps + PER_ROUND)
    )


def depths(problem: Conv, offered: Sequence[int]) -> tuple[int, ...]:
    """The steps along k that waste least of the channels, shallowest first."""
    channels = channel_window(problem, 32)
    least = min(round_up(channels, depth) for depth in offered)
    return tuple(depth for depth in offered if round_up(channels, depth) <= 1.15 * least)


def dp4a_candidates(problem: Conv) -> Iterator[Values]:
    depth = depths(problem, (4, 8, 16, 32))[-1]
    threads = ((16, 8), (16, 4), (8, 16), (8, 8), (32, 4), (32, 2), (32, 1), (8, 4), (16, 2))
    for m, n, width, (x, y) in product((4, 8, 16), (1, 2, 4, 8), (1, 2), threads):
        if m * n * width <= ROOMY_SUMS and m * y < 2 * max(problem.filters, 4):
            tiles = {"register_m": m, "register_n": n, "register_k": depth, "register_width": width}
            yield tiles | {"threads_x": x, "threads_y": y, "skew": 4 * (depth > 16)}  # rows of 48 bytes


def imma_candidates(problem: Conv, device: Device) -> Iterator[Values]:
    space = imma_space(problem, device)
    warps = ((2, 2), (4, 1), (1, 4), (2, 4), (2, 1), (1, 2))
    for fragment, filters, n, k, (x, y), unrolls in product(
        space["fragment"], (16, 32, 64), (1, 2, 4, 7), space["warp_k"], warps, (True, False)
    ):
        fragment_m, fragment_n = FRAGMENTS[fragment]
        is_wanted = unrolls in space["unroll_width"] or (n == 2 and x * y == 4)  # these take any filter
        fits = filters * n * fragment_n <= ROOMY_SUMS * LANES and filters * y < 2 * max(
            problem.filters, fragment_m, 16
        )
        if is_wanted and fits and filters >= fragment_m:
            tiles = {"fragment": fragment, "warp_m": filters // fragment_m, "warp_n": n, "warp_k": k}
            stages = 3 if (device.capability or 0) >= 80 else 2
            yield tiles | {"warps_x": x, "warps_y": y, "unroll_width": unrolls, "stages": stages}


def imma_space(problem: Conv, device: Device) -> Space:
    along_batch = kernel_layout(problem, "CHWN16").order.endswith("N")
    by_images = {8: "32x8x16", 16: "16x16x16", 32: "8x32x16"}
    fitting = [
        name for images, name in by_images.items() if round_up(problem.batch, images) <= 1.2 * problem.batch
    ]
    deepest = 8 if problem.kernel_hw[1] == 1 and (device.capability or 0) >= 80 else 4
    offered = [16 * k for k in (1, 2, 4, 8) if k <= deepest]
    return {
        "fragment": (fitting[-2:] or [by_images[8]]) if along_batch else [by_images[16]],
        "warp_m": (1, 2, 4),
        "warp_n": (2, 4, 7),
        "warp_k": [depth // 16 for depth in depths(problem, offered)[-2:]],
        "warps_x": (1, 2, 4),
        "warps_y": [y for y in (1, 2, 4) if y == 1 or 16 * y <= problem.filters],
        "unroll_width": (along_batch and problem.output_hw[1] > 1,),
    }
