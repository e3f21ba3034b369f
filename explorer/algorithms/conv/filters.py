"""The convolution's shape as the kernels see it, and the stage that packs its filter."""

import math
from dataclasses import dataclass
from functools import lru_cache

from explorer.core.arguments import Pointer, Struct, struct_of
from explorer.core.conv import Conv
from explorer.core.kernel_source import KernelSource
from explorer.core.plan import Stage, Work
from explorer.tensors.layouts import LAYOUTS
from explorer.units import ceil_div, round_up

FILTER_LAYOUT = LAYOUTS["CHWN4"]  # as it is given, whatever the layout of the images
PACK = 16
PLAIN_ORDER = 2  # as a run; see filter_in_row in conv_shape.cuh
_THREADS = 256


@lru_cache(maxsize=1024)
def channel_window(problem: Conv, block_m: int) -> int:
    """The most input channels that any tile of `block_m` filters sums over; see Shape::window_start."""
    if problem.groups == 1:
        return problem.channels
    channels, filters = problem.channels // problem.groups, problem.filters // problem.groups
    widest = 0
    period = min(problem.filters, math.lcm(block_m, PACK * filters))  # after which the windows repeat
    for first in range(0, period, block_m):
        last = min(first + block_m, problem.filters) - 1
        widest = max(widest, (last // filters + 1) * channels - first // filters * channels // PACK * PACK)
    return widest


def shape_argument(problem: Conv, block_m: int) -> Struct:
    names = (
        *("batch", "channels", "height", "width", "filters", "out_height", "out_width"),
        *(
            "kernel_height",
            "kernel_width",
            "stride_down",
            "stride_across",
            "dilation_down",
            "dilation_across",
        ),
    )
    values = (*problem.input_shape, *problem.output_shape[1:], *problem.kernel_hw, *problem.stride_hw)
    return struct_of(
        **dict(zip(names, (*values, *problem.dilation_hw), strict=True)),
        pad_top=problem.pads[0][0],
        pad_left=problem.pads[1][0],
        group_channels=problem.channels // problem.groups,
        group_filters=problem.filters // problem.groups,
        window=channel_window(problem, block_m),
    )


@lru_cache(maxsize=1024)
def rows_inside(problem: Conv) -> float:
    """Filter rows that an output row runs on average, when those outside the image are skipped."""
    (height, _), (outputs, _), top = problem.input_hw, problem.output_hw, problem.pads[0][0]
    stride, dilation = problem.stride_hw[0], problem.dilation_hw[0]
    total = 0
    for shift in range(-top, problem.span_hw[0] - top, dilation):
        first, last = max(0, ceil_div(-shift, stride)), min(outputs - 1, (height - 1 - shift) // stride)
        total += max(0, last + 1 - first)
    return max(1.0, total / outputs)


@dataclass(frozen=True, kw_only=True)
class Packing:
    """The Packing struct of conv_pack_filter.cu."""

    block_m: int
    rows: int
    packs: int
    tile_stride: int
    pack_stride: int
    row_stride: int
    column_stride: int
    run: int = PLAIN_ORDER
    pairs_rows: int = 0

    def size_bytes(self, problem: Conv) -> int:
        return self.rows * self.packs * math.prod(problem.kernel_hw) * PACK


def chwn16_packing(problem: Conv, block_m: int, run: int = PLAIN_ORDER) -> Packing:
    """The filters are shuffled beforehand, since shuffling them on the way would scatter the copies."""
    window, rows = channel_window(problem, block_m), round_up(problem.filters, 4 * run)
    strides = LAYOUTS["CHWN16"].strides((rows, window, *problem.kernel_hw))
    return Packing(
        block_m=block_m,
        rows=rows,
        packs=ceil_div(window, PACK),
        tile_stride=block_m * strides.batch,
        pack_stride=strides.group,
        row_stride=strides.row,
        column_stride=strides.column,
        run=run,
    )


def pack_filter_stage(problem: Conv, packing: Packing, target: Pointer, *, once: bool) -> Stage:
    size = packing.size_bytes(problem)
    moved, warps = size + FILTER_LAYOUT.elements(problem.filter_shape), ceil_div(size // PACK, 32)
    return Stage(
        name="pack the filter",
        kernel=KernelSource("conv_pack_filter.cu", "pack_filter"),
        grid=(ceil_div(size // PACK, _THREADS), 1, 1),
        block=(_THREADS, 1, 1),
        arguments=(
            Pointer("filter"),
            target,
            shape_argument(problem, packing.block_m),
            struct_of(**vars(packing)),
        ),
        work=Work(dram_bytes=moved, l2_bytes=moved, shared_wavefronts=20 * warps, instructions=450 * warps),
        once=once,
        live_registers=PACK,
    )
