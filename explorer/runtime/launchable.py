"""Compile a Plan for the GPU that will run it, whichever device it was planned for."""

import math

from explorer.core.arguments import Struct
from explorer.core.plan import Plan, Stage
from explorer.errors import ExplorerError, IllegalConfigError, RunError
from explorer.hardware.device import Device
from explorer.hardware.occupancy import occupancy
from explorer.hardware.waves import LARGEST_CLUSTER
from explorer.runtime.compiler import Compiled, compile_kernel, compile_many, is_compiled
from explorer.runtime.triton_launcher import launched


class OutOfSharedMemoryError(IllegalConfigError):
    needed: int
    limit: int


def as_compiled(plan: Plan, device: Device, *, may_compile: bool = True) -> Plan:
    """With what Triton's compiler decides of a launch: its shared memory, warps, arguments and workspace."""
    stage, arch = plan.main_stage, device.arch or ""
    if stage.kernel.language != "triton" or not (may_compile or is_compiled(stage.kernel, arch)):
        return plan
    compiled = compile_kernel(stage.kernel, arch)
    plan = launched(plan, compiled, device)
    if (needed := compiled.launch["shared_bytes"]) > device.shared_per_block:
        error = OutOfSharedMemoryError(
            f"A block needs {needed:,} bytes of shared memory, and the limit on {device.name} is "
            f"{device.shared_per_block:,}."
        )
        error.needed, error.limit = needed, device.shared_per_block
        raise error
    return plan


def compile_stages(plan: Plan, device: Device) -> tuple[Compiled, ...]:
    """Refuses, with the numbers, what the driver would refuse with only an error code."""
    if plan.not_runnable:
        raise RunError(plan.not_runnable)
    arch = device.arch or ""
    missing = {stage.kernel for stage in plan.stages if not is_compiled(stage.kernel, arch)}
    if len(missing) > 1:
        compile_many(missing, arch)
    compiled = tuple(compile_kernel(stage.kernel, arch) for stage in plan.stages)
    for stage, kernel in zip(plan.stages, compiled, strict=True):
        check_launch(stage, kernel)
        shared = stage.shared_bytes + kernel.static_shared_bytes
        fit = occupancy(
            device, threads=stage.threads, registers=max(kernel.registers, 1), shared_bytes=shared
        )
        if fit.blocks_per_sm == 0:
            raise IllegalConfigError(
                f"The stage '{stage.name}' cannot launch on {device.name}: a block of {stage.threads:,} threads "
                f"with {kernel.registers} registers each and {shared:,} bytes of shared memory does not fit "
                f"on an SM (limited by {' and '.join(fit.limiters)})."
            )
    return compiled


def check_launch(stage: Stage, compiled: Compiled) -> None:
    """The rules that the kernel's own declaration sets."""
    start = f"The stage '{stage.name}' cannot launch:"
    if stage.doubt:
        raise ExplorerError(stage.doubt)
    if stage.kernel.is_users:
        _check_data(stage, compiled)
    if 0 < compiled.most_threads < stage.threads:
        raise IllegalConfigError(
            f"{start} a block has {stage.threads:,} threads, and the kernel's __launch_bounds__ allows "
            f"{compiled.most_threads:,}."
        )
    if (size := math.prod(compiled.cluster)) > LARGEST_CLUSTER:
        raise IllegalConfigError(f"{start} a cluster has {size} blocks, and the limit is {LARGEST_CLUSTER}.")
    for axis, blocks, size in zip("xyz", stage.grid, compiled.cluster, strict=False):
        if blocks % size:
            raise IllegalConfigError(
                f"{start} the grid is {blocks:,} along {axis}, which is no multiple of the {size} "
                "of its __cluster_dims__."
            )


def _check_data(stage: Stage, compiled: Compiled) -> None:
    """Sizes may follow the knobs, so another config may be legal."""
    if len(stage.arguments) < (wanted := len(compiled.parameter_bytes)):
        raise IllegalConfigError(
            f"{stage.name} takes {wanted} arguments, and {len(stage.arguments)} were given."
        )
    for number, (argument, size) in enumerate(
        zip(stage.arguments, compiled.parameter_bytes, strict=False), 1
    ):
        if isinstance(argument, Struct) and (given := len(argument.to_bytes())) != size:
            raise IllegalConfigError(
                f"Argument {number} of {stage.name} is a struct of {size:,} bytes, and the one given has {given:,}. "
                "Check its members' types, or give a NumPy record with the same offsets and size."
            )
    for (name, content), (_, size) in zip(stage.symbols, compiled.symbols, strict=True):
        if len(content) > size:
            raise IllegalConfigError(
                f"symbols[{name!r}] has {len(content):,} bytes, and the variable holds {size:,}."
            )
