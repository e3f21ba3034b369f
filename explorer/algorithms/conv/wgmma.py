"""Wgmma: int8 convolution with Hopper's copy engine and warpgroup products, by kernels/conv_wgmma.cu."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NoReturn, Self

from explorer.algorithms.conv import hopper_choosing
from explorer.algorithms.conv.direct import Int8Conv
from explorer.algorithms.conv.epilogue import epilogue_argument, epilogue_constants
from explorer.algorithms.conv.filters import shape_argument
from explorer.algorithms.conv.hopper_tile import (
    ALIGNMENT,
    LONGEST_BOX,
    LONGEST_ELEMENT_STEP,
    SLAB,
    HopperTile,
)
from explorer.algorithms.conv.operands import NO_PADS
from explorer.algorithms.conv.surroundings import Surroundings
from explorer.core.config import Space
from explorer.core.conv import Conv
from explorer.core.kernel_source import KernelSource, constants_of
from explorer.core.knobs import FLAG, knob
from explorer.core.plan import Plan, Stage, TileAxis
from explorer.errors import IllegalConfigError
from explorer.hardware.device import Device
from explorer.hardware.occupancy import occupancy
from explorer.tensors.layouts import LAYOUTS

LAYOUT = LAYOUTS["CHWN16"]
WIDEST_PRODUCT = 256
OTHER_REGISTERS = 32  # beside the sums, which cannot spill
MOST_TAPS = 16


@dataclass(frozen=True, kw_only=True, repr=False)
class Wgmma(Int8Conv):
    """Each of warpgroups_m × warpgroups_n warpgroups sums `filters` by `pixels` pixels of `images` images."""

    title: ClassVar[str] = "Hopper tensor cores (wgmma)"
    least_capability: ClassVar[int] = 90
    what_if_device: ClassVar[str | None] = "H100"

    warpgroup_filters: int = knob((64, 128), "Filters (output channels) that one warpgroup sums.")
    images: int = knob((1, 2, 4, 8, 16, 32, 64, 128), "Images in a tile.")
    pixels: int = knob(
        (*range(1, 9), 10, 12, 14, 16, 20, 24, 28, 32, 48, 56, 64, 112, 128),
        "Neighbouring pixels of a row that one warpgroup sums.",
        limits=(1, WIDEST_PRODUCT),
    )
    block_k: int = knob((32, 64, 128, 256), "Input channels in one step through shared memory.")
    warpgroups_m: int = knob((1, 2, 4), "Warpgroups along the filters. They share the input.")
    warpgroups_n: int = knob((1, 2, 3, 4), "Warpgroups along the pixels. They share the filters.")
    stages: int = knob((2, 3, 4, 5, 6, 8), "Steps that shared memory holds at once.", limits=(2, 16))
    blocks_per_sm: int = knob((1, 2, 3, 4), "Persistent blocks on each SM. They take turns to multiply.")
    unroll_width: bool = knob(FLAG, "Load each row segment once for all filter columns.")
    cluster: int = knob((1, 2, 4), "Blocks, on different filters, that load one input between them.")
    resident_filter: bool = knob(FLAG, "Keep a block's whole filter in shared memory.", group="layout")
    reorder_filter: str = knob(
        ("every call", "beforehand"), "When to repack the filter.", default="beforehand", group="layout"
    )

    @classmethod
    def refusal(cls, problem: Conv, device: Device) -> str | None:
        if problem.dtype == "int8" and device.capability != 90:
            return f"Wgmma needs Hopper (sm_90), which {device.name} is not. Use Imma, or device='H100'."
        return super().refusal(problem, device)

    def resolve(self, problem: Conv, device: Device) -> Self:
        config = self.with_defaults(reorder_filter="beforehand")
        if None not in config.as_dict().values():
            return config
        return hopper_choosing.choose(config, as_one_row(problem), device)

    def tile(self, problem: Conv) -> HopperTile:
        same = ("warpgroups_m", "warpgroups_n", "images", "pixels", "block_k", "stages", "cluster")
        return HopperTile(
            **{name: getattr(self, name) for name in (*same, "resident_filter", "blocks_per_sm")},
            problem=as_one_row(problem),
            slabs=self.warpgroup_filters // SLAB,
            taps=problem.kernel_hw[1] if self.unroll_width else 1,
        )

    def plan(self, problem: Conv, device: Device) -> Plan:
        tile = self.tile(problem)
        check_tile(tile, device)
        around = Surroundings(
            problem=problem,
            layout=LAYOUT,
            block_m=tile.block_m,
            packing=tile.packing(),
            packs_beforehand=self.reorder_filter == "beforehand",
        )
        constants = constants_of(**tile.constants(), **epilogue_constants(problem))
        main = Stage(
            name="convolve",
            kernel=KernelSource("conv_wgmma.cu", "conv_wgmma", constants, arch_specific=True),
            grid=tile.grid(device),
            block=(tile.threads, 1, 1),
            arguments=(
                tile.input_map(around.pointer("input")),
                tile.output_map(around.pointer("output")),
                *map(around.pointer, ("filter", "bias", "residual")),
                shape_argument(tile.problem, tile.block_m),
                epilogue_argument(problem),
            ),
            work=tile.work(device, around.activation_bytes() + around.filter_bytes()),
            shared=tile.shared_parts(),
            live_registers=tile.sums,
        )
        filters = TileAxis(
            "output channels", problem.filters, tile.block_m, self.warpgroup_filters, 2 * tile.slabs
        )
        pixels = TileAxis(
            "pixels of a row", tile.problem.output_hw[1], tile.block_width, self.pixels, self.pixels
        )
        if self.images > problem.batch:
            pixels = replace(
                pixels, name="images", extent=problem.batch, block=self.images, warp=self.images, thread=2
            )
        return around.plan(main, (filters, pixels))

    @classmethod
    def search_space(cls, problem: Conv, device: Device) -> Space:
        return hopper_choosing.search_space(as_one_row(problem), device)

    def idle_knobs(self, problem: Conv) -> tuple[str, ...]:
        return ("unroll_width",) if problem.kernel_hw[1] == 1 else ()

    def shared_memory_knobs(self) -> tuple[str, ...]:
        return ("stages", "block_k", "resident_filter", "pixels")


def as_one_row(problem: Conv) -> Conv:
    """A plain 1×1 layer has no neighbours, so its tiles may run on from one row into the next."""
    if problem.kernel == 1 and problem.stride == 1 and problem.pads == NO_PADS and problem.input_hw[0] > 1:
        return problem.changed(size=(1, math.prod(problem.input_hw)))
    return problem


def check_tile(tile: HopperTile, device: Device) -> None:
    if tile.wgmma_n % 16 or tile.wgmma_n > WIDEST_PRODUCT:
        rule = f"a multiple of 16 up to {WIDEST_PRODUCT}"
        _refuse(f"images × pixels is {tile.wgmma_n}, and a wgmma's width is {rule}.", "pixels", "images")
    if tile.taps > MOST_TAPS:
        _refuse(f"At most {MOST_TAPS} filter columns can be unrolled, not {tile.taps}.", "unroll_width")
    if tile.stride > LONGEST_ELEMENT_STEP or tile.columns * tile.stride > LONGEST_BOX:
        _refuse(
            f"A copy would span {tile.columns * tile.stride} columns in steps of {tile.stride}; the copy "
            f"engine's limits are {LONGEST_BOX} and {LONGEST_ELEMENT_STEP}.",
            *("pixels", "warpgroups_n", "images", "unroll_width"),
        )
    if tile.cluster > 1:
        _check_cluster(tile)
    shared, registers = sum(size for _, size in tile.shared_parts()), tile.sums + OTHER_REGISTERS
    fit = occupancy(device, threads=tile.threads, registers=min(registers, 255), shared_bytes=shared)
    wanted = f"blocks_per_sm={tile.blocks_per_sm}"
    if registers > 255 or (fit.limits["registers"] or 0) < tile.blocks_per_sm:
        _refuse(
            f"With {wanted}, {tile.threads} threads cannot each hold {tile.sums} sums and about "
            f"{OTHER_REGISTERS} more registers: an SM has {device.registers_per_sm:,}.",
            *("blocks_per_sm", "pixels", "warpgroup_filters", "warpgroups_n"),
        )
    if 0 < fit.blocks_per_sm < tile.blocks_per_sm:
        _refuse(
            f"{wanted} is more than the {fit.blocks_per_sm} that fit, with {tile.threads} threads and "
            f"{shared:,} of an SM's {device.shared_per_sm:,} bytes of shared memory each.",
            *("blocks_per_sm", "stages", "block_k"),
        )


def _check_cluster(tile: HopperTile) -> None:
    size = tile.cluster
    if tile.problem.groups > 1:
        _refuse("With groups, different filters read different channels, so cluster must be 1.", "cluster")
    if tile.filter_tiles % size:
        _refuse(f"cluster={size} must divide the {tile.filter_tiles} tiles of filters.", "cluster")
    if tile.chunks % size or tile.box_bytes % (size * ALIGNMENT):
        _refuse(
            f"cluster={size} must cut a step's {tile.chunks} packs of channels ({tile.box_bytes:,} bytes) "
            f"into equal shares of whole {ALIGNMENT}-byte lines.",
            *("cluster", "block_k"),
        )


def _refuse(message: str, *knobs: str) -> NoReturn:
    raise IllegalConfigError(message, knobs)
