"""Tiles for a GPU. MegEngine's rule is made for a few cores, and leaves hundreds of workers idle."""

from collections.abc import Sequence
from itertools import product

from explorer.algorithms.im2col.block import THREADS_PER_SM, block_for
from explorer.algorithms.im2col.micro_kernels import MicroKernel
from explorer.algorithms.im2col.tiles import given_tiles, product_shape
from explorer.core.conv import Conv
from explorer.hardware.device import Device
from explorer.units import ceil_div

# In multiply-adds: what it costs to unfold and pack one element, and to bring one into shared memory.
_UNFOLDING, _STAGING = 120, 12


def gpu_tiles(
    problem: Conv,
    kernel: MicroKernel,
    device: Device,
    channel_tiles: Sequence[int],
    pixel_tiles: Sequence[int],
    thread_counts: Sequence[int],
) -> tuple[int, int, int]:
    """The channel tile, pixel tile and threads, among those offered, with which the busiest SM ends first."""
    channels, _, pixels = product_shape(problem)

    def cost(choice: tuple[int, int, int]) -> float:
        tiles, threads = given_tiles(problem, kernel, *choice[:2]), choice[2]
        block = block_for(kernel, threads, tiles.channels, tiles.pixels)
        tasks = ceil_div(channels, tiles.channels) * ceil_div(pixels, tiles.pixels)
        per_sm = ceil_div(problem.batch * problem.groups * tasks, device.sms)
        covered = block.covered(tiles.channels, tiles.pixels)
        task = covered * (1 + _STAGING * (1 / block.channels + 1 / block.pixels))
        task += _UNFOLDING * 32 * ceil_div(tiles.pixels, 32)
        resident_threads = min(per_sm, block.per_sm) * threads
        return per_sm * task * (THREADS_PER_SM / resident_threads) ** 0.6  # few warps hide little latency

    return min(product(channel_tiles, pixel_tiles, thread_counts), key=cost)
