"""A Report for any problem, config and device, with no GPU."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from explorer import checks
from explorer.algorithms.registry import algorithm_named, algorithms_for, default_config
from explorer.analysis.nearest_fit import offering_what_fits
from explorer.analysis.tcgen05 import tcgen05_note
from explorer.core.config import Config
from explorer.core.plan import Plan, Stage
from explorer.core.planning import make_plan
from explorer.core.problem import Problem
from explorer.core.report import Cache, Report, Resources, StageReport
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.hardware.catalog import DEVICES, find_device
from explorer.hardware.device import Device
from explorer.hardware.occupancy import occupancy
from explorer.hardware.waves import blocks_at_once, has_known_gpcs, waves
from explorer.prediction import model
from explorer.prediction.predict import with_prediction, with_real_times
from explorer.prediction.resources import estimated, estimated_without_cuda, resources_of, why_no_compiler
from explorer.ptx.launch import Progress
from explorer.recorded.gpus import gpu_name
from explorer.recorded.recordings import earlier_run, recorded_devices, recorded_run, recorded_timing
from explorer.runtime import driver
from explorer.runtime.launchable import as_compiled
from explorer.runtime.stopping import ahead
from explorer.sources import weakest
from explorer.units import format_bytes, format_time, round_up

ConfigLike = Config | type[Config] | str | None
DeviceLike = Device | str | None
_AFTER_COMPILING = ("resources", "occupancy", "timing")
_MOSTLY_TOUCHED = 0.75  # of the arrays' bytes
# A dashboard plans the same neighbours for its scan, its suggestions and its tabs. A user's kernel holds arrays,
# and rules that may answer differently next time.
_remembered_plan = lru_cache(maxsize=1024)(make_plan)


def default_device() -> Device:
    return driver.attached_gpu() or find_device("H100")


def device_or_default(device: DeviceLike) -> Device:
    if device is None:
        return default_device()
    if isinstance(device, str):
        for name, recorded in recorded_devices().items():
            if name not in DEVICES and name.casefold() == device.casefold():
                return recorded
    return find_device(device)


def config_or_default(problem: Problem, config: Any, device: Device) -> Config:
    algorithms_for(problem)  # refuses what is not a problem
    if config is None:
        return default_config(problem, device)
    if isinstance(config, str):
        config = algorithm_named(config)
    if isinstance(config, type) and issubclass(config, Config):
        config = config()
    if not isinstance(config, Config):
        checks.refuse("config", config, "a config such as Imma(), an algorithm such as Imma, or None")
    return config


def outline(problem: Problem, config: ConfigLike = None, device: DeviceLike = None) -> Report:
    """The part of a report that is plain arithmetic: the plan and its workspace. It compiles nothing."""
    device = device_or_default(device)
    config = config_or_default(problem, config, device)
    resolved, plan = (make_plan if problem.is_users_kernel else _remembered_plan)(problem, config, device)
    reason = plan.not_runnable
    if reason is None and device.capability is None:
        reason = f"{device.name} does not run CUDA, so only sizes can be worked out."
    if warning := why_it_does_not_fit(plan, device):
        plan = replace(plan, notes=(warning, *plan.notes))
    if note := tcgen05_note(problem, plan, device):
        plan = replace(plan, notes=(*plan.notes, note))
    return Report(
        problem=problem,
        config=resolved,
        device=device,
        plan=plan,
        stages=tuple(StageReport(stage=stage) for stage in plan.stages),
        missing=dict.fromkeys(_AFTER_COMPILING, reason or "Not compiled yet."),
    )


def analyze(problem: Problem, config: ConfigLike = None, device: DeviceLike = None) -> Report:
    """Workspace, resources, occupancy and a recorded or predicted time. It never needs a GPU.

    `config` defaults to the best-suited algorithm's automatic choice, and `device` to the attached GPU, or
    else the H100. A kernel of your own is traced on the CPU, which takes a second or so.
    """
    outlined = outline(problem, config, device)
    if not problem.is_users_kernel:
        return with_recording(predict(outlined))
    jobs: list[Callable[[Report], Any]] = [predict, _trace_early]  # it is traced while it compiles
    with offering_what_fits(outlined):
        compiled, _ = ahead(lambda job: job(outlined), jobs)
    return with_recording(with_trace(compiled))


def _trace_early(outlined: Report) -> None:
    from explorer.analysis.trace import trace_and_work  # which outlines through this module

    with suppress(ExplorerError):  # `with_trace` will say why
        if is_runnable(outlined):
            trace_and_work(outlined)


def is_runnable(report: Report) -> bool:
    return bool(report.plan and not report.plan.not_runnable and report.device and report.device.capability)


def predict(outlined: Report, *, may_compile: bool = True) -> Report:
    """An outline with resources, occupancy and the model's time. Without compiling, it is instant."""
    if not is_runnable(outlined):
        return (
            outlined if not outlined.device or outlined.device.capability else _with_register_step(outlined)
        )
    return with_prediction(with_resources(outlined, may_compile=may_compile))


