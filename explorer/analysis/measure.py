"""Check a config's output on this GPU, then time it."""

from typing import Any

from explorer import checks
from explorer.analysis.analyze import (
    ConfigLike,
    is_runnable,
    outline,
    predict,
    with_recording,
    with_resources,
    with_trace,
)
from explorer.analysis.nearest_fit import offering_what_fits
from explorer.core.problem import Problem
from explorer.core.report import Cache, Report
from explorer.errors import RunError
from explorer.hardware.device import Device
from explorer.prediction.predict import with_prediction, with_real_times
from explorer.recorded.gpus import gpu_name
from explorer.runtime import driver, worker
from explorer.runtime.compiler import compiler_version


def measure(problem: Problem, config: ConfigLike = None, *, cache: Cache = "cold") -> Report:
    """A report whose time was taken just now. A kernel whose output is wrong gets none, and raises.

    `cache="cold"` rotates through buffers so that inputs come from DRAM; "warm" lets them stay in L2.
    """
    cache = checked_cache(cache)
    outlined = outline(problem, config, driver.require_gpu())
    with offering_what_fits(outlined):
        return measure_outline(outlined, cache)


def checked_cache(cache: object) -> Cache:
    return "cold" if checks.name("cache", cache, ("cold", "warm")) == "cold" else "warm"


def measure_outline(outlined: Report, cache: Cache = "cold", **shortcuts: Any) -> Report:
    """`shortcuts` are those of `Worker.measure`, for a search."""
    assert outlined.problem and outlined.config and outlined.device
    if not is_runnable(outlined):
        raise RunError(outlined.missing["timing"])
    predicted = with_prediction(with_resources(outlined), cache)
    problem, plan = outlined.problem.for_checking(), outlined.plan
    if problem != outlined.problem:
        plan = outline(problem, outlined.config, outlined.device).plan
    assert plan
    measured = worker.worker().measure(plan, outlined.config.workload(problem), cache=cache, **shortcuts)
    if not shortcuts:  # a search needs only the time
        predicted = with_trace(predicted, cache=cache)
    return with_real_times(predicted, measured.timing, measured.stage_timings)


def is_attached(device: Device) -> bool:
    """Whether it is this machine's GPU, or the catalog's entry for that."""
    gpu = driver.attached_gpu()
    return gpu is not None and gpu_name(gpu) == gpu_name(device)


def is_live(report: Report) -> bool:
    """Whether its kernels can be compiled and timed here."""
    if not (report.plan and is_runnable(report) and report.device == driver.attached_gpu()):
        return False
    return compiler_version(report.plan.main_stage.kernel.language) is not None


def timed(outlined: Report, cache: Cache = "cold") -> Report:
    """Measured if it can be, and else recorded or predicted."""
    return (
        measure_outline(outlined, cache)
        if is_live(outlined)
        else with_recording(with_trace(predict(outlined)))
    )
