"""The Compare GPUs tab: this problem on several devices, and on one whose limits are edited."""

from collections.abc import Hashable
from dataclasses import replace

import ipywidgets

from explorer.core.planning import differences
from explorer.core.report import Report
from explorer.figures.gpus import gpus_figure
from explorer.hardware.catalog import DEVICES, edited
from explorer.hardware.device import Device
from explorer.tuning.comparison import Case, gpu_cases
from explorer.units import format_ratio
from explorer.widgets.base.parts import row, snug
from explorer.widgets.session.session import Session
from explorer.widgets.tabs.comparing import Comparison

AT_FIRST = ("T4", "A100", "RTX 4090", "H100")
AT_FIRST_FOR_TRITON = ("L4", "A100", "RTX 4090", "H100")  # a tl.dot is very slow to compile for a T4
LIMITS = {
    "shared memory": ("shared_per_sm", "shared_per_block"),
    "registers": ("registers_per_sm",),
    "SMs": ("sms",),
    "clock": ("clock_hz",),
    "DRAM speed": ("bytes_per_second",),
}
FACTORS = {"× ¼": 0.25, "× ½": 0.5, "× 1": 1, "× 2": 2, "× 4": 4}


def scaled(device: Device, factors: dict[str, float]) -> Device:
    """`scaled(device, {"shared memory": 2})` has twice as much, per SM and per block."""
    fields = {field: factor for name, factor in factors.items() if factor != 1 for field in LIMITS[name]}
    return edited(
        device, **{field: max(1, int(getattr(device, field) * factor)) for field, factor in fields.items()}
    )


class GpuComparison(Comparison):
    def __init__(self, session: Session, report: Report) -> None:
        ticked = AT_FIRST_FOR_TRITON if report.is_triton else AT_FIRST
        self.devices = {
            name: ipywidgets.Checkbox(name in ticked, description=name, indent=False, **snug())
            for name, device in DEVICES.items()
            if device.capability
        }
        self.factors = {
            name: ipywidgets.Dropdown(options=FACTORS, value=1, description=name, **snug()) for name in LIMITS
        }
        self.is_automatic = ipywidgets.Checkbox(
            description="let each GPU choose its own config", indent=False, **snug()
        )
        for control in (*self.devices.values(), *self.factors.values(), self.is_automatic):
            control.observe(lambda _: self.follow(self.report), "value")
        rows = (
            [ipywidgets.Label("Compare with:"), *self.devices.values()],
            [ipywidgets.Label("What if this GPU had:"), *self.factors.values()],
            [self.is_automatic, ipywidgets.Label("Click a bar to load it above.")],
        )
        super().__init__(session, report, *(row(*controls) for controls in rows))

    def question(self, report: Report) -> Hashable:
        return tuple(self.cases(report))

    def cases(self, report: Report) -> list[Case]:
        assert report.problem and report.config and report.device
        what_if = scaled(report.device, {name: menu.value for name, menu in self.factors.items()})
        chosen = [DEVICES[name] for name, box in self.devices.items() if box.value]
        config = type(report.config)() if self.is_automatic.value else report.config
        return gpu_cases(report.problem, config, list(dict.fromkeys([report.device, what_if, *chosen])))

    def draw(self) -> None:
        outcomes = [replace(each, remark=each.remark or _own_choice(each.report)) for each in self.outcomes]
        is_edited = any(menu.value != 1 for menu in self.factors.values())
        if is_edited and len(outcomes) > 1 and not self.outcomes[1].remark:
            outcomes[1] = replace(outcomes[1], remark=_by_the_model(outcomes[0].report, outcomes[1].report))
        self.plot.show(gpus_figure(outcomes))

    def load(self, report: Report | None) -> None:
        if report:
            for menu in self.factors.values():  # or an edited GPU would be edited again
                menu.value = 1
        super().load(report)


def _own_choice(report: Report | None) -> str:
    """An H100 that is held to another GPU's mma looks far slower than it is."""
    if not (report and report.config and report.device and report.config.kernel_knobs):
        return ""
    own = differences(report.config, type(report.config)().resolve(report.problem, report.device))
    chosen = [f"{name} = {own[name]}" for name in report.config.kernel_knobs if name in own]
    return f"Left to choose, it takes {', '.join(chosen)}." if chosen else ""


def _by_the_model(real: Report | None, what_if: Report | None) -> str:
    """The real GPU's bar may be measured, so the fair comparison is of the two predictions."""
    before, after = (report and report.timing and report.timing.predicted for report in (real, what_if))
    if not (before and after):
        return ""
    return f"By the model, {format_ratio(before / after)} the speed of the GPU as it is."
