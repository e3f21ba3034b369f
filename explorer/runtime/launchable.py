"""Compile a Plan for the GPU that will run it, whichever device it was planned for."""

from explorer.core.plan import Plan
from explorer.errors import IllegalConfigError, RunError
from explorer.hardware.device import Device
from explorer.hardware.occupancy import occupancy
from explorer.runtime.compiler import Compiled, compile_kernel, compile_many, is_compiled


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
