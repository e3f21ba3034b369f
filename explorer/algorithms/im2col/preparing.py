"""The launches of kernels/im2col_prepare.cu, and the constants and structs of im2col_layouts.cuh."""

import math

from explorer.algorithms.divider import divider_fields
from explorer.algorithms.im2col.micro_kernels import MicroKernel
from explorer.algorithms.im2col.sizes import Sizes
from explorer.algorithms.im2col.tiles import product_shape
from explorer.core.arguments import PERSISTENT, WORKSPACE, Argument, Pointer, Struct, struct_of
from explorer.core.conv import Conv
from explorer.core.kernel_source import KernelSource, constants_of
from explorer.core.plan import Stage, Work
from explorer.tensors.layouts import LAYOUTS, Layout
from explorer.tensors.storage import Shape
from explorer.units import ceil_div, round_up

THREADS = 256
_C_TYPES = {1: "int8", 2: "short", 4: "float"}


def layout_constants(kernel: MicroKernel) -> dict[str, int | str]:
    return {
        "element": _C_TYPES[kernel.source_bytes],
        "packed_filter": _C_TYPES[kernel.filter_bytes],
        "pack": kernel.pack,
        **dict(zip(("micro_m", "micro_n", "micro_k"), kernel.block, strict=True)),
    }


def tensor_layout(problem: Conv, kernel: MicroKernel) -> Layout:
    """The kernels follow any layout's strides, so nothing is ever converted."""
    return LAYOUTS[problem.layout or kernel.layout]


def image_argument(layout: Layout, shape: Shape) -> Struct:
    return struct_of(**layout.strides(shape)._asdict(), pack_bits=layout.pack.bit_length() - 1)


def unfolded_source(sizes: Sizes) -> tuple[Pointer, Layout, Shape]:
    """What unfolding reads: the padded copy, or else the input itself."""
    problem, padded = sizes.problem, sizes.parts[0]
    if not padded.size:
        return Pointer("input"), tensor_layout(problem, sizes.kernel), problem.input_shape
    shape = (problem.batch, problem.channels, *problem.padded_hw)
    return Pointer(WORKSPACE, padded.offset), LAYOUTS[sizes.kernel.layout], shape


def multiplied_filter(sizes: Sizes) -> tuple[Pointer, int]:
    """What the product reads, and the elements from one group's filters to the next."""
    problem, packed = sizes.problem, sizes.packed_filter
    if not packed.size:
        return Pointer("filter"), math.prod(problem.filter_shape) // problem.groups
    pointer = Pointer(PERSISTENT) if sizes.preprocess else Pointer(WORKSPACE, sizes.parts[1].offset)
    return pointer, packed.size // problem.groups // sizes.kernel.filter_bytes


def pack_filter_stage(sizes: Sizes) -> Stage:
    problem, kernel = sizes.problem, sizes.kernel
    (filters, reduction, _), (block_m, _, block_k) = product_shape(problem), kernel.block
    strip = block_m * round_up(reduction, block_k)
    per_group = ceil_div(filters, block_m) * strip
    count, (packed, pitch) = problem.groups * per_group, multiplied_filter(sizes)
    shape = struct_of(
        **divider_fields(group_elements=per_group, strip_elements=strip, taps=math.prod(problem.kernel_hw)),
        count=count,
        filters=filters,
        reduction=reduction,
        panel_pitch=pitch,
    )
    arguments = (packed, Pointer("filter"), shape)
    moved = count * (kernel.source_bytes + kernel.filter_bytes)
    return _copy("pack the filter", "im2col_pack_filter", kernel, count, moved, arguments, sizes.preprocess)


def pad_stage(sizes: Sizes) -> Stage:
    problem, kernel = sizes.problem, sizes.kernel
    (height, width), (padded_height, padded_width) = problem.input_hw, problem.padded_hw
    (top, _), (left, _) = problem.pads
    padded, _, padded_shape = unfolded_source(sizes)
    count, packs = math.prod(padded_shape), problem.channels // kernel.pack
    shape = struct_of(
        **divider_fields(padded_width=padded_width, padded_height=padded_height, packs=packs),
        count=count,
        height=height,
        width=width,
        top=top,
        left=left,
    )
    source = image_argument(tensor_layout(problem, kernel), problem.input_shape)
    moved = (count + math.prod(problem.input_shape)) * kernel.source_bytes
    return _copy(
        "pad the input", "im2col_pad", kernel, count, moved, (padded, Pointer("input"), source, shape)
    )


def _copy(
    name: str,
    entry: str,
    kernel: MicroKernel,
    count: int,
    moved: int,
    arguments: tuple[Argument, ...],
    once: bool = False,
) -> Stage:
    warps = count / 32
    return Stage(
        name=name,
        kernel=KernelSource(
            "im2col_prepare.cu", entry, constants_of(threads=THREADS, **layout_constants(kernel))
        ),
        grid=(ceil_div(count, THREADS), 1, 1),
        block=(THREADS, 1, 1),
        arguments=arguments,
        work=Work(dram_bytes=moved, l2_bytes=moved, shared_wavefronts=3 * warps, instructions=50 * warps),
        once=once,
    )