def with_trace(compiled: Report, progress: Progress = bool, cache: Cache = "cold") -> Report:
    """A user's kernel with its trace, and the model's time from that. Other reports pass through.

    `progress` hears the share that is done, and may raise to stop the work. A kernel that cannot be traced to its
    end keeps its bound, and `missing["trace"]` says why.
    """
    from explorer.analysis.trace import trace_and_work  # which outlines through this module

    if not (compiled.problem and compiled.problem.is_users_kernel and is_runnable(compiled)):
        return compiled
    assert compiled.plan and compiled.main and compiled.device
    try:
        trace, work, static_shared_bytes = trace_and_work(compiled, progress)
    except ExplorerError as error:
        return replace(compiled, missing={**compiled.missing, "trace": f"It could not be traced. {error}"})
    if trace.stopped:
        missing = {**compiled.missing, "trace": f"The trace did not reach the end. {trace.stopped}"}
        return replace(compiled, trace=trace, missing=missing)
    stage, resources, missing = replace(compiled.main.stage, work=work), compiled.resources, compiled.missing
    if resources is None:
        resources = replace(
            estimated(stage, compiled.device), shared_bytes=stage.shared_bytes + static_shared_bytes
        )
        reason = why_no_compiler(compiled.device, stage.kernel.language) or "It was not compiled here"
        missing = {"compiler": f"{reason}, so the register count is a guess."}
    plan, stages = replace(compiled.plan, stages=(stage,)), (stage_report(stage, resources, compiled.device),)
    is_sound = not trace.findings and trace.matches_reference is not False
    if is_sound and not compiled.main.stage.work.dram_bytes:  # no bytes_moved was stated
        plan = replace(plan, notes=(*plan.notes, *_untouched_note(compiled.problem, work.dram_bytes)))
    return with_prediction(replace(compiled, plan=plan, stages=stages, trace=trace, missing=missing), cache)


def _untouched_note(problem: Problem, traced_bytes: float) -> Iterator[str]:
    """As of a table or a paged cache. The traced bytes differ among configs, so they could not rank them."""
    if traced_bytes < _MOSTLY_TOUCHED * problem.minimum_bytes:
        figure = "throughput" if problem.unit == "B" else "roofline"
        yield (
            f"The {figure} counts every array whole, {format_bytes(problem.minimum_bytes)}, but the kernel "
            "touches only part of that. Give bytes_moved to set it right."
        )


def _with_register_step(outlined: Report) -> Report:
    """A GPU with no CUDA has no compiler here and no times, but its registers can be estimated."""
    assert outlined.plan and outlined.device
    stages = []
    for stage in outlined.plan.stages:
        resources = estimated_without_cuda(stage, outlined.device)
        fit = occupancy(outlined.device, threads=stage.threads, registers=resources.registers)
        stages.append(
            StageReport(stage=stage, resources=resources, occupancy=replace(fit, source="predicted"))
        )
    assumed = f"These limits of {outlined.device.name} are assumed: {', '.join(outlined.device.assumed)}."
    missing = {
        "timing": outlined.missing["timing"],
        **({"limits": assumed} if outlined.device.assumed else {}),
    }
    return replace(outlined, stages=tuple(stages), missing=missing)


def with_resources(outlined: Report, *, may_compile: bool = True) -> Report:
    assert outlined.plan and outlined.device
    device = outlined.device
    plan = as_compiled(outlined.plan, device, may_compile=may_compile)
    stages = tuple(
        stage_report(stage, resources_of(stage, device, may_compile=may_compile), device)
        for stage in plan.stages
    )
    missing = {}
    if reason := why_no_compiler(device, plan.main_stage.kernel.language):
        main = stages[plan.main].resources
        if main is None:
            missing = dict.fromkeys(("resources", "occupancy"), f"{reason}.")
        elif main.source == "predicted":
            missing = {
                "compiler": f"{reason}, so the register count is an estimate and there is no PTX or SASS."
            }
        else:
            missing = {
                "compiler": f"{reason}, so registers come from a stored report and there is no PTX or SASS."
            }
    return replace(outlined, plan=plan, stages=stages, missing=missing)


