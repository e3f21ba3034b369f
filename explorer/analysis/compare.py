"""One problem on several GPUs, real or edited, side by side."""

from collections.abc import Iterable
from dataclasses import dataclass

from explorer.analysis.analyze import ConfigLike, DeviceLike, analyze, device_or_default
from explorer.core.problem import Problem
from explorer.core.report import Report
from explorer.errors import CompileError, IllegalConfigError, UnsupportedProblemError
from explorer.hardware.device import Device


@dataclass(frozen=True)
class OnDevice:
    device: Device
    report: Report | None
    refusal: str = ""  # why there is no report

    @property
    def predicted(self) -> float | None:
        """The model's microseconds: the one kind of time that every GPU has, so the one to compare."""
        timing = self.report.timing if self.report else None
        return timing and (timing.predicted if timing.is_real else timing.microseconds)


def compare(problem: Problem, config: ConfigLike, devices: Iterable[DeviceLike]) -> list[OnDevice]:
    """Knobs left at None are chosen for each device. `hardware.catalog.edited` makes a what-if one."""
    chosen = [devices] if isinstance(devices, str | Device) else devices
    return [_on(problem, config, device) for device in list(map(device_or_default, chosen))]


def _on(problem: Problem, config: ConfigLike, device: Device) -> OnDevice:
    try:
        return OnDevice(device, analyze(problem, config, device))
    except (IllegalConfigError, UnsupportedProblemError, CompileError) as error:
        return OnDevice(device, None, str(error))
