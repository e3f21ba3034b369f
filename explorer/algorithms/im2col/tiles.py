"""How the product is cut into tasks: MegEngine's rule, with its reason in numbers."""

import math
from dataclasses import dataclass

from explorer.algorithms.im2col.micro_kernels import MicroKernel
from explorer.core.conv import Conv
from explorer.units import ceil_div, round_up


@dataclass(frozen=True)
class Tiles:
    channels: int
    pixels: int
    reason: str


def product_shape(problem: Conv) -> tuple[int, int, int]:
    """Each image and group multiplies a filter of channels × reduction by columns of reduction × pixels."""
    return problem.filters // problem.groups, problem.reduction, math.prod(problem.output_hw)


def given_tiles(problem: Conv, kernel: MicroKernel, channel_tile: int, pixel_tile: int) -> Tiles:
    channels, _, pixels = product_shape(problem)
    down, across = min(channels, round_up(channel_tile, kernel.block[0])), min(pixels, pixel_tile)
    reason = (
        f"Tiles are {down:,} channels by {across:,} pixels, as set. MegEngine's own rule applies with "
        "channel_tile=0."
    )
    return Tiles(down, across, reason)


def upstream_tiles(problem: Conv, kernel: MicroKernel, pixel_tile: int, workers: int) -> Tiles:
    """It shares out the pixels of one image, and never looks at the batch."""
    channels, _, pixels = product_shape(problem)
    block_m, block_n, _ = kernel.block
    down, across = min(channels, round_up(512, block_m)), min(pixels, pixel_tile)
    if workers == 1 and kernel.mode == "NO_PACK":
        reason = (
            f"One worker that packs nothing takes all {channels:,} channels and {pixels:,} pixels at once."
        )
        return Tiles(channels, pixels, reason)
    if pixels // across >= workers:
        who = "the one worker" if workers == 1 else f"each of {workers:,} workers"
        reason = f"An image's {pixels:,} pixels give {who} a whole tile of {across:,}, so the tile is kept."
        return Tiles(down, across, reason)

    share, least = round_up(ceil_div(pixels, workers), block_n), round_up(32, block_n)
    sharing = f"{pixels:,} pixels shared among {workers:,} workers is {share:,} each (in blocks of {block_n})"
    if share >= least:
        return Tiles(down, share, f"{sharing}, so the pixel tile is {share:,}.")
    down = round_up(ceil_div(channels, workers), block_m)
    down = min(max(down, round_up(128, block_m)), round_up(1024, block_m))
    reason = (
        f"{sharing}, under the minimum of {least}. So MegEngine splits the channels instead, in tiles of "
        f"{down:,}, and every worker gets buffers for all {pixels:,} pixels."
    )
    return Tiles(down, pixels, reason)
