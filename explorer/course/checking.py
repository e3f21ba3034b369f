"""Run an answer at each of an exercise's sizes, and find the first thing that is wrong."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.analysis.trace import first_mismatch, traced_report
from explorer.core.report import Report
from explorer.core.trace import Trace
from explorer.course import diagnosis
from explorer.course.cases import Case, blaming
from explorer.course.compiling import Refused, compiled, idle_expression, text_of, unset_variable
from explorer.course.verdict import Verdict
from explorer.errors import ExplorerError
from explorer.explanations.words import count
from explorer.prediction.resources import why_no_compiler
from explorer.ptx.launch import Launch, Progress, Traced, trace_whole
from explorer.ptx.program import load
from explorer.ptx.witness import Witness
from explorer.recorded.ptx import ptx_of

if TYPE_CHECKING:
    from explorer.course.exercise import KernelExercise

_VOLATILE = re.compile(r"\b(ld|st)\.volatile(?=\.shared)")
_PRODUCT = re.compile(r"(@\S+\s+)?\b(wmma\.mma|mma|wgmma\.mma_async)\.(sync|sp)[^;]*;")
_GETTING_NVRTC = (
    "On Linux and Windows: `pip install cuda-bindings nvidia-cuda-nvrtc`, and restart. "
    "NVIDIA has none for macOS, so open the notebook on Colab or Binder."
)


def check(exercise: "KernelExercise", source: Any) -> Verdict:
    cases = exercise.cases
    try:
        text = text_of(source)
    except ExplorerError as error:
        return Verdict(exercise=exercise, source="", outcome="does not compile", message=str(error))
    verdict = partial(Verdict, exercise=exercise, source=text, given=source)
    if reason := why_no_compiler(exercise.device):
        return verdict(outcome="not checked", message=f"{reason}, and a check needs it. {_GETTING_NVRTC}")
    for case in cases:
        found = verdict(**_tried(case, source))
        if not found.passed:
            if found.outcome != "does not compile" or text == exercise.solution:
                _hold_solution_to(case)
            return found
    assert found.trace
    met = (f" {goal.success(found.trace)}" for goal in exercise.goals)
    return replace(found, message=_all_right(exercise) + "".join(met))


def _hold_solution_to(case: Case) -> None:
    """Before an answer is blamed for what may be impossible."""
    exercise = case.exercise
    if exercise.solution and not case.is_solution_right:
        found = _tried(case, exercise.solution)
        if found["outcome"] != "passed":
            with blaming(exercise, case.size):
                raise ExplorerError(f"its own solution does not pass. {found['message']}")
        case.is_solution_right = True


def _tried(case: Case, source: Any) -> dict[str, Any]:
    """The fields of a Verdict at one size. At the last, the goals count too."""
    try:
        report = compiled(case, source)
    except ExplorerError as error:
        lines = error.lines if isinstance(error, Refused) else ()
        return {"outcome": "does not compile", "message": str(error), "lines": lines}
    if unset := unset_variable(report):
        return diagnosis.of_unset_variable(*unset)
    try:
        trace, traced = _traced(case, report, witness := Witness())
    except ExplorerError as error:
        return {"outcome": "not checked", "message": str(error)}
    if trace.findings or trace.stopped:
        fault = diagnosis.of_faults(case, trace, witness, _has_volatile(report))
        return fault | idle_expression(report) | {"size": case.label, "trace": trace}
    found = diagnosis.of_overwritten_input(case, traced, witness)
    if trace.mismatch:
        wrong = diagnosis.of_wrong_output(case, trace, witness)
        if witness.undefined_shuffles and _changes_with(Witness(spoils_shuffles=False), case, report, trace):
            wrong |= diagnosis.of_undefined_shuffle(witness)
        elif _changes_with(Witness(spoils_registers=False), case, report, trace):
            wrong |= {"mistake": diagnosis.UNSET_REGISTER, "meaning": diagnosis.NO_ZERO}
        wrong |= idle_expression(report)
        found = wrong | {"meaning": found["message"]} if found else wrong
    if not found and case is case.exercise.cases[-1]:
        found = _missed_goal(case.exercise, trace) or _unused_products(case, report)
    return (found | {"size": case.label} if found else {"outcome": "passed", "message": ""}) | {
        "trace": trace
    }


def _traced(case: Case, report: Report, witness: Witness, multiplies: bool = True) -> tuple[Trace, Traced]:
    """Stricter than `ex.trace`: `volatile` excuses no race in shared memory, and a tile must ask to be aligned."""
    ptx, entry = _ptx_of(report)
    ptx = _VOLATILE.sub(r"\1", ptx if multiplies else _PRODUCT.sub("", ptx))

    def strictly(launch: Launch, steps: float, progress: Progress) -> Traced:
        program = load(ptx, entry)
        traced = trace_whole(replace(launch, program=program, witness=witness), steps, progress)
        return replace(traced, findings=traced.findings or diagnosis.unaligned_tiles(program, traced))

    trace, ((_, traced),) = traced_report(report, case.exercise.steps, tracer=strictly)
    if trace.complete:
        mismatch = first_mismatch(trace.outputs, case.expected)
        trace = replace(trace, mismatch=mismatch, matches_reference=not mismatch)
    return trace, traced


def _ptx_of(report: Report) -> tuple[str, str]:
    assert report.plan and report.device and report.device.arch
    return ptx_of(report.plan.main_stage.kernel, report.device.arch)


def _has_volatile(report: Report) -> bool:
    return bool(_VOLATILE.search(_ptx_of(report)[0]))


def _changes_with(witness: Witness, case: Case, report: Report, one: Trace) -> bool:
    """Whether the output hangs on the values that this witness leaves unspoilt."""
    other, _ = _traced(case, report, witness)
    return not other.complete or any(
        not np.array_equal(values, other.outputs[name], equal_nan=True)
        for name, values in one.outputs.items()
    )


def _missed_goal(exercise: "KernelExercise", trace: Trace) -> dict[str, Any] | None:
    for goal in exercise.goals:
        if not goal.is_met(trace):
            said, line, access = goal.miss(trace)
            return {
                "outcome": "misses a goal",
                "message": f"{said} {_all_right(exercise)}",
                "lines": (line.line,) if line else (),
                "goal": goal,
                "access": access,
            }
    return None


def _unused_products(case: Case, report: Report) -> dict[str, Any] | None:
    """Their count proves nothing if the output is as right without them."""
    for goal in case.exercise.goals:
        asks_for_them = goal.count == "tensor_products" and not goal.is_upper
        if asks_for_them and _traced(case, report, Witness(), multiplies=False)[0].matches_reference:
            said = f"The goal is {goal}, but the output does not come from them: it is the same with none."
            return {"outcome": "misses a goal", "message": f"{said} {_all_right(case.exercise)}"}
    return None


def _all_right(exercise: "KernelExercise") -> str:
    sizes = {1: "its one size", 2: "both sizes"}.get(len(exercise.sizes))
    return f"The output is right at {sizes or 'all ' + count(len(exercise.sizes), 'size')}, with no fault."
