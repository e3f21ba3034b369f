"""Wgmma's automatic tile: of a few sensible shapes, the one whose busiest SM ends first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

from explorer.algorithms.conv.choosing import depths
from explorer.algorithms.conv.hopper_rules import broken_rule
from explorer.algorithms.conv.hopper_tile import SLAB, WIDEST_PRODUCT, HopperTile
from explorer.core.config import Space
from explorer.core.conv import Conv
from explorer.hardware.device import Device
from explorer.units import ceil_div, round_up

Given = tuple[tuple[str, Any], ...]
WARPGROUPS = ((1, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 2), (1, 2, 2))  # along m, along n, and slabs of each
DEEPEST = 8
# One pixel under one tap at a time takes any stride and any filter.
PLAINEST: dict[str, Any] = {
    **dict.fromkeys(
        ("pixels", "taps", "warpgroups_m", "warpgroups_n", "slabs", "cluster", "blocks_per_sm"), 1
    ),
    **{"images": 16, "block_k": 32, "stages": 4, "resident_filter": False},
}
# In clocks of one SM.
PER_COLUMN, PER_BYTE, PER_BOX_ROW, PER_OUTPUT, PER_TRIP, PER_ROUND = 0.6, 0.0075, 1.5, 0.08, 1200, 260


@lru_cache(maxsize=4096)
def best_tile(problem: Conv, device: Device, given: Given) -> HopperTile:
    """`given` holds fields of the tile. If no candidate is legal with them, one is returned all the same."""
    ranked = sorted(candidates(problem, device, dict(given)), key=lambda tile: clocks(tile, device))
    return next((tile for tile in ranked if not broken_rule(tile, device)), ranked[0])


def candidates(problem: Conv, device: Device, given: dict[str, Any]) -> Iterator[HopperTile]:
    def offered(name: str, usual: Any) -> Any:
        return (given[name],) if name in given else usual

    space, seen = search_space(problem, device), set()
    for images in offered("images", space["images"]):
        widths = pixel_counts(problem, images)
        for pixels, (m, n, slabs), block_k, per_sm, is_resident in product(
            offered("pixels", widths),
            WARPGROUPS,
            offered("block_k", space["block_k"]),
            offered("blocks_per_sm", (1, 2, 3)),
            offered("resident_filter", (True, False)),
        ):
            shape = {"images": images, "pixels": pixels, "warpgroups_m": m, "warpgroups_n": n, "slabs": slabs}
            rest = {"block_k": block_k, "blocks_per_sm": per_sm, "resident_filter": is_resident}
            values: dict[str, Any] = (
                shape | rest | {"taps": usual_taps(problem), "cluster": 1, "stages": 2} | given
            )
            if (key := tuple(values.values())) not in seen:
                seen.add(key)
                tile = HopperTile(problem=problem, **values)
                yield tile if "stages" in given else _deepened(tile, device)
    yield HopperTile(problem=problem, **PLAINEST | given)


def usual_taps(problem: Conv) -> int:
    return problem.kernel_hw[1] if problem.span_hw[1] <= 16 else 1


def pixel_counts(problem: Conv, images: int) -> list[int]:
    """For each of a few widths of product, the most pixels that cut a row into equal tiles."""
    width, step = problem.output_hw[1], max(1, 16 // images)
    most = {max(step, columns // images) for columns in (32, 64, 128, 224)}
    even = {round_up(ceil_div(width, ceil_div(width, pixels)), step) for pixels in most}
    return sorted(pixels for pixels in even if pixels * images <= WIDEST_PRODUCT)


def _deepened(tile: HopperTile, device: Device) -> HopperTile:
    """With as many stages as its share of the SM's shared memory holds."""
    room = min(
        device.shared_per_block, device.shared_per_sm // tile.blocks_per_sm - device.shared_reserved - 128
    )
    stages = tile.stages + (room - tile.shared_bytes) // tile.stage_bytes
    return replace(tile, stages=max(2, min(DEEPEST, stages)))


def clocks(tile: HopperTile, device: Device) -> float:
    """A rough time, only for ranking. Multiplying, copying, finishing and waiting overlap."""
    columns, blocks, _ = tile.grid(device)
    together, rounds = ceil_div(columns * blocks, device.sms), ceil_div(tile.position_tiles, blocks)
    steps = together * rounds * tile.steps_run
    products = tile.warpgroups_m * tile.warpgroups_n * tile.slabs * tile.taps * tile.block_k // 32
    loaded = steps * tile.stage_bytes + together * tile.resident_filter * tile.steps * tile.filter_step_bytes
    sides = (
        steps
        * products
        * PER_COLUMN
        * max(tile.wgmma_n, (SLAB + tile.wgmma_n) / 2),  # narrow ones wait for reads
        PER_BYTE * loaded + PER_BOX_ROW * steps * tile.phases * tile.columns * tile.chunks,
        PER_OUTPUT * together * rounds * tile.block_m * tile.block_width * tile.images,
        PER_TRIP * steps / together / (tile.stages - 1),
        tile.problem.minimum_bytes / device.bytes_per_second * device.clock_hz,
    )
    starting = PER_ROUND * rounds + 2 * PER_BYTE * together * tile.stage_bytes
    return starting + sum(side**3 for side in sides) ** (1 / 3)


def search_space(problem: Conv, device: Device) -> Space:
    """Stages, blocks per SM and whether the filter is resident are left to the rule."""
    counts = [2**power for power in range(7)]
    images = [count for count in counts if round_up(problem.batch, count) <= 1.15 * problem.batch][-3:]
    images = [count for count in images if count >= min(8, images[-1])]
    pixels = sorted({each for count in images for each in pixel_counts(problem, count)})
    deepest = 256 if problem.kernel_hw[1] == 1 else 64
    return {
        "warpgroup_filters": (64, 128) if problem.filters > SLAB else (64,),
        "images": images,
        "pixels": pixels,
        "block_k": depths(problem, [depth for depth in (32, 64, 128, 256) if depth <= deepest])[-3:][:2],
        "warpgroups_m": (1, 2) if problem.filters > SLAB else (1,),
        "warpgroups_n": (1, 2),
    }
