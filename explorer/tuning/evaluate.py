"""Turn points of a sweep into rows, with the compiler running ahead."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from explorer.algorithms.triton_kernels.spelling import spelling_of
from explorer.analysis.analyze import (
    default_device,
    is_runnable,
    outline,
    predict,
    with_recording,
    with_trace,
)
from explorer.analysis.measure import is_attached, measure_outline
from explorer.core.kernel_source import Language
from explorer.core.report import Cache, Report
from explorer.errors import CompileError, ExplorerError, RunError, WrongResultError
from explorer.files.result_table import FAULT, Row
from explorer.hardware.device import Device
from explorer.recorded.fingerprints import plan_fingerprint
from explorer.recorded.gpus import device_as_data, gpu_name
from explorer.runtime import compiler, driver
from explorer.runtime.stopping import ahead
from explorer.tuning.space import Grid, Point

SOURCES = ("auto", "measured", "recorded", "predicted")
Environment = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """What a machine needs in order to evaluate points. Each machine settles "auto" for itself."""

    grid: Grid
    device: Device | None
    source: str
    cache: Cache

    def settled(self) -> tuple[Device, bool]:
        """The device, and whether it is measured."""
        if self.source == "measured":
            gpu = driver.require_gpu()
            if self.device and not is_attached(self.device):
                raise RunError(f"{self.device.name} cannot be measured here: the attached GPU is {gpu.name}.")
            return gpu, True
        device = self.device or default_device()
        if self.source == "auto" and is_attached(device):
            return driver.require_gpu(), True
        return device, False


def environment(device: Device, is_measured: bool, language: Language = "cuda") -> Environment:
    return {
        "gpu": gpu_name(device),
        "driver": driver.driver_version() if is_measured else None,
        "compiler": compiler.compiler_version(language),
        "device": device_as_data(device),
    }


def compiled_report(outlined: Report, *, for_running: bool) -> Report:
    """A stored report spares the compiler, unless the kernel is about to run, or to be traced."""
    assert outlined.problem
    if not (for_running or outlined.problem.is_users_kernel):
        quick = predict(outlined, may_compile=False)
        if all(stage.resources and stage.resources.source == "compiled" for stage in quick.stages):
            return quick
    return predict(outlined)


def unless_wrong(report: Report) -> Report:
    """As on a GPU, a config whose output is wrong gets no place in a ranking."""
    if report.trace and report.trace.mismatch:
        raise WrongResultError(report.trace.mismatch)
    return report


def rows_here(
    job: Job, points: Iterable[Point], is_over: Callable[[], bool] = lambda: False
) -> Generator[tuple[Row, Environment], None, None]:
    device, is_measured = job.settled()
    place = environment(device, is_measured, "triton" if spelling_of(job.grid.problem) else "cuda")
    timed: dict[Any, Report] = {}

    def prepared(point: Point) -> tuple[Point, Report | ExplorerError]:
        try:
            return point, compiled_report(outline(*job.grid.at(point), device), for_running=is_measured)
        except ExplorerError as error:
            return point, error

    def finished(report: Report) -> Report:
        assert report.plan
        if not is_runnable(report) or job.source == "predicted":
            return unless_wrong(with_trace(report))
        if is_measured:  # points that differ only in knobs with no effect are one measurement
            key = report.problem, plan_fingerprint(report.plan)
            if key not in timed:
                timed[key] = measure_outline(report, job.cache)
            return replace(timed[key], config=report.config)
        report = with_recording(report if job.source == "recorded" else unless_wrong(with_trace(report)))
        if job.source == "recorded" and not (report.timing and report.timing.is_real):
            return replace(report, timing=None, missing={"timing": f"It was not recorded on {place['gpu']}."})
        return report

    def row(point: Point, outcome: Report | ExplorerError) -> Row:
        if isinstance(outcome, ExplorerError):
            status = "failed" if isinstance(outcome, CompileError | RunError) else "illegal"
            return Row(point, error=str(outcome), status=status, gpu=place["gpu"])
        try:
            return row_of(point, finished(outcome))
        except ExplorerError as error:
            return replace(row_of(point, replace(outcome, timing=None)), error=str(error), status="failed")

    with closing(ahead(prepared, points, is_over)) as outcomes:
        for point, outcome in outcomes:
            yield row(point, outcome), place
            if is_over():
                return


def row_of(point: Point, report: Report) -> Row:
    assert report.plan and report.config and report.device
    row = Row(
        point,
        status="ok" if report.timing else "untimed",
        error=None if report.timing else report.missing.get("timing"),
        gpu=gpu_name(report.device),
        shared_bytes=report.shared_bytes,
        workspace_bytes=report.plan.workspace.total_bytes,
        persistent_bytes=report.plan.workspace.persistent_bytes,
        config=report.config.as_dict(),
        plan=plan_fingerprint(report.plan),
    )
    if (resources := report.resources) and report.occupancy:
        row.registers, row.spill_bytes = resources.registers, resources.spill_bytes
        row.shared_bytes, row.resources_source = resources.shared_bytes, resources.source
        row.occupancy = report.occupancy.fraction
    if (timing := report.timing) and report.throughput:
        row.microseconds, row.spread, row.source = timing.microseconds, timing.spread, timing.source
        row.throughput, row.predicted = report.throughput.per_second, timing.predicted
        row.bottleneck, row.checked, row.doubts = timing.bottleneck, timing.checked, timing.doubts
        row.doubts += tuple(FAULT + each.message for each in report.trace.findings) if report.trace else ()
        row.warm = timing.cache == "warm"
        if timing.is_real and len(report.stages) > 1:
            timings = [stage.timing for stage in report.stages]
            row.stage_microseconds = tuple(
                each.microseconds if each and each.is_real else None for each in timings
            )
    return row