def stage_report(stage: Stage, resources: Resources | None, device: Device) -> StageReport:
    if resources is None:
        return StageReport(stage=stage)
    fit = occupancy(
        device,
        threads=stage.threads,
        registers=resources.registers,
        shared_bytes=resources.shared_bytes,
        barriers=resources.barriers,
        cluster=resources.cluster,
    )
    at_once = blocks_at_once(device, fit.blocks_per_sm, resources.cluster)
    if at_once < device.sms * fit.blocks_per_sm and "clusters" not in fit.limiters:
        fit = replace(fit, limiters=(*fit.limiters, "clusters"))
    if at_once == 0:
        raise IllegalConfigError(_why_no_block_fits(stage, resources, fit.limiters, device))
    tiles = model.tiles_of(stage)
    rounds = waves(tiles, at_once, 1)
    places = round_up(at_once, device.sms)
    if tiles > stage.blocks:  # a persistent grid takes no more tiles at a time than it has blocks
        places = device.sms * model.resident_blocks(stage, fit.blocks_per_sm, device)
        rounds = waves(tiles, min(places, at_once, stage.blocks), 1)
    rounds = replace(rounds, used=tiles / (rounds.count * places))
    source = weakest(fit.source, resources.source)
    is_assumed = resources.cluster > 2 and not has_known_gpcs(device)  # SMs always come in pairs
    return StageReport(
        stage=stage,
        resources=resources,
        occupancy=replace(fit, source=source),
        waves=replace(rounds, source="predicted" if is_assumed else source),
    )


def with_recording(predicted: Report) -> Report:
    """The recorded times in place of the predicted ones, if exactly these launches were recorded."""
    assert predicted.plan and predicted.device
    if not is_runnable(predicted):
        return predicted
    if (found := recorded_run(predicted.plan, predicted.device)) is None:
        return _with_earlier_time(predicted)
    run, recording = found
    doubts = tuple(run.doubts)
    registers, ours = recording.kernels[run.kernels[predicted.plan.main]].registers, predicted.resources
    if ours and abs(registers - ours.registers) >= 8:
        then = recording.metadata.get("compiler", "another compiler")
        doubts += (
            f"When this was recorded, {then} gave it {registers} registers rather than {ours.registers}.",
        )
    timing = replace(
        recorded_timing(run.microseconds, run.spread, recording),
        doubts=doubts,
        cache="warm" if run.warm else "cold",
    )
    stage_timings = [
        recorded_timing(time, 0.0, recording) if time else None for time in run.stage_microseconds
    ]
    return with_real_times(predicted, timing, stage_timings)


def _with_earlier_time(predicted: Report) -> Report:
    """A stale run is never shown as recorded, but it is not lost."""
    assert predicted.problem and predicted.config and predicted.device
    run = earlier_run(predicted.problem, predicted.config, predicted.device)
    if run is None or predicted.timing is None:
        return predicted
    doubt = (
        f"An earlier version of this kernel took {format_time(run.microseconds)} on "
        f"{gpu_name(predicted.device)}. Its code or its launch has changed since that was recorded."
    )
    timing = replace(predicted.timing, earlier=run.microseconds, doubts=(*predicted.timing.doubts, doubt))
    return replace(predicted, timing=timing)


def _why_no_block_fits(stage: Stage, resources: Resources, limiters: tuple[str, ...], device: Device) -> str:
    start = f"The stage '{stage.name}' cannot launch on {device.name}:"
    if "clusters" in limiters:
        return f"{start} a cluster of {resources.cluster} blocks needs as many SMs, and it has {device.sms}."
    if "registers" in limiters:
        return (
            f"{start} {stage.threads:,} threads of {resources.registers} registers each do not fit in an "
            f"SM's {device.registers_per_sm:,}, which are handed out to whole warps in four equal parts. "
            "Use fewer threads or a smaller tile per thread."
        )
    if "shared" in limiters:
        return (
            f"{start} a block needs {resources.shared_bytes:,} bytes of shared memory, and the limit is "
            f"{min(device.shared_per_block, device.shared_per_sm - device.shared_reserved):,}."
        )
    return f"{start} a block has {stage.threads:,} threads, and an SM holds {device.threads_per_sm:,}."


def why_it_does_not_fit(plan: Plan, device: Device) -> str | None:
    if not 0 < device.memory_bytes < plan.memory_bytes:
        return None
    return (
        f"This does not fit in the {format_bytes(device.memory_bytes)} of {device.name}: its tensors and "
        f"workspace take {format_bytes(plan.memory_bytes)}. The figures are as if it did."
    )
