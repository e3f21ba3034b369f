"""Run an algorithm on the user's own arrays."""

from contextlib import suppress
from typing import Any

import numpy as np

from explorer.analysis.analyze import is_runnable, outline, with_resources
from explorer.analysis.emulate import check_size, outputs_of, trace_stages
from explorer.analysis.given_arrays import checked_array
from explorer.analysis.trace import shown
from explorer.core.config import Config
from explorer.core.plan import Stage
from explorer.core.problem import Problem
from explorer.core.report import Report
from explorer.core.workload import Arrays
from explorer.errors import ExplorerError, RunError, UnsupportedProblemError
from explorer.ptx.launch import Traced, trace_whole
from explorer.runtime import driver, worker
from explorer.tensors.layouts import NHWC

MOST_STEPS = 2e8  # of the tracer


def run(problem: Problem, *arrays: Any, config: Any = None, **named: Any) -> Any:
    """The output of `problem` for these inputs: a NumPy array, or a CuPy array if any input is on the GPU.

    Inputs have their logical shapes, whatever the layout, and go by position or by name: `input`, `filter`,
    `bias` and `residual` for a Conv; `a`, `b` and `c` for a Gemm or an Elementwise; `query`, `key` and `value`
    for an Attention. A config may come first.
    A convolution whose input is channels-last in memory gives such an output.
    A Kernel keeps its own arrays for those not given, and several outputs come back as a dict.
    With no GPU, it runs on the tracer, which refuses what would take more than a few minutes.
    """
    if arrays and isinstance(arrays[0], Config | type | str):
        config, arrays = arrays[0], arrays[1:]
    gpu = driver.attached_gpu()
    report = outline(problem, config, gpu) if gpu else _outline_for_the_tracer(problem, config)
    assert report.plan and report.config
    tensors = [tensor for tensor in report.plan.tensors if tensor.is_input]
    own = report.config.workload(problem).inputs() if problem.is_users_kernel else {}
    given = own | _by_name([tensor.name for tensor in tensors], arrays, named)
    if missing := [f"{each.name} ({each.dtype}, {each.shape})" for each in tensors if each.name not in given]:
        hint = " A convolution with no bias has bias=False." if missing[0].startswith("bias") else ""
        raise ExplorerError(f"{problem.title} also needs {' and '.join(missing)}.{hint}")
    inputs = {tensor.name: checked_array(tensor, given[tensor.name]) for tensor in tensors}

    is_channels_last = bool(problem.layouts) and _is_channels_last(inputs[tensors[0].name])
    if not all(isinstance(array, np.ndarray) for array in inputs.values()):
        from explorer.runtime.in_process import execute_here

        outputs = execute_here(report.plan, inputs, is_channels_last)
    else:
        outputs = (
            worker.worker().execute(report.plan, inputs, scratch=False).outputs
            if gpu
            else _on_the_tracer(report, inputs)
        )
        if is_channels_last:
            outputs = {name: NHWC.arranged(array) for name, array in outputs.items()}
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs


def _outline_for_the_tracer(problem: Problem, config: Any) -> Report:
    """An A100's automatic configs are the quicker to trace, but it has no FP8."""
    if config is None and not getattr(problem, "is_users_kernel", False):
        with suppress(UnsupportedProblemError):
            return outline(problem, config, "A100")
    return outline(problem, config, "H100")


def _is_channels_last(array: Any) -> bool:
    """By its strides, so that a slice of such an array counts too."""
    _, channels, height, width = array.shape
    pixel = abs(array.strides[3 if width > 1 else 2])
    return channels > 1 and height * width > 1 and 0 < abs(array.strides[1]) < pixel


def _on_the_tracer(report: Report, inputs: Arrays) -> Arrays:
    plan, device = report.plan, report.device
    assert plan and device and report.problem
    if not is_runnable(report):
        raise RunError(report.missing["timing"])
    check_size(plan)
    if report.problem.is_users_kernel:
        plan = with_resources(report).plan  # refuses what a GPU would not launch
        assert plan
    with shown(True, report.problem.title) as progress:
        steps, is_complete = 0.0, True
        for stage, traced in trace_stages(plan, inputs, device, 0, lambda share: progress(0)):
            if is_complete:  # after a sample, the next stage starts from wrong data
                _refuse_faults(stage, traced)
            steps, is_complete = steps + traced.whole_steps, is_complete and traced.complete
        if steps > MOST_STEPS:
            raise RunError(
                f"There is no GPU here, and on the CPU this would take about {steps:,.0f} steps of a microsecond "
                f"or so. The limit is {MOST_STEPS:,.0f}. Use a smaller problem, or ex.trace, which samples."
            )
        if not is_complete:
            for stage, traced in trace_stages(plan, inputs, device, 2 * MOST_STEPS, progress, trace_whole):
                _refuse_faults(stage, traced)
    return outputs_of(plan, traced)


def _refuse_faults(stage: Stage, traced: Traced) -> None:
    faults = [f"{each.kind.capitalize()}: {each.message}" for each in traced.findings[:3]]
    if reason := " ".join(faults) or traced.stopped:
        raise RunError(
            f"There is no GPU here, so '{stage.name}' ran on the CPU, and gave no output. {reason}"
        )


def _by_name(names: list[str], arrays: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    expected = f"The inputs are {', '.join(names)}."
    if len(arrays) > len(names):
        raise ExplorerError(f"{len(arrays)} arrays are too many. {expected}")
    for name in named:
        if name not in names[len(arrays) :]:
            raise ExplorerError(
                f"{name!r} is {'given twice' if name in names else 'not an input'}. {expected}"
            )
    return dict(zip(names, arrays, strict=False)) | named
