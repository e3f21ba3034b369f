"""Run an answer at each of an exercise's sizes, and find the first thing that is wrong."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.algorithms.user.kernel import Kernel
from explorer.analysis.analyze import outline, with_resources
from explorer.analysis.trace import first_mismatch, traced_report
from explorer.core.trace import Trace
from explorer.course.verdict import Verdict, WrongOutput
from explorer.errors import ExplorerError
from explorer.explanations.traces import faults
from explorer.ptx.launch import trace_whole

if TYPE_CHECKING:
    from explorer.course.exercise import KernelExercise


def check(exercise: "KernelExercise", source: Any) -> Verdict:
    verdict = partial(Verdict, exercise=exercise, source=str(source))
    for size in exercise.sizes:
        try:
            kernel = exercise.kernel(source, *size)
            report = with_resources(outline(kernel, None, exercise.device))
            trace = traced_report(report, exercise.steps, tracer=trace_whole)[0]
        except ExplorerError as error:
            return verdict(outcome="does not compile", message=str(error))
        at_size = partial(verdict, size=_label(exercise.launch, size), trace=trace)
        if trace.findings or trace.stopped or trace.mismatch:
            return _failure(at_size, exercise, kernel, trace)
    sizes = f"The output is right at all {len(exercise.sizes)} sizes, with no fault."
    for goal in exercise.goals:
        if not goal.is_met(trace):
            said, line, access = goal.miss(trace)
            lines = (line.line,) if line else ()
            return at_size(outcome="misses a goal", message=f"{said} {sizes}", lines=lines, access=access)
    met = (f" It has {goal.of(trace.totals):,} (traced), for a goal of {goal}." for goal in exercise.goals)
    return verdict(outcome="passed", message=sizes + "".join(met), trace=trace)


def _failure(
    verdict: Callable[..., Verdict], exercise: "KernelExercise", kernel: Kernel, trace: Trace
) -> Verdict:
    output = _wrong_output(kernel, trace) if trace.mismatch else None
    if trace.findings:
        first = trace.findings[0]
        return verdict(
            outcome="does not finish" if first.kind == "endless" else "fault",
            message=faults(trace)[0],
            lines=tuple(dict.fromkeys(filter(None, (first.line, first.other_line)))),
            output=output,
        )
    if output is None:
        return verdict(outcome="does not finish", message=trace.stopped)
    writers = (
        line.line
        for line in trace.lines
        if any(each.array == output.name and each.kind != "load" for each in line.accesses)
    )
    mistakes = (said for said, function in exercise.mistakes.items() if _gives(kernel, function, trace))
    return verdict(
        outcome="wrong output",
        message=trace.mismatch,
        lines=tuple(writers),
        mistake=next(mistakes, ""),
        output=output,
    )


def _wrong_output(kernel: Kernel, trace: Trace) -> WrongOutput:
    workload = kernel.algorithm.workload(kernel)
    inputs = workload.inputs()
    name, wanted = next(
        (name, each)
        for name, each in workload.expected(inputs).items()
        if each.mismatches(trace.outputs[name])
    )
    got, is_wrong = trace.outputs[name], wanted.wrong(trace.outputs[name])
    is_same = (got == inputs[name]) | (np.isnan(got) & np.isnan(inputs[name]))
    return WrongOutput(name, got, wanted.values, is_wrong, is_wrong & is_same)


def _gives(kernel: Kernel, function: Callable[..., Any], trace: Trace) -> bool:
    mistaken = kernel.changed(reference=function)
    workload = mistaken.algorithm.workload(mistaken)
    return not first_mismatch(trace.outputs, workload.expected(workload.inputs()))


def _label(launch: Callable[..., Any], size: tuple[Any, ...]) -> str:
    pairs = zip(inspect.signature(launch).parameters, size, strict=False)
    return ", ".join(
        f"{name} = {value:,}" if type(value) is int else f"{name} = {value}" for name, value in pairs
    )
