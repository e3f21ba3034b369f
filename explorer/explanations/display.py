"""A report as text for a terminal and as HTML for a notebook. Both show the same lines."""

import textwrap
from collections.abc import Iterator
from html import escape

from explorer.core.report import Report, StageReport, Timing
from explorer.explanations import words
from explorer.explanations.alternatives import alternatives
from explorer.explanations.explain import what_limits
from explorer.explanations.traces import verdict
from explorer.units import format_bytes, format_rate, format_share, format_time

Line = tuple[str, str, str]  # label, figure, source
WIDTH = 100


def report_text(report: Report) -> str:
    heading, subheading = _headings(report)
    lines = list(report_lines(report))
    margin = max((len(label) for label, _, _ in lines), default=0) + 2
    body = [
        f"  {label:<{margin}}{figure}{f'  [{source}]' if source else ''}" for label, figure, source in lines
    ]
    remarks = [textwrap.fill(remark, WIDTH) for remark in _remarks(report)]
    faults = [textwrap.fill(fault, WIDTH) for fault in _faults(report)]
    return "\n".join([heading, subheading, *faults, *body, *remarks])


def report_html(report: Report) -> str:
    heading, subheading = _headings(report)
    cell = "text-align:left;padding:2px 14px 2px 0;vertical-align:top"
    rows = "".join(
        f'<tr style="background:none"><th style="{cell};white-space:pre">{escape(label)}</th>'
        f'<td style="{cell}">{escape(figure)}</td><td style="{cell};opacity:.65">{escape(source)}</td></tr>'
        for label, figure, source in report_lines(report)
    )
    remarks = "".join(f'<p style="margin:4px 0">{escape(remark)}</p>' for remark in _remarks(report))
    faults = "".join(f'<p style="margin:4px 0"><b>{escape(fault)}</b></p>' for fault in _faults(report))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em"><b>{escape(heading)}</b><br>'
        f"<code>{escape(subheading)}</code>{faults}"
        f'<table style="margin:8px 0;table-layout:auto">{rows}</table>{remarks}</div>'
    )


def report_lines(report: Report) -> Iterator[Line]:
    if report.timing:
        yield "Time", _time(report.timing), words.source_of(report.timing)
    if throughput := report.throughput:
        bound = "at most " if report.timing and report.timing.is_bound else ""
        yield "Throughput", bound + format_rate(throughput.per_second, throughput.unit), throughput.source
    if report.plan:
        yield from _memory(report)
        yield from _fit(report)
        if (trace := report.trace) and not trace.stopped:
            totals = trace.totals
            counts = f"{totals.sectors:,} global sectors, {totals.wavefronts:,} shared wavefronts"
            yield "Accesses", counts, trace.source
        if len(report.stages) > 1:
            yield from map(_stage, report.stages)
    if report.timing and report.timing.terms:
        terms = ", ".join(f"{name} {format_time(time)}" for name, time in report.timing.terms[:5])
        yield "Model's terms", terms, "predicted"


def _headings(report: Report) -> tuple[str, str]:
    if report.problem and report.device:
        return f"{report.problem.title}, on {report.device.name}", repr(report.config)
    return "A result", ", ".join(f"{name}={value!r}" for name, value in report.parameters.items())


def _faults(report: Report) -> list[str]:
    """What makes its speed beside the point."""
    if report.trace is None:
        return []
    findings = [f"{each.kind.capitalize()}: {each.message}" for each in report.trace.findings]
    return [*filter(None, [report.trace.mismatch]), *findings]


def _checking(report: Report) -> str:
    """How much of a user's kernel ran, and whether its output was compared."""
    assert report.problem and report.plan
    trace, is_checked = report.trace, bool(report.timing and report.timing.checked)
    if trace and trace.matches_reference is not None:
        if trace.matches_reference and trace.findings:
            return verdict(trace)
        return "Traced on the CPU, its output matches the reference." if trace.matches_reference else ""
    is_said = is_checked or any("unchecked" in note for note in report.plan.notes)
    if trace and not (trace.complete or trace.stopped):
        skipping = ", with long loops cut short" if trace.skipped_rounds else ""
        return (
            f"The counts come from a sample, {trace.traced_blocks:,} of {trace.blocks:,} blocks{skipping}, so "
            f"{'' if is_said else 'the output is unchecked and '}a fault elsewhere would be missed."
        )
    return (
        ""
        if is_said or not report.problem.is_users_kernel
        else "It has not run whole, so the output is unchecked."
    )


def _remarks(report: Report) -> list[str]:
    explanation = what_limits(report) if report.plan else ""
    doubts = report.timing.doubts if report.timing else ()
    notes = (*report.plan.notes, *alternatives(report), _checking(report)) if report.plan else ()
    others = [
        text for text in dict.fromkeys([*notes, *doubts, *report.missing.values()]) if text not in explanation
    ]
    return [text for text in (explanation, *others) if text]


def _time(timing: Timing) -> str:
    text = format_time(timing.microseconds)
    if timing.is_bound:
        return f"at least {text}"
    if timing.band:
        return f"{text} (probably {format_time(timing.band[0])} to {format_time(timing.band[1])})"
    spread = f", spread {format_time(timing.spread)}" if timing.spread else ""
    return f"{text}{spread}, output {'checked' if timing.checked else 'not checked'}"


def _memory(report: Report) -> Iterator[Line]:
    assert report.plan
    plan, shared = report.plan, report.shared_bytes
    yield "Workspace", f"{format_bytes(plan.workspace.total_bytes)} a call", plan.workspace.source
    yield "Packed beforehand", format_bytes(plan.workspace.persistent_bytes), plan.workspace.source
    if shared is None:
        yield "Shared memory", "not known until it is compiled", ""
        return
    is_exact = shared == plan.main_stage.shared_bytes and not report.is_triton
    yield "Shared memory", f"{format_bytes(shared)} a block", "exact" if is_exact else "compiled"


def _fit(report: Report) -> Iterator[Line]:
    assert report.plan
    if resources := report.resources:
        spills = f", {resources.spill_bytes:,} bytes spilled" if resources.spill_bytes else ""
        source = f"{resources.source}{f', {resources.compiler}' if resources.compiler else ''}"
        yield "Registers", f"{resources.registers} a thread{spills}", source
    if fit := report.occupancy:
        blocks = f"{fit.blocks_per_sm} × {report.plan.main_stage.threads:,} threads an SM"
        yield (
            "Occupancy",
            f"{format_share(fit.fraction)}: {blocks}, limited by {words.limiters(fit)}",
            fit.source,
        )
    if waves := report.waves:
        tiles = words.count(waves.blocks, "tile")
        text = f"{waves.count:,}: {tiles}, {waves.per_wave:,} at a time, {format_share(waves.used)} used"
        yield "Waves", text, waves.source
    if report.plan.main_stage.work.issued_operations and not report.is_triton:  # whose masks nobody counts
        yield "Useful work", format_share(report.plan.useful_share), "exact"


def _stage(stage: StageReport) -> Line:
    when = "once, beforehand" if stage.stage.once else "each call"
    if stage.timing is None:
        return "Stage", f"{stage.name}: {when}", "exact"
    return "Stage", f"{stage.name}: {format_time(stage.timing.microseconds)} {when}", stage.timing.source
