"""The Report: everything known about one config on one problem and device, each figure with its source."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from explorer.core.config import Config
from explorer.core.plan import Plan, Stage
from explorer.core.problem import Problem
from explorer.core.trace import Trace
from explorer.core.workspace import Workspace
from explorer.hardware.device import Device
from explorer.hardware.occupancy import Occupancy
from explorer.hardware.waves import Waves
from explorer.sources import Source

Cache = Literal["cold", "warm"]


@dataclass(frozen=True, kw_only=True)
class Resources:
    registers: int  # per thread
    shared_bytes: int  # per block, static and dynamic
    spill_bytes: int = 0
    stack_bytes: int = 0
    barriers: int = 1  # per block
    cluster: int = 1  # blocks that run together
    compiler: str = ""
    source: Source


@dataclass(frozen=True, kw_only=True)
class Timing:
    microseconds: float
    source: Source
    spread: float = 0.0  # microseconds between the slowest and the fastest repeat
    cache: Cache = "cold"
    gpu: str = ""  # where a real time was taken
    checked: bool = False  # the output was compared with a reference
    doubts: tuple[str, ...] = ()  # whole sentences
    band: tuple[float, float] | None = None  # where a predicted time probably lies
    bottleneck: str = ""  # the busiest unit if it is busy enough, and else spills, the launch or latency
    terms: tuple[tuple[str, float], ...] = ()  # the model's parts, in microseconds
    loads: tuple[tuple[str, float], ...] = ()  # how long each unit of the busiest SM works, the longest first
    predicted: float | None = None  # the model's microseconds; real times carry it too
    earlier: float | None = None  # microseconds recorded before the kernel or its launch last changed
    uncalibrated: bool = False  # predicted for a GPU or an algorithm that the model was not checked on
    is_bound: bool = False  # only a roofline: the real time cannot be shorter, and may be far longer

    @property
    def is_real(self) -> bool:
        return self.source != "predicted"


@dataclass(frozen=True, kw_only=True)
class Throughput:
    operations_per_second: float  # useful ones
    bytes_per_second: float  # of the problem's minimum bytes
    unit: str  # the problem's: "OP", "FLOP" or "B"
    source: Source

    @property
    def per_second(self) -> float:
        return self.bytes_per_second if self.unit == "B" else self.operations_per_second


@dataclass(frozen=True, kw_only=True)
class Peer:
    """A vendor library on the same problem, timed by the same harness."""

    name: str  # "cuDNN", "cuBLAS", "CuPy", "PyTorch"
    detail: str  # interface, layout, dtype
    timing: Timing
    workspace_bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class StageReport:
    stage: Stage
    resources: Resources | None = None
    occupancy: Occupancy | None = None
    waves: Waves | None = None
    timing: Timing | None = None

    @property
    def name(self) -> str:
        return self.stage.name


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """A section that is None has its reason in `missing`. An imported row has only parameters and timing."""

    problem: Problem | None = None
    config: Config | None = None
    device: Device | None = None
    plan: Plan | None = None
    stages: tuple[StageReport, ...] = ()
    timing: Timing | None = None  # the sum of the per-call stages
    missing: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)  # what a sweep varied
    trace: Trace | None = None  # of a user's kernel, whose predicted time comes from it

    @property
    def main(self) -> StageReport | None:
        return self.stages[self.plan.main] if self.plan and self.stages else None

    @property
    def workspace(self) -> Workspace | None:
        return self.plan.workspace if self.plan else None

    @property
    def resources(self) -> Resources | None:
        return self.main.resources if self.main else None

    @property
    def occupancy(self) -> Occupancy | None:
        return self.main.occupancy if self.main else None

    @property
    def waves(self) -> Waves | None:
        return self.main.waves if self.main else None

    @property
    def is_triton(self) -> bool:
        return self.plan is not None and self.plan.main_stage.kernel.language == "triton"

    @property
    def shared_bytes(self) -> int | None:
        """Of a block. Triton's is known only once it has compiled."""
        if self.resources:
            return self.resources.shared_bytes
        return self.plan.main_stage.shared_bytes if self.plan and not self.is_triton else None

    @property
    def throughput(self) -> Throughput | None:
        if self.timing is None or self.problem is None:
            return None
        seconds = self.timing.microseconds * 1e-6
        return Throughput(
            operations_per_second=self.problem.operations / seconds,
            bytes_per_second=self.problem.minimum_bytes / seconds,
            unit=self.problem.unit,
            source=self.timing.source,
        )

    def export(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write this config's kernels as source that builds without this package. Edits stay unless `overwrite`."""
        return import_module("explorer.export.source").export_source(self, folder, overwrite)

    def to_html(self, path: str | Path) -> Path:
        """Write a stand-alone page."""
        return import_module("explorer.export.page").export_page(self, path)

    def __repr__(self) -> str:
        return import_module("explorer.explanations.display").report_text(self)

    def _repr_html_(self) -> str:
        return import_module("explorer.explanations.display").report_html(self)
