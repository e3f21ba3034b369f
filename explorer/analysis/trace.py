"""`ex.trace`: run a kernel's PTX on the CPU, for its output, its faults and its cost by line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from explorer import checks
from explorer.algorithms.user.kernel import Kernel
from explorer.analysis.analyze import ConfigLike, DeviceLike, is_runnable, outline, with_resources
from explorer.analysis.emulate import Tracer, check_size, outputs_of, trace_stages
from explorer.analysis.line_counts import lines_of, total_of
from explorer.analysis.nearest_fit import offering_what_fits
from explorer.analysis.traced_work import work_of
from explorer.core.plan import Stage, Work
from explorer.core.problem import Problem
from explorer.core.report import Report
from explorer.core.trace import Lines, Trace
from explorer.core.workload import Arrays, Expected
from explorer.errors import RunError
from explorer.prediction.resources import can_compile_for
from explorer.progress import progress_bar
from explorer.ptx import launch
from explorer.ptx.launch import Progress, Traced
from explorer.ptx.program import load
from explorer.recorded.ptx import ptx_of
from explorer.runtime.compiler import compile_kernel
from explorer.runtime.launchable import as_compiled
from explorer.runtime.machine_code import machine_code_of
from explorer.runtime.memory_cache import MemoryCache

WHOLE_STEPS = 2e7  # a launch that takes more is sampled
REPORT_STEPS = 7e5  # the same, for the trace that a report comes with
_Analyzed = tuple[Trace, Work, int]


def _size_of(trace: Trace) -> int:
    return 2**16 + sum(each.nbytes for each in trace.outputs.values())


# By the problem and only while it lives, since a user's holds its arrays.
_remembered: WeakKeyDictionary[Problem, MemoryCache[Trace]] = WeakKeyDictionary()
_for_reports: WeakKeyDictionary[Problem, MemoryCache[_Analyzed]] = WeakKeyDictionary()


def trace(
    problem: Problem,
    config: ConfigLike = None,
    device: DeviceLike = None,
    *,
    steps: float = WHOLE_STEPS,
    progress: bool = True,
) -> Trace:
    """Run every stage on the CPU. It needs no GPU, and can be interrupted.

    A launch runs whole if that takes at most `steps`, each about a microsecond. A larger one is sampled.
    """
    outlined, steps = outline(problem, config, device), checks.real("steps", steps, positive=True)
    if not is_runnable(outlined):
        raise RunError(outlined.missing["timing"])
    assert outlined.plan and outlined.config
    check_size(outlined.plan)
    if problem.is_users_kernel:
        with offering_what_fits(outlined):
            outlined = with_resources(outlined)  # refuses what a GPU would not launch
    remembered = _remembered.setdefault(problem, MemoryCache(2**28, _size_of))
    key = outlined.plan, outlined.device, steps
    if known := remembered.get(key):
        return known
    with shown(progress, problem.title) as advance:
        return remembered.put(key, traced_report(outlined, steps, advance)[0])


def trace_and_work(outlined: Report, progress: Progress = bool) -> _Analyzed:
    """What a report of a user's kernel needs: a quick trace, its Work, and the static shared memory."""
    assert outlined.problem and outlined.plan and outlined.device and outlined.device.arch
    device, arch, plan = outlined.device, outlined.device.arch, as_compiled(outlined.plan, outlined.device)
    stage = plan.main_stage
    remembered = _for_reports.setdefault(
        outlined.problem, MemoryCache(2**26, lambda analyzed: _size_of(analyzed[0]))
    )
    key = stage.kernel, stage.grid, stage.block, stage.shared, device
    if known := remembered.get(key):
        return known
    trace, ((_, traced),) = traced_report(replace(outlined, plan=plan), REPORT_STEPS, progress)
    program = load(*ptx_of(stage.kernel, arch))
    code = None
    if can_compile_for(device, stage.kernel.language):
        code = machine_code_of(compile_kernel(stage.kernel, arch), device.capability or 0)
    work = stage.work if trace.stopped else work_of(stage, program, traced, device, code)
    return remembered.put(key, (trace, work, sum(each.size for each, _ in program.linked.shared)))


def traced_report(
    outlined: Report, steps: float, progress: Progress = bool, tracer: Tracer = launch.trace
) -> tuple[Trace, list[tuple[Stage, Traced]]]:
    """The trace, and each stage's raw counts."""
    assert outlined.problem and outlined.config and outlined.device
    problem = outlined.problem.for_checking()
    plan = (
        outlined.plan
        if problem == outlined.problem
        else outline(problem, outlined.config, outlined.device).plan
    )
    assert plan
    check_size(plan)
    # A user's reference runs only if there is an output.
    workload = partial(outlined.config.workload, problem)
    inputs: Any = cast(Kernel, problem)._binding.arrays if problem.is_users_kernel else workload().inputs()
    stages = list(trace_stages(plan, inputs, outlined.device, steps, progress, tracer))
    runs = [traced for _, traced in stages]
    is_complete = all(traced.complete for traced in runs)
    outputs = outputs_of(plan, runs[-1]) if is_complete else {}
    expected = workload().expected(inputs) if is_complete else {}
    mismatch = first_mismatch(outputs, expected)
    lines = Lines(
        line for stage, traced in stages if not stage.once for line in lines_of(stage, traced.counts)
    )
    trace = Trace(
        title=f"{problem.title}, {outlined.config!r}, compiled for {outlined.device.arch}",
        complete=is_complete,
        outputs=outputs,
        matches_reference=not mismatch if expected else None,
        mismatch=mismatch,
        findings=tuple(finding for traced in runs for finding in traced.findings),
        totals=total_of(lines),
        lines=lines,
        blocks=sum(stage.blocks for stage in plan.stages),
        traced_blocks=sum(traced.blocks for traced in runs),
        skipped_rounds=sum(traced.skipped_rounds for traced in runs),
        is_rough=any(traced.is_rough for traced in runs),
        stopped=runs[-1].stopped,
    )
    return trace, stages


def first_mismatch(outputs: Arrays, expected: dict[str, Expected]) -> str:
    for name, wanted in expected.items():
        got = outputs[name]
        if wrong := wanted.mismatches(got):
            place = np.unravel_index(wanted.wrong(got).argmax(), got.shape)
            element = f"{name}[{', '.join(map(str, place))}]"
            values = f"is {got[*place]!s} and not {wanted.values[*place]!s}"
            if wrong == 1:
                return f"The output is wrong in one element: {element} {values}."
            return (
                f"The output is wrong: {wrong:,} of the {got.size:,} elements of `{name}` differ from the reference. "
                f"The first is {element}, which {values}."
            )
    return ""


@contextmanager
def shown(progress: bool, title: str) -> Iterator[Progress]:
    form = "Tracing {desc}: {percentage:.0f}% [{elapsed}]"
    with progress_bar(
        desc=title, total=1, bar_format=form, disable=not progress, miniters=0, mininterval=1
    ) as bar:
        yield lambda share: bar.update(share - bar.n)
