"""Predicted times for a report: the model's, or a bound for a user's kernel that has not been traced."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from explorer.core.report import Cache, Report, StageReport, Timing
from explorer.hardware.device import Device, Pipe
from explorer.prediction import model
from explorer.prediction.calibration import TRACED, TRITON, UNCHECKED_BAND, Calibration, shipped_calibration
from explorer.prediction.constants import LEAST, Constants
from explorer.recorded.gpus import gpu_name

BUSY_SHARE = 0.5  # of the time; a unit that works less is not called the limit
BOUND_DOUBT = (
    "This is a roofline bound from the launch and any stated operations and bytes: the real time is longer."
)
# A kernel whose source has the word may do its operations on these, whatever pipe was stated.
_FASTER_PIPES: dict[str, tuple[Pipe, ...]] = {
    "mma": ("mma", "wgmma"),
    **dict.fromkeys(("half", "f16"), ("fp16",)),
    "dp4a": ("dp4a",),
}
Parts = tuple[tuple[str, float], ...]


def with_prediction(report: Report, cache: Cache = "cold", calibration: Calibration | None = None) -> Report:
    """The report with a predicted time for each stage and for the whole call."""
    assert report.problem and report.plan and report.device
    is_traced = report.plan.main_stage.work.is_traced
    if report.problem.is_users_kernel and not is_traced:
        return _with_bound(report, report.device, cache)
    calibration = calibration or shipped_calibration()
    algorithm, traced, device = type(report.config).__name__, TRACED, report.device
    if report.is_triton:
        algorithm = traced = TRITON
    stages = tuple(
        replace(
            stage,
            timing=_stage_timing(
                stage,
                calibration.constants_for(
                    traced if is_traced else stage.stage.kernel.file, is_main=report.plan.computes(index)
                ),
                device,
                cache,
            ),
        )
        for index, stage in enumerate(report.stages)
    )
    timing = _summed([stage.timing for stage in stages if stage.timing and not stage.stage.once], cache)
    band = calibration.bands.get(gpu_name(device), {}).get(algorithm)
    low, high = band or UNCHECKED_BAND
    subject = "traced kernels" if is_traced else algorithm
    doubt = f"Uncalibrated: the model of {subject} was not checked on {device.name}, so the band is a guess."
    timing = replace(
        timing,
        band=(low * timing.microseconds, high * timing.microseconds),
        uncalibrated=band is None,
        doubts=() if band else (doubt,),
    )
    return replace(report, stages=stages, timing=timing)


def with_real_times(predicted: Report, timing: Timing, stage_timings: Sequence[Timing | None]) -> Report:
    """Real times in place of the predicted ones. They keep the model's terms, which say why."""
    times = list(stage_timings) or [None] * len(predicted.stages)
    per_call = [index for index, stage in enumerate(predicted.stages) if not stage.stage.once]
    if len(per_call) == 1:
        times[per_call[0]] = timing
    stages = tuple(
        replace(stage, timing=_with_terms(real, stage.timing)) if real else stage
        for stage, real in zip(predicted.stages, times, strict=True)
    )
    missing = {section: reason for section, reason in predicted.missing.items() if section != "timing"}
    return replace(predicted, stages=stages, timing=_with_terms(timing, predicted.timing), missing=missing)


def _with_terms(real: Timing, predicted: Timing | None) -> Timing:
    if predicted is None:
        return real
    modelled = None if predicted.is_bound else predicted.microseconds
    bottleneck = _bottleneck(real.microseconds, predicted.terms, predicted.loads)
    return replace(
        real, terms=predicted.terms, loads=predicted.loads, bottleneck=bottleneck, predicted=modelled
    )


def demand_on(stage: StageReport, device: Device, cache: Cache) -> model.Demand:
    assert stage.resources and stage.occupancy
    demand = model.demand_of(stage.stage, stage.resources, stage.occupancy.blocks_per_sm, device)
    if cache == "warm" and stage.stage.work.dram_bytes <= device.l2_bytes:
        return replace(demand, dram=0.0, is_cold=False)
    return demand


def _stage_timing(stage: StageReport, constants: Constants, device: Device, cache: Cache) -> Timing:
    demand = demand_on(stage, device, cache)
    terms = model.terms(demand, constants)
    # A constant under 1 makes up for terms that overlap, so it must not carry a lone pipe past its peak.
    microseconds = max(model.total(terms, constants), terms[model.LAUNCH] + demand.math)
    terms[model.MATH] = max(terms[model.MATH], demand.math)
    return _timing(microseconds, terms, model.loads(demand, terms, constants), cache)


def _summed(timings: Sequence[Timing], cache: Cache) -> Timing:
    terms, loads = Counter[str](), Counter[str]()
    for timing in timings:
        terms.update(dict(timing.terms))
        loads.update(dict(timing.loads))
    return _timing(sum(timing.microseconds for timing in timings), terms, loads, cache)


def _timing(
    microseconds: float, terms: Mapping[str, float], loads: Mapping[str, float], cache: Cache
) -> Timing:
    ranked, busy = (
        tuple(sorted(((name, time) for name, time in parts.items() if time), key=lambda part: -part[1]))
        for parts in (terms, loads)
    )
    return Timing(
        microseconds=microseconds,
        source="predicted",
        cache=cache,
        terms=ranked,
        loads=busy,
        bottleneck=_bottleneck(microseconds, ranked, busy),
        predicted=microseconds,
    )


def _bottleneck(microseconds: float, terms: Parts, loads: Parts) -> str:
    if terms[0][0] == model.SPILLS or dict(terms).get(model.SPILLS, 0) >= BUSY_SHARE * microseconds:
        return model.SPILLS
    if loads and loads[0][1] >= BUSY_SHARE * microseconds:
        return loads[0][0]
    return model.LAUNCH if dict(terms).get(model.LAUNCH, 0) >= BUSY_SHARE * microseconds else model.LATENCY


def _with_bound(report: Report, device: Device, cache: Cache) -> Report:
    """From the launch and what the user has stated. The arrays' sizes bound nothing: a kernel may skip most of one."""
    assert report.main
    stage = report.main.stage
    peak = model.peak_of(stage, device) or math.inf
    for word, pipes in _FASTER_PIPES.items():
        if word in stage.kernel.code or stage.kernel.language == "triton":  # whose compiler chooses the pipe
            peak = max(peak, *(device.peak(pipe, stage.work.dtype) or 0 for pipe in pipes))
    if stage.work.dtype == "float16":  # it may sum in float16, which no GPU halves
        peak = max(peak, (device.peak("mma") or 0) / 2)
    stays_in_l2 = cache == "warm" and stage.work.dram_bytes <= device.l2_bytes
    terms = {
        model.MATH: 1e6 * stage.work.useful_operations / peak,
        model.DRAM: 0 if stays_in_l2 else 1e6 * stage.work.dram_bytes / device.bytes_per_second,
        model.LAUNCH: LEAST.launch_microseconds + 1e6 * stage.blocks / device.sms / device.clock_hz,
    }
    timing = replace(
        _timing(max(terms.values()), terms, terms, cache),
        predicted=None,
        is_bound=True,
        uncalibrated=True,
        doubts=(BOUND_DOUBT,),
    )
    return replace(report, stages=(replace(report.main, timing=timing),), timing=timing)
