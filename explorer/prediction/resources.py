"""A stage's registers and spills: from the compiler, else from a stored report, else estimated."""

import math
from dataclasses import replace

from explorer.core.kernel_source import Language
from explorer.core.plan import Stage
from explorer.core.report import Resources
from explorer.files.recordings import KernelReport
from explorer.hardware.banks import WORD_BYTES
from explorer.hardware.device import Device
from explorer.hardware.occupancy import allocation, most_registers
from explorer.prediction.calibration import Calibration, shipped_calibration
from explorer.recorded.recordings import stored_report
from explorer.runtime import compiler
from explorer.runtime.launchable import check_launch
from explorer.runtime.toolchains import TOOLCHAINS
from explorer.units import ceil_div

ADDRESS_REGISTERS = 8
STORES_PER_PLACE = 2  # a spilled sum is stored before the main loop, and again within it


def resources_of(stage: Stage, device: Device, *, may_compile: bool = True) -> Resources | None:
    """None for a user's kernel that cannot be compiled here, since nothing is known about it."""
    assert device.arch
    if can_compile_for(device, stage.kernel.language) and (
        may_compile or compiler.is_compiled(stage.kernel, device.arch)
    ):
        compiled = compiler.compile_kernel(stage.kernel, device.arch)
        check_launch(stage, compiled)
        resources = from_report(stage, compiled, compiled.compiler)
        cluster = max(stage.cluster, math.prod(compiled.cluster))
        return replace(resources, barriers=max(1, compiled.barriers), cluster=cluster)
    if stored := stored_report(stage.kernel, device):
        return from_report(stage, stored[0], f"{stored[1]}, stored report")
    return estimated(stage, device) if stage.kernel.text is None else None


def can_compile_for(device: Device, language: Language = "cuda") -> bool:
    return why_no_compiler(device, language) is None


def why_no_compiler(device: Device, language: Language = "cuda") -> str | None:
    if device.capability is None:
        return f"{device.name} does not run CUDA"
    return TOOLCHAINS[language].refusal(device.capability)


def from_report(stage: Stage, report: "compiler.Compiled | KernelReport", compiler_name: str) -> Resources:
    return Resources(
        registers=report.registers,
        shared_bytes=stage.shared_bytes + report.static_shared_bytes,
        spill_bytes=report.spill_bytes,
        stack_bytes=report.stack_bytes,
        cluster=stage.cluster,
        compiler=compiler_name,
        source="compiled",
    )


def register_limit(stage: Stage, device: Device) -> int:
    """The most that the compiler gives a thread, since the launch bounds promise that so many blocks fit."""
    return most_registers(device, stage.min_blocks * ceil_div(stage.threads, device.warp_size))


def estimated(stage: Stage, device: Device, calibration: Calibration | None = None) -> Resources:
    use = (calibration or shipped_calibration()).registers_for(stage.kernel.file)
    limit = register_limit(stage, device)
    wanted = round(use.base + use.slope * (stage.live_registers + stage.operand_registers))
    # A compiler that is short of registers first gives up the ones that it only wanted for speed.
    lacking = max(0, min(wanted, stage.live_registers + use.spare) - limit)
    spilled = round(use.spilled_words * lacking)
    return Resources(
        registers=max(1, min(wanted, limit)),
        shared_bytes=stage.shared_bytes,
        spill_bytes=WORD_BYTES * spilled,
        stack_bytes=WORD_BYTES * ceil_div(spilled, STORES_PER_PLACE),
        cluster=stage.cluster,
        source="predicted",
    )


def estimated_without_cuda(stage: Stage, device: Device) -> Resources:
    """The values that a thread must hold, and a few addresses."""
    wanted = stage.live_registers + stage.operand_registers + ADDRESS_REGISTERS
    limit = allocation(device).most_registers
    spilled = WORD_BYTES * max(0, wanted - limit)
    return Resources(registers=min(wanted, limit), shared_bytes=0, spill_bytes=spilled, source="predicted")
