"""What Triton's launcher makes of a launch, from what its compiler decided."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from explorer.core.arguments import WORKSPACE, Argument, Descriptor, Pointer, Scalar, TypedTensorMap
from explorer.core.plan import Plan, Stage
from explorer.core.workspace import Slot, Workspace
from explorer.errors import IllegalConfigError
from explorer.hardware.device import Device
from explorer.hardware.occupancy import occupancy
from explorer.hardware.waves import blocks_at_once
from explorer.ptx.tensor_maps import ELEMENT_TYPES, SWIZZLES
from explorer.runtime.compiler import Compiled

TENSOR_MEMORY_COLUMNS = 512  # of an SM


def launched(plan: Plan, compiled: Compiled, device: Device) -> Plan:
    """It starts from the stage's `call`, so a Plan can be finished again for another GPU."""
    launch, stage = compiled.launch, plan.main_stage
    maps, scratch = iter(launch["tensor_maps"]), launch["scratch_bytes"]
    arguments: list[Argument] = []
    for each in stage.call:
        arguments += _expanded(each, next(maps, None)) if isinstance(each, Descriptor) else [each]
    stage = replace(
        stage,
        shared=(("Triton's buffers", launch["shared_bytes"]),) if launch["shared_bytes"] else (),
        block=(launch["warps"] * device.warp_size, 1, 1),
        arguments=(*arguments, Pointer(WORKSPACE if scratch else None), Pointer(None)),  # and a profiler's
    )
    if why := next(_refusals(stage, compiled, device), None):
        raise IllegalConfigError(why)
    slots = (Slot("a block's tensor maps", 0, scratch, copies=stage.blocks),) if scratch else ()
    workspace = Workspace(scratch * stage.blocks, slots, source="compiled")
    return replace(plan, stages=(stage,), workspace=workspace)


def _expanded(given: Descriptor, tiles: Mapping[str, Any] | None) -> Iterator[Argument]:
    """Where there is no TMA, the kernel gets a pointer and works out the addresses itself."""
    if tiles is None:
        yield given.base
        yield from (Scalar(each, "int64") for each in (*given.shape, *given.strides))
        flags = given.pads_with_nan, given.rounds_to_tf32
        yield from (Scalar(each, "bool") for each in flags if each is not None)
    else:
        innermost, *outer = given.shape[::-1]
        yield TypedTensorMap(
            given.base,
            tiles["elem_size"],
            (innermost * (2 if tiles["fp4_padded"] else 1), *outer),
            tuple(each * tiles["elem_size"] for each in given.strides[-2::-1]),
            tuple(tiles["block_size"][::-1]),
            (1,) * len(given.shape),
            SWIZZLES[tiles["swizzle"]],
            element_type="tf32" if given.rounds_to_tf32 else ELEMENT_TYPES[tiles["elem_type"]],
            pads_with_nan=given.pads_with_nan,
        )
    yield from (Scalar(each, "int32") for each in given.shape)
    yield from (Scalar(each, "int64") for each in given.strides)


def _refusals(stage: Stage, compiled: Compiled, device: Device) -> Iterator[str]:
    if compiled.launch["is_instrumented"]:
        yield "It was compiled for Triton's profiler or a sanitizer, which need Triton's own launcher. Turn that off."
    if (columns := compiled.launch["tensor_memory_columns"]) > TENSOR_MEMORY_COLUMNS:
        yield (
            f"A block needs {columns:,} columns of tensor memory, and the limit on {device.name} is "
            f"{TENSOR_MEMORY_COLUMNS}. Use smaller tiles."
        )
    for each in stage.arguments:
        if isinstance(each, TypedTensorMap) and (row := each.box[0] * each.element_bytes) < 16:
            yield f"A row of the block_shape of {each.base.buffer} has {row} bytes, and TMA needs at least 16."
    if stage.is_cooperative:
        shared = stage.shared_bytes + compiled.static_shared_bytes
        fit = occupancy(device, threads=stage.threads, registers=compiled.registers, shared_bytes=shared)
        if 0 < (most := blocks_at_once(device, fit.blocks_per_sm, stage.cluster)) < stage.blocks:
            yield (
                f"With launch_cooperative_grid all {stage.blocks:,} blocks must run at once, and {device.name} "
                f"holds {most:,}."
            )
