"""The automatic tiles of Dp4a and Imma: of a few sensible shapes, the one whose busiest SM ends first."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

from explorer.algorithms.conv.direct import DirectConv, kernel_layout
from explorer.algorithms.conv.filters import channel_window
from explorer.core.config import Space
from explorer.core.conv import Conv
from explorer.core.planning import is_legal
from explorer.hardware.banks import LANES
from explorer.hardware.device import Device
from explorer.hardware.occupancy import occupancy
from explorer.units import ceil_div, round_up

Direct = TypeVar("Direct", bound=DirectConv)
Values = dict[str, Any]


def cheapest(config: Direct, candidates: Iterator[Values], problem: Conv, device: Device) -> Direct:
    filled = dict.fromkeys(config.with_defaults(**values) for values in candidates)
    ranked = sorted(filled, key=lambda each: clocks(each, problem, device))
    return next((each for each in ranked if is_legal(problem, each, device)), ranked[0])


def clocks(config: DirectConv, problem: Conv, device: Device) -> float:
    tile = config.block_tile(problem, device)
    return ceil_div(math.prod(tile.grid(problem)), device.sms) * tile.steps(problem) * tile.stage_bytes


def depths(problem: Conv, offered: Sequence[int]) -> tuple[int, ...]:
    """The steps along k that waste least of the channels, shallowest first."""
    channels = channel_window(problem, 32)
    least = min(round_up(channels, depth) for depth in offered)
    return tuple(depth for depth in offered if round_up(channels, depth) <= 1.1 * least)


def dp4a_candidates(problem: Conv) -> Iterator[Values]:
    yield dict(register_m=8, register_n=4, register_k=16, register_width=2, threads_x=16, threads_y=8, skew=0)


def imma_candidates(problem: Conv, device: Device) -> Iterator[Values]:
    yield dict(
        fragment="16x16x16", warp_m=2, warp_n=2, warp_k=2, warps_x=2, warps_y=2, unroll_width=False, stages=2
    )


def imma_space(problem: Conv, device: Device) -> Space:
    return {}
